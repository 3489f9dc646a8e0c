//! Follows a span from its making to its closing, to give an async span a *lifetime*.
//!
//! A lifetime is an activity beside the span's slices, which are then marked as its polls. A span gets one when its
//! [nature](Nature) is presumed or found to be a future's. The first that is found so makes the site's [habit](Habit),
//! and the site's later spans have their lifetimes from the start.

use tracewright_traceme::internal::{Begun, Stamp, with_hub};
use tracing_core::{Level, Metadata};

use crate::entry::{Entry, ThreadMark, was_entered_last};
use crate::habits::Habit;
use crate::key::SpanKey;
use crate::nature::{Ending, Nature};

/// Slices from before a span is known to be async are remembered, up to this many. One that has been entered more often
/// is no longer presumed to be, and nor is a site's only span after the second number.
const MAX_EARLY_SLICES: u32 = 256;
const MAX_ENTRIES_OF_A_LONE_SPAN: u32 = 8;
/// A span that has been entered this often without a lifetime is taken for one that is made once and reused.
const ENTRIES_OF_A_REUSED_SPAN: u32 = 4096;

/// The span that another was made in.
#[derive(Clone, Copy)]
pub(crate) struct Parent {
    pub(crate) key: SpanKey,
    pub(crate) slice: Begun,
}

pub(crate) struct Life {
    pub(crate) made: Stamp,
    pub(crate) parent: Option<Parent>,
    pub(crate) nature: Nature,
    /// Whether its first entry was away from its parent, as that of a spawned task or a pool's job is.
    has_moved: bool,
    linked: Begun,
    pub(crate) early_slices: Vec<Begun>,
    presumption: Presumption,
    /// The thread on which its future was dropped, while other handles were left.
    pub(crate) ended_on: Option<ThreadMark>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Presumption {
    None,
    Future,
    Refuted,
}

impl Life {
    pub(crate) fn begin(level: Level, parent: Option<Parent>) -> Self {
        Self {
            made: Stamp::now(),
            parent,
            nature: Nature::new(level, parent.map(|parent| parent.key), ThreadMark::own()),
            has_moved: false,
            linked: Begun::NONE,
            early_slices: Vec::new(),
            presumption: Presumption::None,
            ended_on: None,
        }
    }

    /// Whether the span should have a lifetime now.
    pub(crate) fn is_async(&self, habit: Habit) -> bool {
        self.ended_on.is_none() && (habit.is_async() || self.presumption == Presumption::Future)
    }

    /// Call this before the span is on its thread's stack.
    pub(crate) fn entered(&mut self, entry: Entry, habit: Habit) {
        if self.nature.entries == 0 {
            self.has_moved = self.parent.is_some_and(|parent| crate::entered::slice_of(parent.key).is_none());
        }
        self.nature.entered(entry);
        if self.ended_on == Some(entry.thread) && self.nature.is_next_future(&entry) {
            self.ended_on = None;
        }
        if habit.is_async() {
            return;
        }
        let most_entries = if habit.has_had_one_span() { MAX_ENTRIES_OF_A_LONE_SPAN } else { MAX_EARLY_SLICES };
        let is_plausible = self.nature.is_in_place() && self.nature.entries <= most_entries;
        self.presumption = match self.presumption {
            Presumption::None if is_plausible && !habit.has_had_plain_span() && self.nature.suggests_task(&entry) => {
                Presumption::Future
            }
            Presumption::Future if !is_plausible => Presumption::Refuted,
            same => same,
        };
        if self.nature.entries >= ENTRIES_OF_A_REUSED_SPAN {
            habit.saw_reuse();
        }
    }

    /// Whether this is the first entry of what may be a future that `block_on` polls on its own stack. A local variable
    /// looks the same, so only a span that a trigger takes for a request is given the benefit of the doubt.
    pub(crate) fn may_be_local_future(&self, key: SpanKey) -> bool {
        let has_limit = |metadata: &Metadata<'_>| with_hub(|hub| Some(hub.has_limit_for(metadata.name())));
        self.presumption == Presumption::None
            && self.nature.entries == 1
            && self.nature.suggests_local_future()
            && !key.habit().is_async()
            && !key.habit().has_had_plain_span()
            && key.metadata().and_then(has_limit) == Some(true)
    }

    pub(crate) fn presume_future(&mut self) {
        self.presumption = Presumption::Future;
    }

    pub(crate) fn remember(&mut self, slice: Begun, habit: Habit) {
        if !habit.is_async() && self.nature.entries <= MAX_EARLY_SLICES {
            self.early_slices.push(slice);
        }
    }

    /// Links `work` to the parent, if the span ran away from it and that work is not linked yet.
    pub(crate) fn link_to_parent(&mut self, work: Begun, habit: Habit) {
        if let Some(parent) = self.parent.filter(|_| self.has_moved && self.linked != work) {
            self.linked = work;
            habit.saw_link();
            work.consume(parent.slice.produce(Some(self.made)));
        }
    }

    /// Tells the site's habit what the span has turned out to be.
    pub(crate) fn closed(&mut self, key: SpanKey) {
        let habit = key.habit();
        if habit.is_async() {
            return;
        }
        let was_presumed = std::mem::replace(&mut self.presumption, Presumption::Refuted) == Presumption::Future;
        match self.nature.ending(ThreadMark::own(), was_presumed || was_entered_last(key)) {
            Ending::Future => habit.saw_future(),
            Ending::Resumed if was_presumed && !habit.has_had_one_span() => habit.saw_future(),
            // A span around the body of a loop is entered so too, but as a rule far more often.
            Ending::Resumed if self.nature.entries <= MAX_EARLY_SLICES => habit.saw_resumed_span(),
            Ending::EnteredOnce => match self.early_slices.first() {
                Some(&slice) if self.has_moved => self.link_to_parent(slice, habit),
                _ => habit.saw_plain_span(),
            },
            Ending::Resumed | Ending::Unknown => {}
        }
    }
}
