//! What is kept for a live span that needs more than a [slot](crate::slot): its [life](Life) is followed, it has
//! links, or its fields are long or have changed.

use std::collections::hash_map::Entry;
use std::mem;

use tracewright_record::internal::keys::{BEGAN_AT, LIFETIME, PART_OF, POLL_OF};
use tracewright_record::internal::{BodyValue, owned_values};
use tracewright_totals::internal::closed_without_lifetime;
use tracewright_traceme::internal::{Begun, Stamp};
use tracewright_traceme::{Link, is_active};
use tracing_core::Field;

use crate::entry::{self, Handle, ThreadMark};
use crate::fields::Fields;
use crate::key::SpanKey;
use crate::life::Life;
use crate::shards::Shards;
use crate::slice::Slice;
use crate::{entered, shelves};

/// A span that follows from more spans than this before it is entered keeps the first ones.
const MAX_WAITING_LINKS: usize = 4096;

/// Values are formatted before its locks are taken.
static TABLE: Shards<SpanKey, State> = Shards::new();

pub(crate) struct State {
    key: SpanKey,
    /// A span that has a slot counts its handles there, and all of them are one here.
    handles: usize,
    fields: Fields,
    pub(crate) latest_slice: Slice,
    life: Option<Box<Life>>,
    lifetime: Option<Lifetime>,
    /// A lifetime that has ended while handles were left. It is taken back if its future turns out to go on.
    ended_lifetime: Begun,
    /// The last link that left the span, and the slice that it left from.
    produced: (Link, Begun),
    /// The links that its next slice will take up.
    waiting_links: Vec<Link>,
}

struct Lifetime {
    activity: Slice,
    /// How long the span had lived before the activity was written.
    unwritten_ticks: u64,
}

/// A span that has only a slot is given its state now. `None` if the span has neither, or they are out of reach.
pub(crate) fn with<R>(key: SpanKey, action: impl FnOnce(&mut State) -> R) -> Option<R> {
    // Finding the call site may take a lock of the shards' rank.
    let without_state = shelves::slot_without_state(key);
    let first = without_state.and_then(|slot| Some((slot, Fields::new(owned_values(slot.body().0), key.metadata()?))));
    TABLE.with(&key, |shard| match (shard.entry(key), first) {
        (Entry::Occupied(state), _) => Some(action(state.into_mut())),
        (Entry::Vacant(entry), Some((slot, fields))) => {
            let latest_slice = Slice::first(slot.hand_over_to_state(key)?);
            Some(action(entry.insert(State { latest_slice, ..State::new(key, fields) })))
        }
        (Entry::Vacant(_), None) => None,
    })
}

pub(crate) fn create(key: SpanKey, fields: Fields, life: Option<Life>) {
    let mut state = State { life: life.map(Box::new), ..State::new(key, fields) };
    state.begin_lifetime_if_async(false);
    if state.life.is_some() {
        entry::note_making(key);
    }
    TABLE.with(&key, |shard| shard.insert(key, state));
}

/// Whether that was the last handle.
#[inline(never)]
pub(crate) fn release(key: SpanKey) -> bool {
    let closed = TABLE.with(&key, |shard| {
        let state = shard.get_mut(&key)?;
        state.handles -= 1;
        if state.handles == 0 {
            return shard.remove(&key);
        }
        state.hear_of_release();
        None
    });
    closed.map(State::close).is_some()
}

impl State {
    fn new(key: SpanKey, fields: Fields) -> Self {
        Self {
            key,
            handles: 1,
            fields,
            latest_slice: Slice::UNRECORDED,
            life: None,
            lifetime: None,
            ended_lifetime: Begun::NONE,
            produced: (Link::default(), Begun::NONE),
            waiting_links: Vec::new(),
        }
    }

    pub(crate) fn retain(&mut self) {
        self.handles += 1;
        self.hear_of_clone();
    }

    pub(crate) fn hear_of_clone(&mut self) {
        if let Some(life) = &mut self.life {
            life.nature.cloned(ThreadMark::own(), entered::slice_of(self.key).is_some());
        }
    }

    /// Hears that a handle has been dropped, and that others are left. A request ends with its future all the same.
    pub(crate) fn hear_of_release(&mut self) {
        if let Some(life) = &mut self.life
            && life.ended_on.is_none()
            && entered::slice_of(self.key).is_none()
            && life.nature.is_ended_by_release(ThreadMark::own())
            && (self.lifetime.is_some() || life.nature.is_in_place())
        {
            self.key.habit().saw_future();
            self.end_future();
        }
    }

    #[cfg(feature = "layer")]
    pub(crate) fn hear_nothing_of_handles(&mut self) {
        self.life.iter_mut().for_each(|life| life.nature.hear_nothing_of_handles());
    }

    /// A layer is not told when a handle is dropped, so there a future ends with the empty entry that drops it.
    #[cfg(feature = "layer")]
    pub(crate) fn hear_of_exit_from_layer(&mut self) {
        if let Some(life) = &self.life
            && self.lifetime.is_some()
            && entry::was_entered_last(self.key)
            && life.nature.has_left_drop(ThreadMark::own())
        {
            self.end_future();
        }
    }

    fn end_future(&mut self) {
        self.end_lifetime();
        self.life.iter_mut().for_each(|life| life.ended_on = Some(ThreadMark::own()));
    }

    /// As [`catch_up`](Self::catch_up), for a slice that has just ended.
    pub(crate) fn end_slice(&mut self, slice: Slice) {
        self.catch_up(slice);
        if let Some(life) = self.life.as_mut().filter(|life| life.may_be_local_future(self.key)) {
            life.presume_future();
            self.begin_lifetime_if_async(true);
        }
    }

    pub(crate) fn begin_slice(&mut self, handle: Handle) -> Slice {
        if let Some(life) = &mut self.life {
            life.entered(entry::Entry::now(self.key, handle), self.key.habit());
        }
        self.withdraw_lifetime_unless_async();
        self.begin_lifetime_if_async(true);
        let begun = Begun::span(self.key.site(), self.key.level(), self.fields.values());
        self.latest_slice = Slice { begun, fields_version: self.fields.version() };
        self.waiting_links.drain(..).for_each(|link| begun.consume(link));
        if let Some(life) = &mut self.life {
            life.remember(begun, self.key.habit());
            self.lifetime.as_ref().inspect(|lifetime| life.link_to_parent(lifetime.activity.begun, self.key.habit()));
            if !self.key.has_fields() && life.may_be_local_future(self.key) {
                return Slice::with_exit_to_tell(begun);
            }
        }
        self.latest_slice
    }

    pub(crate) fn record(&mut self, fields: Vec<(Field, BodyValue<'static>)>) {
        fields.into_iter().for_each(|(field, value)| self.fields.set(&field, value));
        self.life.iter_mut().for_each(|life| life.nature.recorded_field(ThreadMark::own()));
        if let Some(Lifetime { activity, .. }) = &mut self.lifetime {
            activity.fields_version = self.fields.catch_up(*activity);
        }
    }

    /// Adds to `slice` the values that it lacks, and returns the version that it then has.
    pub(crate) fn catch_up(&mut self, slice: Slice) -> u64 {
        if slice.begun == self.latest_slice.begun {
            self.latest_slice.fields_version = self.fields.version();
        }
        self.fields.catch_up(slice)
    }

    /// A link that leaves the span's latest slice, or its lifetime if it has not been entered. Those who follow
    /// from one slice share a link, since XProf reads one for each span.
    pub(crate) fn produce(&mut self) -> Link {
        let lifetime = self.lifetime.as_ref().map_or(Begun::NONE, |lifetime| lifetime.activity.begun);
        let from = Some(self.latest_slice.begun).filter(|&slice| slice != Begun::NONE).unwrap_or(lifetime);
        if self.produced.1 != from {
            self.produced = (from.produce(None), from);
        }
        self.produced.0
    }

    /// `open_slice` is the span's slice on this thread, if it is entered here.
    pub(crate) fn consume(&mut self, link: Link, open_slice: Option<Begun>) {
        match self.lifetime.as_ref().map(|lifetime| lifetime.activity.begun).or(open_slice) {
            Some(consumer) => consumer.consume(link),
            None if self.waiting_links.len() < MAX_WAITING_LINKS => self.waiting_links.push(link),
            None => {}
        }
    }

    /// `is_late` says that the span was made earlier.
    fn begin_lifetime_if_async(&mut self, is_late: bool) {
        let key = self.key;
        let is_due = self.lifetime.is_none() && is_active(key.level());
        let Some(life) = self.life.as_mut().filter(|life| is_due && life.is_async(key.habit())) else { return };
        mem::replace(&mut self.ended_lifetime, Begun::NONE).withdraw_activity();
        let mut values = self.fields.values().to_vec();
        values.extend([LIFETIME.into(), key.serial().into()]);
        values.extend(life.parent.into_iter().flat_map(|parent| [PART_OF.into(), parent.key.serial().into()]));
        values.extend(is_late.then(|| [BEGAN_AT.into(), life.made.0.into()]).into_iter().flatten());
        let begun = Begun::activity(key.site(), key.level(), &values);
        let unwritten_ticks = if is_late { Stamp::now().0.saturating_sub(life.made.0) } else { 0 };
        self.lifetime =
            Some(Lifetime { activity: Slice { begun, fields_version: self.fields.version() }, unwritten_ticks });

        let mark = [POLL_OF.into(), key.serial().into()];
        life.early_slices.iter().for_each(|slice| slice.amend(&mark));
        self.fields.add_for_later_slices(mark);
        life.link_to_parent(begun, key.habit());
    }

    /// Takes back the lifetime of a span that was wrongly presumed to be a future's.
    fn withdraw_lifetime_unless_async(&mut self) {
        if let Some(life) = &self.life
            && let Some(lifetime) = self.lifetime.take_if(|_| !life.is_async(self.key.habit()))
        {
            lifetime.activity.begun.withdraw_activity();
            self.fields.remove_from_later_slices();
            life.early_slices.iter().for_each(|slice| slice.amend(&[POLL_OF.into(), BodyValue::Absent]));
        }
    }

    /// Returns whether the span had one.
    fn end_lifetime(&mut self) -> bool {
        self.begin_lifetime_if_async(true);
        let Some(lifetime) = self.lifetime.take() else { return false };
        lifetime.activity.begun.end_activity(lifetime.unwritten_ticks);
        self.ended_lifetime = lifetime.activity.begun;
        self.fields.remove_from_later_slices();
        true
    }

    fn close(mut self) {
        self.catch_up(self.latest_slice);
        self.waiting_links.drain(..).for_each(|link| self.latest_slice.begun.consume(link));
        let Some(life) = &mut self.life else { return };
        if life.ended_on.is_some() {
            return self.key.habit().saw_future();
        }
        life.closed(self.key);
        let (made, entries) = (life.made, life.nature.entries);
        self.withdraw_lifetime_unless_async();
        if !self.end_lifetime() {
            closed_without_lifetime(self.key.site(), made, entries);
        }
    }
}
