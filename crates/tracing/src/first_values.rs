//! Takes the values that a span is made with, in the order of its call site's fields.
//!
//! They go into a [slot](crate::slot) for as long as they fit there, and otherwise to the heap. Either way each is
//! visited once.

use std::mem::{self, ManuallyDrop};

use tracewright_record::internal::{BodyValue, BodyWriter, owned_values};
use tracing_core::field::Field;
use tracing_core::span::Attributes;

use crate::slot::Slot;
use crate::visit::{self, Screen, TakeValue, Visitor};

/// Fills a slot that has just been taken. If the values do not fit, it vacates the slot and returns them instead.
#[inline(always)]
pub(crate) fn put_in_slot(
    attributes: &Attributes<'_>,
    screen: Screen,
    slot: &Slot,
) -> Result<(), Vec<BodyValue<'static>>> {
    let mut visitor = Visitor(Filling { writer: slot.begin_body(), next_field: 0, overflow: Vec::new() }, screen);
    attributes.record(&mut visitor);
    let Filling { writer, next_field, overflow } = visitor.0;
    if next_field == OVERFLOWED {
        slot.vacate();
        return Err(overflow);
    }
    slot.finish_body(writer);
    Ok(())
}

pub(crate) fn on_heap(attributes: &Attributes<'_>, screen: Screen) -> Vec<BodyValue<'static>> {
    let mut visitor = Visitor(Vec::with_capacity(attributes.metadata().fields().len()), screen);
    attributes.record(&mut visitor);
    visitor.0
}

impl TakeValue for Vec<BodyValue<'static>> {
    fn take_value<'v>(&mut self, field: &Field, value: impl Into<BodyValue<'v>> + Copy) {
        self.resize(self.len().max(field.index() + 1), BodyValue::Absent);
        self[field.index()] = visit::owned(value.into());
    }
}

/// In the place of the next field's index, once the values are on the heap.
const OVERFLOWED: usize = usize::MAX;

struct Filling<'a> {
    writer: BodyWriter<'a>,
    next_field: usize,
    overflow: Vec<BodyValue<'static>>,
}

impl TakeValue for Filling<'_> {
    #[inline(always)]
    fn take_value<'v>(&mut self, field: &Field, value: impl Into<BodyValue<'v>> + Copy) {
        // The value owns nothing, and without a destructor it stays in registers.
        if field.index() != self.next_field || !self.try_add(&ManuallyDrop::new(value.into())) {
            self.take_out_of_turn(field, value);
        }
    }
}

impl Filling<'_> {
    #[inline(always)]
    fn try_add(&mut self, value: &BodyValue<'_>) -> bool {
        let has_room = self.writer.has_room_for(value);
        if has_room {
            self.writer.add(value);
            self.next_field += 1;
        }
        has_room
    }

    /// For a value that comes after empty fields or out of order, or that does not fit.
    #[cold]
    #[inline(never)]
    fn take_out_of_turn<'v>(&mut self, field: &Field, value: impl Into<BodyValue<'v>> + Copy) {
        while self.next_field < field.index() && self.try_add(&BodyValue::Absent) {}
        if self.next_field == field.index() && self.try_add(&value.into()) {
            return;
        }
        if mem::replace(&mut self.next_field, OVERFLOWED) != OVERFLOWED {
            self.overflow = owned_values(self.writer.finish());
        }
        self.overflow.take_value(field, value);
    }
}
