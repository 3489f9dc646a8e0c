//! Lets a sampler follow each thread's own chunks and ends, on that thread, and so know its open spans at any moment.

use std::sync::Arc;

use once_cell::race::OnceBox;
use tracewright_record::internal::Address;

use super::chunk::Chunk;
use super::current::Busy;
use super::scan::Scan;

static FOLLOWER: OnceBox<&'static dyn Follower> = OnceBox::new();

/// Each method is called on the thread that it is about, while that thread is inside the recorder.
pub trait Follower: Sync {
    /// The thread has a new chunk.
    fn begin(&self, chunk: &Arc<Chunk>);
    /// The thread has finished a chunk.
    fn finish(&self, chunk: &Arc<Chunk>, scan: &Scan);
    /// A span is ending on the slow path, as every span in a finished chunk does.
    fn end(&self, span: Address);
    /// The thread is exiting, and has finished all its chunks.
    fn exit(&self);
}

/// Only the first follower counts. Call this before a recording starts.
pub fn follow_threads(follower: &'static dyn Follower) {
    FOLLOWER.get_or_init(|| Box::new(follower));
}

pub(super) fn follower() -> Option<&'static dyn Follower> {
    FOLLOWER.get().copied()
}

/// Runs `action` as if inside the recorder, so that no [`Follower`] is called on top of it. `None` if it is inside already.
pub fn unless_busy<R>(action: impl FnOnce() -> Option<R>) -> Option<R> {
    let _busy = Busy::enter()?;
    action()
}
