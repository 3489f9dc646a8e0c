//! Spans that are still open, and what can be done to any of them.

mod activity;
pub(crate) mod annotated;
mod span;
pub(crate) mod step;

use tracewright_process::internal::REDACTED;
use tracewright_record::internal::{BodyValue, Kind};

pub use self::activity::Activity;
pub use self::annotated::AnnotatedTraceMe;
pub use self::span::TraceMe;
pub use self::step::Step;

use crate::recorder::chunk::Position;
use crate::recorder::draft::Source;
use crate::recorder::writer;
use crate::to_value::to_argument;
use crate::{Link, ToValue, clock, is_active, secrets};

/// Each guard, and the field that has its record's position.
macro_rules! shared_methods {
    ($($guard:ty: $($position:ident).+;)+) => {$(
        impl $guard {
            /// Ends it now, as dropping it does.
            #[inline(always)]
            pub fn stop(self) {}

            /// Whether it is being recorded.
            #[inline]
            pub fn is_recording(&self) -> bool {
                self.$($position).+ != Position::NONE && is_active(1)
            }

            /// Adds an argument after the others, even if its key is there
            /// already. `value` runs only while this is being recorded.
            #[inline]
            pub fn append<V: ToValue>(&self, key: &str, value: impl FnOnce() -> V) {
                if self.is_recording() {
                    append(self.$($position).+, key, to_argument(&value()));
                }
            }

            /// Makes this the start of a [`Link`]. Call it once, as the work is handed over, since
            /// its wait counts from then. Copy the link for several consumers: XProf reads one link per span.
            #[inline]
            pub fn produce(&self) -> Link {
                if self.is_recording() {
                    Link::start_at(self.$($position).+, Some(clock::now()))
                } else {
                    Link::default()
                }
            }

            /// Makes this the end of a [`Link`].
            #[inline]
            pub fn consume(&self, link: Link) {
                if self.is_recording() {
                    link.end_at(self.$($position).+);
                }
            }
        }
    )+};
}

shared_methods! {
    TraceMe: position;
    Activity: position;
    Step: span.position;
    AnnotatedTraceMe: span.position;
}

#[inline]
fn append(position: Position, key: &str, value: BodyValue<'_>) {
    let value = if secrets::must_hide(key, &value) { REDACTED.into() } else { value };
    writer::amend(position, &[key.into(), value]);
}

#[inline]
fn begin_named<N: AsRef<str>>(kind: Kind, level: u8, name: impl FnOnce() -> N) -> Position {
    fn begin(kind: Kind, level: u8, name: &str) -> Position {
        let redacted = if kind == Kind::TextSpan { secrets::redacted_text_form(name) } else { None };
        let values = [redacted.as_deref().unwrap_or(name).into()];
        writer::try_write(kind, Source::Level(level), &values)
            .unwrap_or_else(|| writer::write(kind, Source::Level(level), &values))
    }
    if is_active(level) { begin(kind, level, name().as_ref()) } else { Position::NONE }
}
