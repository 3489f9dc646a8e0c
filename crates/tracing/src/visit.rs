//! `tracing`'s field values as the recorder's, without the text that must not be recorded.

use std::cell::Cell;
use std::fmt::{self, Write};
use std::panic::{self, AssertUnwindSafe};

use tracewright_process::internal::{REDACTED, UntilExit, is_secret};
use tracewright_record::internal::{BodyValue, SHORT_TEXT_BYTES};
use tracing_core::field::{Field, Visit};

use crate::{callsites, formatted};

/// A thread keeps a buffer of this size for formatting.
const KEPT_TEXT_BYTES: usize = 256;

/// What is recorded in the place of longer text that the program's own subscriber would not have seen.
pub(crate) const LEFT_OUT: &str = "(long text)";

thread_local!(static TEXT: UntilExit<Cell<String>> = const { UntilExit::new(Cell::new(String::new())) });

/// Who gets a span or an event besides the bridge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Audience {
    /// The program's own subscriber, so the program has chosen to expose its fields.
    Program,
    /// Nobody. Its fields may hold anything, so only numbers and short text are kept.
    BridgeAlone,
}

/// Decides which text of one span or event is kept.
#[derive(Clone, Copy)]
pub(crate) struct Screen {
    /// The span's recorder site, which knows whether any of its keys is secret. An event has none.
    pub(crate) site: u32,
    pub(crate) audience: Audience,
}

impl Screen {
    #[inline]
    fn hides(self, field: &Field) -> bool {
        callsites::may_have_secrets(self.site) && is_secret(field.name())
    }

    #[inline]
    fn pass(self, text: &str) -> &str {
        if text.len() > SHORT_TEXT_BYTES && self.audience == Audience::BridgeAlone { LEFT_OUT } else { text }
    }
}

/// What a [`Visitor`] gives the values to.
pub(crate) trait TakeValue {
    fn take_value<'v>(&mut self, field: &Field, value: impl Into<BodyValue<'v>> + Copy);
}

impl TakeValue for Vec<(Field, BodyValue<'static>)> {
    fn take_value<'v>(&mut self, field: &Field, value: impl Into<BodyValue<'v>> + Copy) {
        self.push((field.clone(), owned(value.into())));
    }
}

/// Each field that `record` shows the visitor, with its value.
pub(crate) fn fields(screen: Screen, record: impl FnOnce(&mut dyn Visit)) -> Vec<(Field, BodyValue<'static>)> {
    let mut visitor = Visitor(Vec::new(), screen);
    record(&mut visitor);
    visitor.0
}

/// A [`Visitor`] gives only numbers and text.
#[inline]
pub(crate) fn owned(value: BodyValue<'_>) -> BodyValue<'static> {
    match value {
        BodyValue::Int(number) => number.into(),
        BodyValue::Uint(number) => number.into(),
        BodyValue::Float(number) => number.into(),
        BodyValue::Text(text) => text.into_owned().into(),
        _ => BodyValue::Absent,
    }
}

pub(crate) struct Visitor<T>(pub(crate) T, pub(crate) Screen);

impl<T: TakeValue> Visit for Visitor<T> {
    fn record_i64(&mut self, field: &Field, value: i64) {
        self.0.take_value(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.take_value(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.0.take_value(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.0.take_value(field, value);
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.take_value(field, if self.1.hides(field) { REDACTED } else { self.1.pass(value) });
    }

    /// The buffer is out of its cell meanwhile, since a `Debug` may make spans of its own.
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        if self.1.hides(field) {
            return self.0.take_value(field, REDACTED);
        }
        let mut text = TEXT.try_with(|kept| kept.take()).unwrap_or_default();
        text.clear();
        text.reserve_exact(KEPT_TEXT_BYTES);
        // Without the bridge this `Debug` would not have run here, so its panic must not reach the program. What it has
        // written by then is kept.
        let _ = panic::catch_unwind(AssertUnwindSafe(|| match self.1.audience {
            Audience::Program => write!(text, "{value:?}"),
            Audience::BridgeAlone => write!(Start(&mut text), "{value:?}"),
        }));
        if self.1.pass(&text).len() == text.len() {
            formatted::redact(&mut text);
        }
        self.0.take_value(field, self.1.pass(&text));
        if text.capacity() <= KEPT_TEXT_BYTES {
            let _ = TEXT.try_with(|kept| kept.set(text));
        }
    }
}

/// Keeps only as much of a text as shows that it is not short. It never fails, since a `Debug` may unwrap its writes.
struct Start<'a>(&'a mut String);

impl Write for Start<'_> {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        if self.0.len() + more.len() <= SHORT_TEXT_BYTES {
            self.0.push_str(more);
        } else if self.0.len() <= SHORT_TEXT_BYTES {
            self.0.extend(more.chars().take(SHORT_TEXT_BYTES + 1));
        }
        Ok(())
    }
}
