//! What a blocked thread waits on, and how the vitals hold that.
//!
//! Each thread has a track for each of its waits. A point says that the thread was seen in that wait, and its value is
//! the seconds for which the thread had then stood still in it. So thinning loses sightings, and makes none false.

use crate::value::prefix;

/// The first word of such a track's name.
const TRACK: &str = "wait ";
const MAX_OBJECT_BYTES: usize = 160;

/// What the kernel has put a thread to sleep for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WaitKind {
    /// A mutex, or the reading side of a read-write lock, that another thread holds.
    Mutex,
    /// A word from another thread: a channel, a condition, a join, or a lock that parks its waiters.
    Signal,
    /// A socket.
    Socket,
    /// A file or a pipe.
    File,
    /// The end of a sleep.
    Timer,
    /// A device's file.
    Device,
    /// Any of many descriptors or a time limit, as an async runtime waits when it has nothing to do.
    Events,
    /// A page of memory.
    Page,
    /// The end of another process.
    Child,
    /// The system does not say.
    Unknown,
}

/// The words are stored data.
const WORDS: [(WaitKind, &str); 10] = [
    (WaitKind::Mutex, "mutex"),
    (WaitKind::Signal, "signal"),
    (WaitKind::Socket, "socket"),
    (WaitKind::File, "file"),
    (WaitKind::Timer, "timer"),
    (WaitKind::Device, "device"),
    (WaitKind::Events, "events"),
    (WaitKind::Page, "page"),
    (WaitKind::Child, "child"),
    (WaitKind::Unknown, "unknown"),
];

impl WaitKind {
    /// Whether only another thread of the process can end it.
    pub fn is_lock(self) -> bool {
        matches!(self, Self::Mutex | Self::Signal)
    }
}

/// One thing that a thread waits on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Wait {
    /// Its kind.
    pub kind: WaitKind,
    /// The path of a file or a device, a socket's peer, or a mark that tells one lock or runtime from another. It may be empty.
    pub object: String,
}

impl Wait {
    /// A long object is cut.
    pub fn new(kind: WaitKind, object: &str) -> Self {
        Self { kind, object: prefix(object, MAX_OBJECT_BYTES).into() }
    }

    /// The name of its track for the thread that has this id. It ends in `;`, since the decoder may add to a name.
    pub fn track_name(&self, thread: u64) -> String {
        format!("{TRACK}{thread} {} {};", WORDS[self.kind as usize].1, self.object)
    }

    /// The thread's id and the wait, if this is the name of such a track.
    pub fn of_track(name: &str) -> Option<(i64, Self)> {
        let (thread, rest) = name.strip_prefix(TRACK)?.rsplit_once(';')?.0.split_once(' ')?;
        let (word, object) = rest.split_once(' ')?;
        let &(kind, _) = WORDS.iter().find(|&&(_, known)| known == word)?;
        Some((thread.parse().ok()?, Self::new(kind, object)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_wait_reads_back_from_its_tracks_name() {
        for ((kind, _), object) in WORDS.into_iter().zip(["", "/a b;c'"].into_iter().cycle()) {
            let wait = Wait::new(kind, object);
            assert_eq!(Wait::of_track(&format!("{}'", wait.track_name(7))), Some((7, wait)));
        }
        assert_eq!(Wait::of_track("cpu 7 main"), None);
    }
}
