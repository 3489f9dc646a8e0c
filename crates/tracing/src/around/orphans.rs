//! Makes an event again, without its parent.
//!
//! An event lends out its values only one at a time, to a visitor. So each visit keeps one value and, while it still has
//! that, visits the event again for the next.

use std::error::Error;
use std::fmt::Debug;

use tracing_core::Event;
use tracing_core::field::{self, Field, Value, Visit};

/// Passes `action` a root event that has the same values.
pub(super) fn as_root<R>(event: &Event<'_>, action: impl FnOnce(&Event<'_>) -> R) -> R {
    let (mut action, mut result) = (Some(action), None);
    collect(event, &[], &mut |root| result = action.take().map(|action| action(root)));
    result.expect("`collect` calls its action once")
}

/// `earlier` has a value, or none, for each field that has been dealt with.
fn collect(event: &Event<'_>, earlier: &[Option<&dyn Value>], action: &mut dyn FnMut(&Event<'_>)) {
    let metadata = event.metadata();
    if earlier.len() == metadata.fields().len() {
        return action(&Event::new_child_of(None, metadata, &metadata.fields().value_set_all(earlier)));
    }
    let mut next = NextValue { event, earlier, action: Some(action) };
    event.record(&mut next);
    next.go_on(None);
}

struct NextValue<'a> {
    event: &'a Event<'a>,
    earlier: &'a [Option<&'a dyn Value>],
    /// `None` once the value has been found.
    action: Option<&'a mut dyn FnMut(&Event<'_>)>,
}

impl NextValue<'_> {
    fn offer(&mut self, field: &Field, value: &dyn Value) {
        if field.index() == self.earlier.len() {
            self.go_on(Some(value));
        }
    }

    fn go_on(&mut self, value: Option<&dyn Value>) {
        if let Some(action) = self.action.take() {
            collect(self.event, &[self.earlier, &[value]].concat(), action);
        }
    }
}

macro_rules! offer_each {
    ($($method:ident: $type:ty),+) => {$(
        fn $method(&mut self, field: &Field, value: $type) {
            self.offer(field, &value);
        }
    )+};
}

impl Visit for NextValue<'_> {
    offer_each! {
        record_f64: f64, record_i64: i64, record_u64: u64, record_i128: i128, record_u128: u128, record_bool: bool,
        record_str: &str, record_bytes: &[u8], record_error: &(dyn Error + 'static)
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.offer(field, &field::debug(value));
    }
}
