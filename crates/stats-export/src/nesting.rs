//! Bounds on calls from within calls. An exporter, or an allocator, may report a statistic of its own.

use std::cell::Cell;
use std::thread::LocalKey;

/// Deep enough for an exporter that reports on itself, and so shallow that one that always does so ends soon.
const MAX_DELIVERIES: u8 = 4;

thread_local! {
    static DELIVERIES: Cell<u8> = const { Cell::new(0) };
    static ALLOCATIONS: Cell<u8> = const { Cell::new(0) };
}

/// One level of nesting, for as long as it lives.
pub(crate) struct Level(&'static LocalKey<Cell<u8>>);

impl Level {
    pub(crate) fn of_delivery() -> Option<Self> {
        Self::enter(&DELIVERIES, MAX_DELIVERIES)
    }

    /// Refused within another, since an allocator that reports a new key would otherwise never return.
    pub(crate) fn of_allocation() -> Option<Self> {
        Self::enter(&ALLOCATIONS, 1)
    }

    fn enter(depth: &'static LocalKey<Cell<u8>>, limit: u8) -> Option<Self> {
        (depth.get() < limit).then(|| {
            depth.set(depth.get() + 1);
            Self(depth)
        })
    }
}

impl Drop for Level {
    fn drop(&mut self) {
        self.0.set(self.0.get() - 1);
    }
}
