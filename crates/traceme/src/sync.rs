//! The primitives that threads hand chunks over with. Loom's replace them when it checks the model.

#[cfg(not(tracewright_loom))]
pub(crate) use {
    std::sync::atomic::{AtomicU64, AtomicUsize},
    tracewright_process::internal::{Guard, Lock},
};

#[cfg(tracewright_loom)]
pub(crate) use {
    self::model::{Guard, Lock},
    loom::sync::atomic::{AtomicU64, AtomicUsize},
};

#[cfg(tracewright_loom)]
pub use self::model::Buffer;
#[cfg(not(tracewright_loom))]
pub use tracewright_process::internal::Buffer;

/// A model has no allocator that records and never forks, so a plain mutex stands in for the ranked one.
#[cfg(tracewright_loom)]
mod model {
    use tracewright_process::internal::LockRank;
    use tracewright_record::internal::Word;

    /// Loom's words cannot live in mapped memory or outlast an execution, so a model has no pool and no supplier.
    #[derive(Debug)]
    pub struct Buffer(Box<[Word]>);

    #[allow(missing_docs)]
    impl Buffer {
        pub fn new(words: usize) -> Option<Self> {
            Some(Self((0..words).map(|_| Word::new(0)).collect()))
        }

        pub fn unpooled(words: usize) -> Option<Self> {
            Self::new(words)
        }

        pub fn is_lent(&self) -> bool {
            false
        }

        pub fn keep_out_of_pool(&self) {}

        pub fn release_memory(&self) {}
    }

    impl std::ops::Deref for Buffer {
        type Target = [Word];

        fn deref(&self) -> &[Word] {
            &self.0
        }
    }

    pub(crate) type Guard<T> = loom::sync::MutexGuard<'static, T>;

    pub(crate) struct Lock<T>(loom::sync::Mutex<T>);

    impl<T> Lock<T> {
        pub(crate) fn reset_in_child(_: LockRank, value: T, _: fn(&mut T)) -> Self {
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
