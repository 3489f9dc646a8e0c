//! The recorder as Tracewright's other crates see it.
//!
//! | to | use |
//! |---|---|
//! | write a span or device work without a guard | [`Begun`] |
//! | write samples of counters or vitals | [`Samples`] |
//! | write samples of stacks or allocations | [`History`] |
//! | keep numbers up to date in a ring's file | [`Board`] |
//! | learn which spans are open now | [`with_open_spans`] |
//! | keep what is written, until a stop or for ever | [`Capture`], [`Ring`] |
//! | keep only how long some spans took | [`Timer`] |
//! | keep a ring and its samples in a file | [`Arena`] |
//! | have memory ready for those | `Stocker` |
//! | leave a wait out of every recording | [`off_the_clock`] |
//! | read any of those | [`Records`], and its decoder |

mod advice;
mod begun;
mod board;
mod capture;
mod cpu_times;
mod history;
mod losses;
mod records;
mod ring;
mod samples;
#[cfg(not(tracewright_loom))]
mod stocker;
mod timer;
mod waits;

pub use self::advice::{add_adviser, advice, note_hidden, why_hidden};
pub use self::begun::{Begun, Stamp, add_device_anchor, device_epoch};
pub use self::board::{Board, Place};
pub use self::capture::Capture;
pub use self::history::History;
pub use self::losses::settle_losses;
pub use self::records::Records;
pub use self::ring::{Alarm, ClockFacts, HangWatch, Pulse, Ring, RingHandle};
pub use self::samples::{Allowance, Samples, Thinning, TrackId, sampling_moment, sampling_stamp};
#[cfg(not(tracewright_loom))]
pub use self::stocker::Stocker;
pub use self::timer::{Timer, closed_without_lifetime};
pub use self::waits::off_the_clock;
pub use crate::recorder::chunk::Written;
pub use crate::recorder::file::Arena;
pub use crate::recorder::incidents::Incident;
pub use crate::recorder::losses::Lost;
pub use crate::recorder::nesting::{OpenSpan, follow_open_spans};
pub use crate::recorder::ring::{Hang, arena_bytes};
pub use crate::recorder::timer::Durations;
pub use crate::recorder::writer::with_open_spans;

/// Does what a first span must not have to do, since that span may come from an allocator or a signal's handler.
fn prepare_to_record() {
    crate::recorder::identity::learn_about_runtime();
    crate::clock::select();
    crate::secrets::prepare();
}
