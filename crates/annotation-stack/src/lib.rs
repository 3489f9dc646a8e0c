//! A per-thread stack of names that says what a thread is doing right now.
//!
//! The stack records no events. A device tracer enables it and reads it on the
//! launching thread, so that a kernel which runs later, elsewhere, still
//! carries the name of the model layer that asked for it.
//!
//! ```
//! use tracewright_annotation_stack::{self as annotations, ScopedAnnotation};
//!
//! annotations::enable(true); // the tracer's job
//! let _model = ScopedAnnotation::new(|| "encoder");
//! let _layer = ScopedAnnotation::new(|| format!("layer {}", 3));
//!
//! let at_launch = annotations::get();
//! assert_eq!(at_launch.to_string(), "encoder::layer 3");
//! assert_eq!(at_launch.names().count(), 2);
//! ```
//!
//! A thread's stack holds at most 1,024 frames and 1 MiB of text. A push past
//! either limit adds no frame, so forgotten guards cannot use up memory.

mod annotations;
mod generation;
mod scoped;
mod stack;

pub use annotations::Annotations;
pub use generation::{enable, is_enabled};
pub use scoped::ScopedAnnotation;
pub use stack::{Mark, get, pop, push, read};
