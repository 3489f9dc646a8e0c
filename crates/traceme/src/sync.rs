//! The primitives of the hand-off. Loom's replace them when it checks the model.

#[cfg(not(tracewright_loom))]
pub(crate) use std::sync::{
    Mutex, MutexGuard,
    atomic::{AtomicBool, AtomicU64, AtomicUsize},
};

#[cfg(tracewright_loom)]
pub(crate) use loom::sync::{
    Mutex, MutexGuard,
    atomic::{AtomicBool, AtomicU64, AtomicUsize},
};

/// A `static` that loom rebuilds for each execution.
macro_rules! shared {
    ($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;) => {
        #[cfg(not(tracewright_loom))]
        $(#[$doc])*
        static $name: $type = $value;
        #[cfg(tracewright_loom)]
        loom::lazy_static! { static ref $name: $type = $value; }
    };
}

/// A thread-local with a constant initialiser, which loom's macro does not accept.
macro_rules! per_thread {
    ($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;) => {
        #[cfg(not(tracewright_loom))]
        std::thread_local! { $(#[$doc])* static $name: $type = const { $value }; }
        #[cfg(tracewright_loom)]
        loom::thread_local! { static $name: $type = $value; }
    };
}

pub(crate) use {per_thread, shared};
