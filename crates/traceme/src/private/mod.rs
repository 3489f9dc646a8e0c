//! What the macros and Tracewright's other crates call. None of it is public API.

#![allow(missing_docs)]

mod begun;
mod expansion;

pub use tracewright_annotation_stack::is_enabled as is_annotating;

pub use self::begun::{Begun, Stamp, register};
pub use self::expansion::{activity, instant, is_active, name, span, step_number};
pub use crate::guards::annotated::{annotate, annotated, unannotated};
pub use crate::guards::step::step;
pub use crate::observer::{Observed, StepObserver, begin_step, observe_steps};
pub use crate::record::SITE_BITS;
pub use crate::recorder::hub::reserve;
pub use crate::recorder::locks::{Guard, Lock};
pub use crate::recorder::ring::Cause;
pub use crate::recorder::writer::mute_thread;
pub use crate::ring::{Alarm, Ring};
pub use crate::site::Site;
pub use crate::usage::{process_cpu_time, thread_cpu_time};
