//! Shows the same values first to the program's subscriber or logger and then to the bridge, and formats each only once.
//!
//! A `Debug` may have side effects, and that of `itertools`' `format` panics the second time. So the program gets a
//! stand-in for each such value, which keeps the text that the program formats and repeats it to the bridge.
//!
//! `tracing` lends values out only one at a time, to a visitor. So each visit keeps one value and, while it still has
//! that, visits again for the next.

use std::cell::{Cell, OnceCell};
use std::error::Error;
use std::fmt::{self, Debug, Write};

use tracing_core::field::{self, Field, Value, ValueSet, Visit};
use tracing_core::span::{Attributes, Record};
use tracing_core::{Event, Metadata};

/// Shows a visitor each value of a span or an event.
type Values<'a> = &'a dyn Fn(&mut dyn Visit);

pub(crate) fn event(event: &Event<'_>, program: impl FnOnce(&Event<'_>), bridge: impl FnOnce(&Event<'_>)) {
    let (metadata, values) = (event.metadata(), &|visitor: &mut dyn Visit| event.record(visitor));
    if !needs_stand_ins(metadata, values) {
        program(event);
        return bridge(event);
    }
    gather(metadata, values, |values, is_bridges_turn| {
        let event = if event.is_contextual() {
            Event::new(metadata, values)
        } else {
            Event::new_child_of(event.parent().cloned(), metadata, values)
        };
        program(&event);
        is_bridges_turn.set(true);
        bridge(&event);
    });
}

pub(crate) fn new_span<P, B>(
    attributes: &Attributes<'_>,
    program: impl FnOnce(&Attributes<'_>) -> P,
    bridge: impl FnOnce(&Attributes<'_>) -> B,
) -> (P, B) {
    let (metadata, values) = (attributes.metadata(), &|visitor: &mut dyn Visit| attributes.record(visitor));
    if !needs_stand_ins(metadata, values) {
        return (program(attributes), bridge(attributes));
    }
    gather(metadata, values, |values, is_bridges_turn| {
        let attributes = match attributes.parent() {
            Some(parent) => Attributes::child_of(parent.clone(), metadata, values),
            None if attributes.is_root() => Attributes::new_root(metadata, values),
            None => Attributes::new(metadata, values),
        };
        let answer = program(&attributes);
        is_bridges_turn.set(true);
        (answer, bridge(&attributes))
    })
}

pub(crate) fn record(
    metadata: &Metadata<'_>,
    record: &Record<'_>,
    program: impl FnOnce(&Record<'_>),
    bridge: impl FnOnce(&Record<'_>),
) {
    let values = &|visitor: &mut dyn Visit| record.record(visitor);
    if !needs_stand_ins(metadata, values) {
        program(record);
        return bridge(record);
    }
    gather(metadata, values, |values, is_bridges_turn| {
        program(&Record::new(values));
        is_bridges_turn.set(true);
        bridge(&Record::new(values));
    });
}

/// Passes `action` a root event that has the same values.
pub(crate) fn as_root<R>(event: &Event<'_>, action: impl FnOnce(&Event<'_>) -> R) -> R {
    let metadata = event.metadata();
    gather(metadata, &|visitor| event.record(visitor), |values, _| action(&Event::new_child_of(None, metadata, values)))
}

/// With `tracing_unstable` a value may be a structure of the `valuable` crate, which a stand-in would turn into text.
fn needs_stand_ins(metadata: &Metadata<'_>, values: Values<'_>) -> bool {
    let mut search = AnyDebug(None);
    values(&mut search);
    search.0.is_some_and(|field| metadata.fields().contains(&field)) && !cfg!(tracing_unstable)
}

/// Passes `action` all the values at once, and the flag that has the stand-ins repeat their text.
fn gather<R>(metadata: &Metadata<'_>, values: Values<'_>, action: impl FnOnce(&ValueSet<'_>, &Cell<bool>) -> R) -> R {
    let (is_bridges_turn, mut action, mut result) = (Cell::new(false), Some(action), None);
    let mut finish = |last: Option<&Found<'_>>| {
        let mut all = vec![None; metadata.fields().len()];
        for found in chain(last) {
            all[found.index] = Some(found.value);
        }
        result = action.take().map(|action| action(&metadata.fields().value_set_all(&all), &is_bridges_turn));
    };
    Step { values, is_bridges_turn: &is_bridges_turn, last: None, finish: Some(&mut finish) }.run();
    result.expect("the last step finishes")
}

/// A value that a visit is holding, and those that the visits around it hold.
struct Found<'a> {
    index: usize,
    value: &'a dyn Value,
    earlier: Option<&'a Found<'a>>,
}

fn chain<'a>(last: Option<&'a Found<'a>>) -> impl Iterator<Item = &'a Found<'a>> {
    std::iter::successors(last, |found| found.earlier)
}

type Finish<'a> = dyn FnMut(Option<&Found<'_>>) + 'a;

/// One visit, which looks for a value that has not been found yet.
struct Step<'a> {
    values: Values<'a>,
    is_bridges_turn: &'a Cell<bool>,
    last: Option<&'a Found<'a>>,
    /// `None` once a later step has it.
    finish: Option<&'a mut Finish<'a>>,
}

impl Step<'_> {
    fn run(mut self) {
        (self.values)(&mut self);
        if let Some(finish) = self.finish {
            finish(self.last);
        }
    }

    fn offer(&mut self, field: &Field, value: &dyn Value) {
        if self.finish.is_some()
            && chain(self.last).all(|found| found.index != field.index())
            && let Some(finish) = self.finish.take()
        {
            let found = Found { index: field.index(), value, earlier: self.last };
            Step {
                values: self.values,
                is_bridges_turn: self.is_bridges_turn,
                last: Some(&found),
                finish: Some(finish),
            }
            .run();
        }
    }
}

/// Finds a field that is written with `?` or `%`.
struct AnyDebug(Option<Field>);

macro_rules! visit_typed_values {
    ($($method:ident: $type:ty),+) => {
        impl Visit for Step<'_> {
            $(fn $method(&mut self, field: &Field, value: $type) {
                self.offer(field, &value);
            })+

            fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
                let stand_in = StandIn { value, text: OnceCell::new(), is_bridges_turn: self.is_bridges_turn };
                self.offer(field, &field::debug(stand_in));
            }
        }

        impl Visit for AnyDebug {
            $(fn $method(&mut self, _: &Field, _: $type) {})+

            fn record_debug(&mut self, field: &Field, _: &dyn Debug) {
                self.0 = Some(field.clone());
            }
        }
    };
}

visit_typed_values! {
    record_f64: f64, record_i64: i64, record_u64: u64, record_i128: i128, record_u128: u128, record_bool: bool,
    record_str: &str, record_bytes: &[u8], record_error: &(dyn Error + 'static)
}

struct StandIn<'a> {
    value: &'a dyn Debug,
    text: OnceCell<String>,
    is_bridges_turn: &'a Cell<bool>,
}

impl Debug for StandIn<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let has_options = out.alternate() || out.sign_plus() || out.width().is_some() || out.precision().is_some();
        match (self.text.get(), self.is_bridges_turn.get()) {
            (Some(text), true) => out.write_str(text),
            (None, false) if !has_options => {
                let mut tee = Tee { out, copy: String::with_capacity(64) };
                let result = write!(tee, "{:?}", self.value);
                self.text.get_or_init(|| tee.copy);
                result
            }
            _ => self.value.fmt(out),
        }
    }
}

struct Tee<'a, 'f> {
    out: &'a mut fmt::Formatter<'f>,
    copy: String,
}

impl Write for Tee<'_, '_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.copy.push_str(text);
        self.out.write_str(text)
    }
}
