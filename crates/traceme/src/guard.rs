//! Spans that are still open: the thread-bound kind and the kind that travels.

use std::marker::PhantomData;
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::record::Kind;
use crate::recorder::chunk::Position;
use crate::recorder::draft::{Draft, Source};
use crate::recorder::writer;
use crate::{ToValue, Value, clock, is_active};

/// The key of an amendment's last value if that is a stamp, which collection turns into the
/// nanoseconds since the span began. It is stored data.
pub(crate) const PRODUCED_AFTER: &str = "_produced_after_ns";

/// A span on this thread, from its creation until it is dropped or stopped.
///
/// [`trace_me!`](crate::trace_me) makes the cheapest ones. The constructors
/// here are for a level that is known only at run time, and for the text form.
///
/// It cannot leave its thread, nor be held across an `.await` in a task that
/// might. Use an [`Activity`] or [`trace_polls`](crate::TracePolls) there.
///
/// ```compile_fail,E0277
/// let span = tracewright_traceme::trace_me!("matmul");
/// std::thread::spawn(move || drop(span));
/// ```
#[derive(Debug)]
#[must_use = "the span ends when this is dropped; bind it with `let _span = ...`"]
pub struct TraceMe {
    pub(crate) position: Position,
    not_send: PhantomData<*const ()>,
}

impl TraceMe {
    #[inline(always)]
    pub(crate) const fn at(position: Position) -> Self {
        Self { position, not_send: PhantomData }
    }

    /// Opens a span. `name` runs only if `level` is being recorded, and is
    /// kept whole, whatever it contains.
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

    /// Ends the span now. Doing so again has no effect.
    #[inline(always)]
    pub fn stop(&mut self) {
        let position = mem::replace(&mut self.position, Position::NONE);
        if position != Position::NONE {
            end_span(position);
        }
    }
}

impl Drop for TraceMe {
    #[inline(always)]
    fn drop(&mut self) {
        self.stop();
    }
}

#[inline(never)]
fn end_span(position: Position) {
    writer::end(position, clock::now());
}

/// A span that may end on another thread, such as a request's wait in a queue.
///
/// It is shown beside the thread that ends it, on a line for that thread's
/// activities, and is never the parent of another span.
///
/// ```
/// let waiting = tracewright_traceme::activity!("queued", request = 7);
/// std::thread::spawn(move || drop(waiting)).join().unwrap();
/// ```
#[derive(Debug)]
#[must_use = "the activity ends when this is dropped"]
pub struct Activity {
    pub(crate) position: Position,
}

impl Activity {
    /// Starts an activity. `name` runs only if `level` is being recorded.
    #[inline]
    pub fn new<N: AsRef<str>>(level: u8, name: impl FnOnce() -> N) -> Self {
        Self { position: begin_named(Kind::Activity, level, name) }
    }

    /// Ends the activity now, on this thread. Doing so again has no effect.
    #[inline]
    pub fn stop(&mut self) {
        let position = mem::replace(&mut self.position, Position::NONE);
        if position != Position::NONE {
            writer::end_activity(position);
        }
    }
}

impl Drop for Activity {
    #[inline]
    fn drop(&mut self) {
        self.stop();
    }
}

/// Joins the span that produced some work to the span that takes it up, on any
/// thread. XProf draws an arrow, and counts the consumer in the producer's step.
///
/// ```
/// use tracewright_traceme::trace_me;
///
/// let link = trace_me!("enqueue").produce();
/// std::thread::spawn(move || trace_me!("run").consume(link)).join().unwrap();
/// ```
///
/// The default is a link to nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Link(u64);

macro_rules! open_span_methods {
    ($($type:ty),+) => {$(
        impl $type {
            /// Whether this is open and being recorded.
            #[inline]
            pub fn is_recording(&self) -> bool {
                self.position != Position::NONE && is_active(1)
            }

            /// Adds an argument after the others, even if its key is there
            /// already. `value` runs only while this is being recorded.
            #[inline]
            pub fn append<V: ToValue>(&self, key: &str, value: impl FnOnce() -> V) {
                if self.is_recording() {
                    amend(self.position, &[key.to_value(), value().to_value()]);
                }
            }

            /// Makes this the start of a [`Link`]. Call it once, as the work is handed over, since
            /// its wait counts from then. Copy the link for several consumers: XProf reads one link per span.
            #[inline]
            pub fn produce(&self) -> Link {
                if self.is_recording() { produce(self.position) } else { Link::default() }
            }

            /// Makes this the end of a [`Link`].
            #[inline]
            pub fn consume(&self, link: Link) {
                if self.is_recording() && link != Link::default() {
                    amend(self.position, &link.pairs(["_ct", "_c"]));
                }
            }
        }
    )+};
}

open_span_methods!(TraceMe, Activity);

fn produce(position: Position) -> Link {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let link = Link(NEXT.fetch_add(1, Relaxed));
    let [kind_key, kind, id_key, id] = link.pairs(["_pt", "_p"]);
    amend(position, &[kind_key, kind, id_key, id, PRODUCED_AFTER.to_value(), Value::Uint(clock::now())]);
    link
}

impl Link {
    fn pairs(self, [kind_key, id_key]: [&'static str; 2]) -> [Value<'static>; 4] {
        const GENERIC: i64 = 0;
        [Value::Text(kind_key.into()), Value::Int(GENERIC), Value::Text(id_key.into()), Value::Int(self.0 as i64)]
    }
}

pub(crate) fn amend(position: Position, pairs: &[Value<'_>]) {
    writer::write(Draft { kind: Kind::Amendment, source: Source::Amends(position), values: pairs });
}

#[inline]
fn begin_named<N: AsRef<str>>(kind: Kind, level: u8, name: impl FnOnce() -> N) -> Position {
    fn begin(kind: Kind, level: u8, name: &str) -> Position {
        writer::write(Draft { kind, source: Source::Level(level), values: &[level.to_value(), name.to_value()] })
    }
    if is_active(level) { begin(kind, level, name().as_ref()) } else { Position::NONE }
}
