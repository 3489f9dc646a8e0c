//! A span's life, wherever the bridge is installed.

use tracewright_record::internal::{BodyValue, EncodedBody, NO_SITE};
use tracewright_traceme::internal::{Begun, Stamp};
use tracewright_traceme::is_active;
use tracing_core::Metadata;
use tracing_core::span::{Attributes, Record};

use crate::entered::{self, Removal};
use crate::entry::Handle;
use crate::fields::Fields;
use crate::key::SpanKey;
use crate::life::{Life, Parent};
use crate::slice::Slice;
use crate::state::{self, State};
use crate::visit::{Audience, Screen};
use crate::{first_values, parked, shelves, visit};

impl SpanKey {
    /// Fields are kept even while idle, since the span may be entered in a later capture.
    ///
    /// `given_parent` is the one that the program named, if it did.
    #[inline(always)]
    pub(crate) fn create(attributes: &Attributes<'_>, given_parent: Option<Self>, audience: Audience) -> Self {
        let callsite = Self::of_callsite(attributes.metadata());
        let screen = Screen { site: callsite.site(), audience };
        let is_recorded = is_active(callsite.level()) && callsite.site() != NO_SITE;
        if is_recorded && (given_parent.is_some() || callsite.habit().needs_following()) {
            return callsite.create_followed(attributes, given_parent, screen);
        }
        if !callsite.has_fields() {
            return callsite.numbered();
        }
        let in_slot = match shelves::take_slot(callsite) {
            Some((key, slot)) => first_values::put_in_slot(attributes, screen, slot).map(|()| key),
            None => Err(first_values::on_heap(attributes, screen)),
        };
        in_slot.unwrap_or_else(|values| callsite.create_with_state(attributes, values, None))
    }

    #[inline(never)]
    fn create_followed(self, attributes: &Attributes<'_>, given_parent: Option<Self>, screen: Screen) -> Self {
        let values = first_values::on_heap(attributes, screen);
        self.habit().saw_new_span();
        let parent = if attributes.is_contextual() { entered::innermost() } else { given_parent };
        self.followed().create_with_state(
            attributes,
            values,
            Some(Life::begin(*attributes.metadata().level(), parent.map(Self::as_parent))),
        )
    }

    #[inline(never)]
    fn create_with_state(
        self,
        attributes: &Attributes<'_>,
        values: Vec<BodyValue<'static>>,
        life: Option<Life>,
    ) -> Self {
        let key = self.numbered();
        state::create(key, Fields::new(values, attributes.metadata()), life);
        key
    }

    fn as_parent(self) -> Parent {
        let on_another_thread = || {
            self.habit().saw_link();
            state::with(self, |state| state.latest_slice.begun).unwrap_or(Begun::NONE)
        };
        Parent { key: self, slice: entered::slice_of(self).unwrap_or_else(on_another_thread) }
    }

    /// The span that this thread entered last and has not left.
    pub(crate) fn current() -> Option<(Self, &'static Metadata<'static>)> {
        let key = entered::innermost()?;
        Some((key, key.metadata()?))
    }

    /// The common ways through this and [`exit`](Self::exit) make no call, and the others end in one. That spares
    /// them saving registers, which would cost as much as their own work.
    #[inline(always)]
    pub(crate) fn enter(self, handle: Handle) {
        if !is_active(self.level()) || self.is_ignored() {
            return self.push(Slice::UNRECORDED);
        }
        match self.try_begin_slice() {
            Some(begun) => self.push(Slice::first(begun)),
            None => self.enter_slowly(handle),
        }
    }

    #[inline(always)]
    fn try_begin_slice(self) -> Option<Begun> {
        if self.site() == NO_SITE {
            None
        } else if self.has_fields() {
            let slot = shelves::slot_without_state(self)?;
            Begun::try_encoded_span(self.site(), self.level(), slot.body())
                .inspect(|&begun| slot.set_latest_slice(begun))
        } else if self.needs_no_state() {
            Begun::try_encoded_span(self.site(), self.level(), EncodedBody(&[]))
        } else {
            None
        }
    }

    #[inline(never)]
    fn enter_slowly(self, handle: Handle) {
        let with = |values: &[BodyValue<'_>]| Slice::first(Begun::span(self.site(), self.level(), values));
        self.push(if self.site() == NO_SITE {
            // A record without a site starts with its name.
            with(&["(unknown call site)".into()])
        } else if let Some(slot) = shelves::slot_without_state(self) {
            let begun = Begun::encoded_span(self.site(), self.level(), slot.body());
            slot.set_latest_slice(begun);
            Slice::first(begun)
        } else if !self.has_fields() && self.needs_no_state() {
            with(&[])
        } else {
            state::with(self, |state| state.begin_slice(handle)).unwrap_or_else(|| with(&[]))
        });
    }

    /// Whether an entry into a span without fields can pass its state by.
    #[inline(always)]
    fn needs_no_state(self) -> bool {
        self.is_bare() || self.habit().is_reused()
    }

    #[inline(always)]
    fn push(self, slice: Slice) {
        #[inline(never)]
        fn push_slowly(key: SpanKey, slice: Slice) {
            if entered::push(key, slice).is_none() {
                // No exit could find it.
                slice.begun.end();
            }
        }
        entered::try_push(self, slice).unwrap_or_else(|| push_slowly(self, slice));
    }

    #[inline(always)]
    pub(crate) fn exit(self) {
        let Some(slice) = entered::pop(self) else { return self.exit_out_of_order() };
        if slice.fields_version != 0 || self.may_lack_fields(slice) || parked::may_be_waiting(self) {
            self.end_slice(slice);
        } else {
            slice.begun.end();
        }
    }

    #[inline(never)]
    fn exit_out_of_order(self) {
        match entered::remove(self) {
            Removal::Own(slice) => self.end_slice(slice),
            Removal::NotEnteredHere => self.settle(Some(Stamp::now())),
            Removal::NoStack => {}
        }
    }

    #[inline(never)]
    fn end_slice(self, slice: Slice) {
        slice.begun.end();
        if slice.fields_version != 0 || self.may_lack_fields(slice) {
            state::with(self, |state| state.end_slice(slice));
        }
        if parked::may_be_waiting(self) {
            self.settle(None);
        }
    }

    #[cold]
    fn settle(self, exit: Option<Stamp>) {
        parked::settle(self, exit).into_iter().for_each(|slice| self.catch_up(slice));
    }

    /// Gives a slice that has ended what other threads recorded in the meantime.
    fn catch_up(self, slice: Slice) {
        if self.may_lack_fields(slice) {
            self.catch_up_fields(slice);
        }
    }

    #[inline(always)]
    fn may_lack_fields(self, slice: Slice) -> bool {
        self.has_fields() && slice.begun != Begun::NONE && shelves::slot_without_state(self).is_none()
    }

    /// Returns the version of the fields that the slice then has.
    fn catch_up_fields(self, slice: Slice) -> u64 {
        let caught_up = (slice.begun != Begun::NONE).then(|| state::with(self, |state| state.catch_up(slice)));
        caught_up.flatten().unwrap_or(slice.fields_version)
    }

    pub(crate) fn record(self, values: &Record<'_>, audience: Audience) {
        if !self.has_fields() {
            return;
        }
        let fields = visit::fields(Screen { site: self.site(), audience }, |visitor| values.record(visitor));
        state::with(self, |state| state.record(fields));
        entered::update(self, |slice| self.catch_up_fields(slice));
    }

    /// Makes a link from `cause` to this span.
    pub(crate) fn follow_from(self, cause: Self) {
        if !is_active(self.level()) {
            return;
        }
        // A span without state has only the slice that is open here, so the sites' later spans are given state.
        [self, cause].into_iter().for_each(|key| key.habit().saw_link());
        let link = state::with(cause, State::produce).or_else(|| Some(entered::slice_of(cause)?.produce(None)));
        let (link, open_slice) = (link.unwrap_or_default(), entered::slice_of(self));
        if state::with(self, |state| state.consume(link, open_slice)).is_none() {
            open_slice.inspect(|slice| slice.consume(link));
        }
    }

    pub(crate) fn retain(self) {
        match shelves::slot_of(self) {
            Some(slot) => slot.retain(),
            None if self.is_bare() => {}
            None => _ = state::with(self, State::retain),
        }
    }

    /// Passes on news of a handle that another subscriber counts.
    #[inline]
    pub(crate) fn tell_if_followed(self, hear: fn(&mut State)) {
        if self.is_followed() {
            state::with(self, hear);
        }
    }

    /// Whether the span is known to have no handle left.
    #[inline(always)]
    pub(crate) fn release(self) -> bool {
        let Some(slot) = shelves::slot_of(self) else { return !self.is_bare() && state::release(self) };
        slot.release() && {
            let has_state = !slot.holds_without_state(self);
            slot.vacate();
            !has_state || state::release(self)
        }
    }
}
