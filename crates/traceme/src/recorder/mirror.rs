//! Shows each event to another tool at the moment that it happens. While there is a mirror, no chunk is hot, so every
//! begin and every end takes the slow path, and the hot path tests nothing.

use once_cell::race::OnceBox;
use tracewright_record::internal::{Address, Record};

pub(super) static MIRROR: OnceBox<&'static dyn Mirror> = OnceBox::new();

/// Each method is called on the thread that does it, while that thread is inside the recorder.
pub trait Mirror: Sync {
    /// A record has been written at this address.
    fn begin(&self, record: &Record<'_>, address: Address);
    /// The span or activity at this address is ending. An activity that was written after it began gets no call.
    fn end(&self, address: Address);
}

/// Only the first mirror counts. Call this before a recording starts.
pub fn mirror_events(mirror: &'static dyn Mirror) {
    MIRROR.get_or_init(|| Box::new(mirror));
}
