//! Follows a span from its making to its closing, to give an async span a *lifetime*.
//!
//! A lifetime is an activity beside the span's slices, which are then marked as its polls. A span is known to be
//! async by how it closes: `Instrumented` enters its span once more to drop the future, and closes it at once.
//!
//! ```text
//! a future        made [poll]      [poll]   [poll][] closed     the last entry is next to the closing
//! a plain scope   made [..........................] closed      one entry
//! a model's layer made      [pass]   [pass]   [pass]   ...      it closes much later, or never
//! ```
//!
//! The first such span of a call site gets its lifetime as it closes. That makes the site's [habit](Habit), and its
//! later spans have their lifetimes from the start. So a span that is never closed cannot look hung, unless
//! others from the same place in the source have run as futures.

use std::time::{Duration, Instant};

use tracewright_traceme::internal::{Begun, Stamp};

use crate::habits::Habit;
use crate::key::SpanKey;

/// Two things happen "at once" if they are no further apart than this.
const AT_ONCE: Duration = Duration::from_micros(100);
/// Slices from before a span had its lifetime are marked as its polls afterwards, up to this many.
const MAX_EARLY_SLICES: usize = 256;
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
    /// Whether its first entry was away from its parent, as that of a spawned task or a pool's job is.
    has_moved: bool,
    pub(crate) early_slices: Vec<Begun>,
    entries: Entries,
}

/// When a span was made and entered.
#[derive(Clone, Copy)]
struct Entries {
    made: Instant,
    count: u32,
    was_entered_at_once: bool,
    last: Instant,
    /// Whether a field has been recorded since the last entry began. Dropping a future records none.
    has_new_field: bool,
}

/// What the way that a span closed says of it.
#[derive(Debug, PartialEq, Eq)]
enum Ending {
    Future,
    /// It was entered as it was made and again later, but outlived its last entry. So does the span of a future
    /// that has lent its handle out, and now and then a reused span.
    Resumed,
    EnteredOnce,
    Unknown,
}

impl Life {
    pub(crate) fn begin(parent: Option<Parent>) -> Self {
        let now = Instant::now();
        let entries = Entries { made: now, count: 0, was_entered_at_once: false, last: now, has_new_field: false };
        Self { made: Stamp::now(), parent, has_moved: false, early_slices: Vec::new(), entries }
    }

    /// Call this before the span is on its thread's stack.
    pub(crate) fn entered(&mut self, slice: Begun, habit: Habit, has_lifetime: bool) {
        if self.entries.count == 0 {
            self.has_moved = self.parent.is_some_and(|parent| crate::entered::slice_of(parent.key).is_none());
        }
        if has_lifetime {
            self.entries.count = 1;
            return;
        }
        self.entries.add(Instant::now());
        if self.early_slices.len() < MAX_EARLY_SLICES {
            self.early_slices.push(slice);
        } else if self.entries.count >= ENTRIES_OF_A_REUSED_SPAN {
            habit.saw_reuse();
        }
    }

    pub(crate) fn entry_count(&self) -> u32 {
        self.entries.count
    }

    pub(crate) fn recorded_field(&mut self) {
        self.entries.has_new_field = true;
    }

    /// Links `work` to the parent, if the span ran away from it. Only the first call after an entry does anything.
    pub(crate) fn link_to_parent(&mut self, work: Begun, habit: Habit) {
        if let Some(parent) = self.parent.filter(|_| std::mem::take(&mut self.has_moved)) {
            habit.saw_link();
            work.consume(parent.slice.produce(Some(self.made)));
        }
    }

    /// Tells the site's habit what a span without a lifetime has turned out to be.
    pub(crate) fn closed(&mut self, habit: Habit) {
        match self.entries.ending(Instant::now()) {
            Ending::Future => habit.saw_future(),
            Ending::Resumed => habit.saw_resumed_span(),
            Ending::EnteredOnce if self.has_moved => self.link_to_parent(self.early_slices[0], habit),
            Ending::EnteredOnce => habit.saw_plain_span(),
            Ending::Unknown => {}
        }
    }
}

impl Entries {
    fn add(&mut self, now: Instant) {
        self.was_entered_at_once |= self.count == 0 && now - self.made <= AT_ONCE;
        self.count = self.count.saturating_add(1);
        (self.last, self.has_new_field) = (now, false);
    }

    fn ending(&self, closed: Instant) -> Ending {
        // A loop's last pass is as long as its others, and the entry that drops a future is far shorter than a poll.
        let is_last_entry_empty = || closed - self.last <= AT_ONCE.min((self.last - self.made) / self.count / 10);
        match self.count {
            0 => Ending::Unknown,
            1 => Ending::EnteredOnce,
            _ if !self.has_new_field && is_last_entry_empty() => Ending::Future,
            _ if self.was_entered_at_once => Ending::Resumed,
            _ => Ending::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_is_known_by_when_it_was_entered_and_closed() {
        for (what, entries, closed, expected) in [
            ("a future that waits", &[1, 900_000, 900_010][..], 900_011, Ending::Future),
            ("a future that only computes", &[1, 5000], 5001, Ending::Future),
            ("a spawned future", &[3000, 9000, 9100], 9102, Ending::Future),
            ("a future whose span is held elsewhere", &[1, 5000], 8000, Ending::Resumed),
            ("a plain scope", &[1], 5000, Ending::EnteredOnce),
            ("a layer of a model that is unloaded", &[9000, 20_000, 31_000], 40_000, Ending::Unknown),
            ("a span around a tight loop", &[200, 210, 220, 230], 240, Ending::Unknown),
            ("a span that was never entered", &[], 1, Ending::Unknown),
        ] {
            let made = Instant::now();
            let mut seen = Entries { made, count: 0, was_entered_at_once: false, last: made, has_new_field: false };
            entries.iter().for_each(|&micros| seen.add(made + Duration::from_micros(micros)));
            assert_eq!(seen.ending(made + Duration::from_micros(closed)), expected, "{what}");
        }
    }
}
