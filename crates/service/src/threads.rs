use std::time::Duration;
use std::{io, thread};

use crossbeam_channel::Receiver;

/// A thread that is waited for only so long: it may be held up by the host, which may be the one waiting.
#[derive(Debug)]
pub(crate) struct Finishing {
    thread: thread::ThreadId,
    done: Receiver<()>,
}

impl Finishing {
    pub(crate) fn wait(&self, limit: Duration) {
        if self.thread != thread::current().id() {
            let _ = self.done.recv_timeout(limit);
        }
    }
}

pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<Finishing> {
    let (alive, done) = crossbeam_channel::bounded(0);
    let run = move || {
        work();
        drop(alive);
    };
    Ok(Finishing { thread: thread::Builder::new().name(name.into()).spawn(run)?.thread().id(), done })
}
