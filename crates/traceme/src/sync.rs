//! The primitives that threads hand chunks over with. Loom's replace them when it checks the model.

#[cfg(not(tracewright_loom))]
pub(crate) use {
    std::sync::atomic::{AtomicU64, AtomicUsize},
    tracewright_process::internal::{Guard, Lock, SharedPages},
};

#[cfg(tracewright_loom)]
pub(crate) use {
    self::model::{Guard, Lock, SharedPages},
    loom::sync::atomic::{AtomicU64, AtomicUsize},
};

/// A model has no allocator that records and never forks, so a plain mutex stands in for the ranked one.
#[cfg(tracewright_loom)]
mod model {
    use tracewright_process::internal::Rank;

    pub(crate) type Guard<T> = loom::sync::MutexGuard<'static, T>;

    /// Loom's words cannot live in a file, so a model never has one of these.
    #[derive(Debug)]
    #[allow(unnameable_types)]
    pub enum SharedPages {}

    impl SharedPages {
        pub(crate) fn release_memory(&self, _: std::ops::Range<usize>) {}
    }

    impl std::ops::Deref for SharedPages {
        type Target = [loom::sync::atomic::AtomicU64];

        fn deref(&self) -> &Self::Target {
            match *self {}
        }
    }

    pub(crate) struct Lock<T>(loom::sync::Mutex<T>);

    impl<T> Lock<T> {
        pub(crate) fn reset_in_child(_: Rank, value: T, _: fn(&mut T)) -> Self {
            Self(loom::sync::Mutex::new(value))
        }

        pub(crate) fn lock(&'static self) -> Option<Guard<T>> {
            self.0.lock().ok()
        }
    }
}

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
