//! The recorder as Tracewright's other crates see it.
//!
//! | to | use |
//! |---|---|
//! | write a span or device work without a guard | [`Begun`] |
//! | write samples of counters or vitals | [`Samples`] |
//! | keep what is written, until a stop or for ever | [`Capture`], [`Ring`] |
//! | keep a ring and its samples in a file | [`Arena`] |
//! | have memory ready for those | `Stocker` |
//! | read any of those | [`Records`], and its decoder |

mod advice;
mod begun;
mod capture;
mod cpu_times;
mod records;
mod ring;
mod samples;
#[cfg(not(tracewright_loom))]
mod stocker;

pub use self::advice::{add_adviser, advice};
pub use self::begun::{Begun, Stamp, add_device_anchor, device_epoch};
pub use self::capture::Capture;
pub use self::records::Records;
pub use self::ring::{Alarm, ClockFacts, HangWatch, Pulse, Ring, RingHandle};
pub use self::samples::{Allowance, Samples, Thinning, TrackId, sampling_moment};
#[cfg(not(tracewright_loom))]
pub use self::stocker::Stocker;
pub use crate::recorder::chunk::Written;
pub use crate::recorder::file::Arena;
pub use crate::recorder::losses::Lost;
pub use crate::recorder::ring::{Hang, arena_bytes};
