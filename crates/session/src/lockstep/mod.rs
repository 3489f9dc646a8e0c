//! Taking turns with another program, step by step, as `tracewright compare` has two programs do.

mod protocol;
#[cfg(unix)]
mod turns;

pub use self::protocol::*;
#[cfg(unix)]
pub use self::turns::Turns;
