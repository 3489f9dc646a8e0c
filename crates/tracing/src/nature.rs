//! Tells a future's span from the others, by who enters it and from where.
//!
//! ```text
//! a future        made [poll]      [poll]   [poll][] closed     the last entry drops it, from another depth
//! a response      made []  [poll]      [poll]   [body] closed   its handle moves into a future, as tower-http's does
//! a plain scope   made [..........................] closed      one entry
//! a model's layer made      [pass]   [pass]   [pass]   ...      inside spans that it was not made in
//! ```
//!
//! All that is certain only at the end, and a request that hangs has none. So a span is *presumed* to be a future's as
//! soon as it is entered as a task's is: through a handle on the heap, outside any span or inside its parent. One on the
//! stack, as in `block_on`, is presumed so once it has been left, if a trigger has its name.

use tracing_core::Level;

use crate::entry::{Entry, Handle, ThreadMark};
use crate::key::SpanKey;

/// What is known of one span.
pub(crate) struct Nature {
    level: Level,
    parent: Option<SpanKey>,
    made_on: ThreadMark,
    first: Option<Entry>,
    pub(crate) entries: u32,
    /// Whether each entry has been outside any span, or inside the parent.
    is_in_place: bool,
    /// The handle of the future itself. Its clones are those of other tasks and jobs.
    principal: Principal,
    has_clones: bool,
    /// Whether a clone has been made from inside the span, as `Span::current` makes one.
    has_lent: bool,
    /// Whether its handles are cloned and dropped unheard, as they are for a layer.
    is_deaf: bool,
    /// The latest entry, if that was the principal's.
    latest: Option<Latest>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Principal {
    Unknown,
    At {
        handle: Handle,
        has_moved: bool,
    },
    /// It was dropped just after it had been cloned, as a response hands its span to its body.
    HandedOn(ThreadMark),
}

#[derive(Clone, Copy)]
struct Latest {
    entry: Entry,
    /// Whether it follows an entry from another depth of the same stack, and has recorded nothing.
    may_be_drop: bool,
    has_cloned: bool,
}

/// What the way that a span closed says of it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Future,
    /// It was entered as it was made and again later. So is a future's whose drop did not show, and now and then a reused span.
    Resumed,
    EnteredOnce,
    Unknown,
}

impl Nature {
    pub(crate) fn new(level: Level, parent: Option<SpanKey>, made_on: ThreadMark) -> Self {
        Self {
            level,
            parent,
            made_on,
            first: None,
            entries: 0,
            is_in_place: true,
            principal: Principal::Unknown,
            has_clones: false,
            has_lent: false,
            is_deaf: false,
            latest: None,
        }
    }

    pub(crate) fn entered(&mut self, entry: Entry) {
        self.entries = self.entries.saturating_add(1);
        self.first.get_or_insert(entry);
        self.is_in_place &= entry.around.is_none() || entry.around == self.parent;
        let moved = Principal::At { handle: entry.handle, has_moved: true };
        // Unless clones are heard of, another handle is taken for one. A handle on the stack is likelier to have moved.
        let may_be_clone = self.has_clones || self.is_deaf && self.first.is_some_and(|first| !first.is_on_stack());
        self.principal = match self.principal {
            Principal::Unknown => Principal::At { handle: entry.handle, has_moved: false },
            Principal::At { handle, .. } if handle != entry.handle && !may_be_clone => moved,
            Principal::HandedOn(thread) if thread == entry.thread => moved,
            known => known,
        };
        let is_principals = matches!(self.principal, Principal::At { handle, .. } if handle == entry.handle);
        let may_be_drop = self.latest.is_some_and(|Latest { entry: last, .. }| {
            (last.handle, last.thread) == (entry.handle, entry.thread) && last.frame != entry.frame
        });
        // Another task's entry on another thread may come between a future's last poll and its drop.
        if is_principals || self.latest.is_some_and(|latest| latest.entry.thread == entry.thread) {
            self.latest = is_principals.then_some(Latest { entry, may_be_drop, has_cloned: false });
        }
    }

    /// Whether this entry, which is the latest, is reason to presume a future.
    pub(crate) fn suggests_task(&self, entry: &Entry) -> bool {
        // Layers are made in a row and entered later on the same thread, and so are the futures of a `join_all`.
        let was_started = self.first.is_some_and(|first| first.follows_making || first.thread != self.made_on);
        let least_level = if was_started { Level::DEBUG } else { Level::INFO };
        self.is_in_place && self.level <= least_level && !entry.is_on_stack()
    }

    /// Whether it was entered as a future is that its maker awaits at once.
    pub(crate) fn suggests_local_future(&self) -> bool {
        self.is_in_place && self.level <= Level::DEBUG && self.first.is_some_and(|first| first.follows_making)
    }

    pub(crate) fn is_in_place(&self) -> bool {
        self.is_in_place
    }

    /// Whether this entry, on the thread where a future of the span has ended, is that of the caller's next future.
    pub(crate) fn is_next_future(&self, entry: &Entry) -> bool {
        if self.is_deaf { self.first.is_some_and(|first| first.handle == entry.handle) } else { !self.has_lent }
    }

    #[cfg(feature = "layer")]
    pub(crate) fn hear_nothing_of_handles(&mut self) {
        self.is_deaf = true;
    }

    /// Whether the entry that `thread` has just left was the one in which a future is dropped.
    #[cfg(feature = "layer")]
    pub(crate) fn has_left_drop(&self, thread: ThreadMark) -> bool {
        matches!(self.principal, Principal::At { has_moved: false, .. })
            && self.latest.is_some_and(|latest| latest.may_be_drop && latest.entry.thread == thread)
    }

    pub(crate) fn recorded_field(&mut self, thread: ThreadMark) {
        if let Some(latest) = self.latest_on(thread) {
            latest.may_be_drop = false;
        }
    }

    pub(crate) fn cloned(&mut self, thread: ThreadMark, is_inside: bool) {
        (self.has_clones, self.has_lent) = (true, self.has_lent || is_inside);
        if let Some(latest) = self.latest_on(thread) {
            latest.has_cloned |= is_inside;
        }
    }

    /// Notes that a thread outside the span has dropped a handle, and that others are left. Returns whether the future
    /// has ended with that.
    pub(crate) fn is_ended_by_release(&mut self, thread: ThreadMark) -> bool {
        let latest = self.latest.take_if(|latest| latest.entry.thread == thread);
        match (self.principal, latest) {
            (Principal::HandedOn(heirs), _) => heirs == thread,
            (Principal::At { has_moved: true, .. }, Some(Latest { has_cloned: true, .. })) => {
                self.principal = Principal::HandedOn(thread);
                false
            }
            (Principal::At { has_moved, .. }, Some(latest)) => {
                latest.may_be_drop || has_moved && !latest.entry.is_on_stack()
            }
            _ => false,
        }
    }

    /// `thread` has dropped the last handle, and the last entry of a future has no span inside it,
    /// unless it was cancelled. So that is not asked of a span that is presumed to be one.
    pub(crate) fn ending(&self, thread: ThreadMark, is_empty_or_presumed: bool) -> Ending {
        let is_dropped = is_empty_or_presumed
            && self.latest.is_some_and(|latest| latest.may_be_drop && latest.entry.thread == thread);
        let follows_making = self.first.is_some_and(|first| first.follows_making);
        let is_response = follows_making && !matches!(self.principal, Principal::At { has_moved: false, .. });
        match self.entries {
            0 => Ending::Unknown,
            1 => Ending::EnteredOnce,
            _ if is_dropped && (self.is_in_place || follows_making) || is_response && self.is_in_place => {
                Ending::Future
            }
            _ if follows_making && self.level <= Level::DEBUG => Ending::Resumed,
            _ => Ending::Unknown,
        }
    }

    fn latest_on(&mut self, thread: ThreadMark) -> Option<&mut Latest> {
        self.latest.as_mut().filter(|latest| latest.entry.thread == thread)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const THREAD: ThreadMark = ThreadMark(9000);
    const ON_HEAP: usize = 10;
    const ON_STACK: usize = 8500;

    /// Each entry is a handle's address and a frame.
    fn entered(
        level: Level,
        follows_making: bool,
        around: Option<SpanKey>,
        entries: &[(usize, usize)],
    ) -> (Nature, bool) {
        let (mut nature, mut is_presumed) = (Nature::new(level, None, THREAD), false);
        for &(handle, frame) in entries {
            let entry = Entry { handle: Handle(handle), thread: THREAD, frame, follows_making, around };
            nature.entered(entry);
            is_presumed |= nature.suggests_task(&entry);
        }
        (nature, is_presumed)
    }

    #[test]
    fn a_span_is_known_by_who_enters_it_and_from_where() {
        let (task, local) = ([(ON_HEAP, 8000), (ON_HEAP, 8000), (ON_HEAP, 7900)], [(ON_STACK, 8000); 3]);
        for (what, (nature, is_presumed), expected) in [
            ("a task", entered(Level::INFO, false, None, &task), (true, Ending::Future)),
            ("a task that hangs", entered(Level::DEBUG, true, None, &task[..1]), (true, Ending::EnteredOnce)),
            ("in block_on", entered(Level::INFO, true, None, &[local[0], (ON_STACK, 7900)]), (false, Ending::Future)),
            ("a response", entered(Level::DEBUG, true, None, &[local[0], task[0]]), (true, Ending::Future)),
            ("a plain scope", entered(Level::INFO, true, None, &local[..1]), (false, Ending::EnteredOnce)),
            ("around a loop", entered(Level::INFO, true, None, &local), (false, Ending::Resumed)),
            ("a model", entered(Level::TRACE, false, None, &task[..2]), (false, Ending::Unknown)),
            ("a shared layer", entered(Level::INFO, false, Some(SpanKey(1)), &task), (false, Ending::Unknown)),
        ] {
            assert_eq!((is_presumed, nature.ending(THREAD, true)), expected, "{what}");
        }
    }
}
