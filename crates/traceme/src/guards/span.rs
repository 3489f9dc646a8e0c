//! The guard of an ordinary span. It holds only its record's position, and dropping it stores the clock there.

use std::marker::PhantomData;

use tracewright_record::internal::Kind;

use super::begin_named;
use crate::recorder::chunk::Position;
use crate::recorder::writer;

/// A span on this thread, from its creation until it is dropped or stopped.
///
/// [`trace_me!`](crate::trace_me) makes the cheapest ones. The constructors
/// here are for a level that is known only at run time, and for the text form.
///
/// It cannot leave its thread, nor be held across an `.await` in a task that
/// might. Use an [`Activity`](crate::Activity) or [`trace_polls`](crate::TracePolls) there.
///
/// ```compile_fail,E0277
/// let span = tracewright_traceme::trace_me!("matmul");
/// std::thread::spawn(move || drop(span));
/// ```
#[derive(Debug)]
#[must_use = "the span ends when this is dropped; bind it with `let _span = ...`"]
pub struct TraceMe {
    pub(crate) position: Position,
    not_send: PhantomData<UseAnActivityAcrossAwaitOrThreads>,
}

/// The compiler names this type when a guard would leave its thread, so its name gives the remedy.
#[derive(Debug)]
struct UseAnActivityAcrossAwaitOrThreads(PhantomData<*const ()>);

impl TraceMe {
    #[inline(always)]
    pub(crate) const fn at(position: Position) -> Self {
        Self { position, not_send: PhantomData }
    }

    /// Opens a span. `name` runs only if `level` is being recorded, and is
    /// not parsed, whatever it contains.
    #[inline]
    pub fn new<N: AsRef<str>>(level: u8, name: impl FnOnce() -> N) -> Self {
        Self::at(begin_named(Kind::Span, level, name))
    }

    /// Opens a span from TensorFlow's text form, `name#key=value,key=value#`.
    ///
    /// The text is parsed at collection. A value that reads as a number becomes
    /// one, and the form has no escapes; typed arguments have neither trap.
    #[inline]
    pub fn from_text<N: AsRef<str>>(level: u8, text: impl FnOnce() -> N) -> Self {
        Self::at(begin_named(Kind::TextSpan, level, text))
    }
}

impl Drop for TraceMe {
    #[inline(always)]
    fn drop(&mut self) {
        if self.position != Position::NONE {
            end_span::<()>(self.position);
        }
    }
}

/// Being generic, it is compiled in the crate that uses it. In a program's own crate, that saves a call to find the
/// thread's storage.
#[inline(never)]
#[allow(clippy::extra_unused_type_parameters)]
fn end_span<Unused>(position: Position) {
    writer::end(position);
}
