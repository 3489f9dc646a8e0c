use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A thread that took part in a recording.
#[derive(Debug)]
pub struct Thread {
    number: u64,
    name: Box<str>,
}

impl Thread {
    pub(super) fn current() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let number = NEXT.fetch_add(1, Relaxed);
        // `current` panics in a C library's destructor that runs after Rust's own.
        let handle = std::panic::catch_unwind(std::thread::current).ok();
        let name = match handle.as_ref().and_then(|handle| handle.name()) {
            Some(name) => name.into(),
            None => format!("thread {number}").into(),
        };
        Self { number, name }
    }

    /// Unique in the process, counted from 1 in the order of first events.
    #[inline]
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The thread's name, or `thread N` if it has none.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + self.name.len()
    }
}
