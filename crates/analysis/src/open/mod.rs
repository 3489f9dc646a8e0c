//! What each thread was in the middle of when a profile ended.

mod blocked;
pub(crate) mod crash;
mod last_moments;
mod span;
mod state;

pub use self::blocked::BlockedThread;
pub use self::last_moments::LastMoments;
pub use self::span::OpenSpan;
pub use self::state::ThreadState;
