//! The guard of a span that may end on another thread than it began on.

use tracewright_record::internal::Kind;

use super::begin_named;
use crate::recorder::chunk::Position;
use crate::recorder::writer;

/// A span that may end on another thread, such as a request's wait in a queue.
///
/// It is shown beside the thread that ends it, on a line for that thread's
/// activities, and is never the parent of another span.
///
/// ```
/// let waiting = tracewright_traceme::activity!("queued", request = 7);
/// std::thread::spawn(move || drop(waiting)).join().unwrap();
/// ```
#[derive(Debug)]
#[must_use = "the activity ends when this is dropped"]
pub struct Activity {
    pub(crate) position: Position,
}

impl Activity {
    /// Starts an activity. `name` runs only if `level` is being recorded.
    #[inline]
    pub fn new<N: AsRef<str>>(level: u8, name: impl FnOnce() -> N) -> Self {
        Self { position: begin_named(Kind::Activity, level, name) }
    }
}

impl Drop for Activity {
    #[inline]
    fn drop(&mut self) {
        if self.position != Position::NONE {
            writer::end_activity(self.position);
        }
    }
}
