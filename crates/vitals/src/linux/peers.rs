//! Names the peers of the sockets that threads are blocked on.
//!
//! The sampler's thread has its own table of descriptors, and `/proc/net/tcp` takes milliseconds to read. So a thread
//! that shares the program's table asks the kernel. It sleeps until there is a new socket to name.

use std::collections::hash_map::Entry;
use std::io;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use foldhash::HashMap;
use tracewright_process::internal::{Background, peer_of};
use tracewright_traceme::internal::mute_thread;

const MAX_KNOWN: usize = 1024;
/// A round waits no longer for an answer. One that comes later serves a later round.
const PATIENCE: Duration = Duration::from_millis(2);

/// A socket goes by its inode, since a descriptor's number is used again.
type Inode = u64;

#[derive(Debug)]
pub(super) struct Peers {
    /// Dropping this ends the thread, so it comes first.
    questions: Sender<(Inode, i32)>,
    answers: Receiver<(Inode, Option<String>)>,
    known: HashMap<Inode, Option<String>>,
    unanswered: usize,
    _thread: Background<()>,
}

impl Peers {
    /// Call this on one of the program's threads.
    pub(super) fn start() -> io::Result<Self> {
        Self::asking(peer_of)
    }

    fn asking(peer_of: impl Fn(i32) -> Option<String> + Send + 'static) -> io::Result<Self> {
        let ((questions, asked), (answer, answers)) = (channel(), channel());
        let thread = Background::spawn("socket-peers", move |_| {
            mute_thread();
            for (inode, descriptor) in asked {
                let _ = answer.send((inode, peer_of(descriptor)));
            }
        })?;
        Ok(Self { questions, answers, known: HashMap::default(), unanswered: 0, _thread: thread })
    }

    /// Whether a socket that had no name may still get one, as when the machine is too busy to run the thread.
    pub(super) fn is_behind(&self) -> bool {
        self.unanswered > 0
    }

    pub(super) fn name(&mut self, inode: Inode, descriptor: i32) -> Option<&str> {
        if self.known.len() > MAX_KNOWN {
            self.known.clear();
        }
        self.known.extend(self.answers.try_iter().inspect(|_| self.unanswered -= 1));
        if let Entry::Vacant(unasked) = self.known.entry(inode) {
            unasked.insert(None);
            self.questions.send((inode, descriptor)).ok()?;
            self.unanswered += 1;
            self.known.extend(self.answers.recv_timeout(PATIENCE).inspect(|_| self.unanswered -= 1));
        }
        self.known.get(&inode)?.as_deref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_that_comes_late_serves_a_later_round() {
        let (answer, answers) = channel();
        let mut peers = Peers::asking(move |_| answers.recv().ok()).unwrap();
        let is_behind = peers.name(7, 3).is_none() && peers.is_behind();
        answer.send("db:5432".into()).unwrap();
        assert!(is_behind);
        while peers.name(7, 3).is_none() {
            std::thread::yield_now();
        }
        assert!(!peers.is_behind() && peers.name(7, 3) == Some("db:5432"));
    }
}
