//! A thread, as the chunks describe it.

/// A thread that took part in a recording.
#[derive(Debug)]
pub struct Thread {
    number: u64,
    os_id: u64,
    name: Box<str>,
}

/// Describes a thread. `os_id` is 0 where the system does not say.
pub fn thread(number: u64, os_id: u64, name: &str) -> Thread {
    Thread { number, os_id, name: name.into() }
}

impl Thread {
    /// Unique in the process, counted from 1 in the order of first events.
    #[inline]
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The thread's name, or `thread N` if it has none.
    #[inline]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The id that `top` and `perf` show for the thread. Only Linux says.
    #[inline]
    pub fn os_id(&self) -> Option<u64> {
        Some(self.os_id).filter(|&id| id != 0)
    }
}
