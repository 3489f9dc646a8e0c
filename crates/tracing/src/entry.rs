//! How a span is entered, as far as addresses tell. Unlike times, they are the same on a busy machine.

use std::cell::Cell;
use std::ptr;

use tracing_core::span::Id;

use crate::key::SpanKey;

thread_local! {
    static LAST: Cell<Last> = const { Cell::new(Last::Nothing) };
}

/// What a thread last did with a followed span.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Last {
    Nothing,
    Made(SpanKey),
    Entered(SpanKey),
}

/// Where the `Span` is that the program enters. A future's stays in one place from its first poll until it is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Handle(pub(crate) usize);

impl Handle {
    #[inline(always)]
    pub(crate) fn of(id: &Id) -> Self {
        Self(ptr::from_ref(id).addr())
    }
}

/// Stands for a thread. It is the address of that thread's own storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ThreadMark(pub(crate) usize);

impl ThreadMark {
    pub(crate) fn own() -> Self {
        Self(LAST.with(|cell| ptr::from_ref(cell).addr()))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub(crate) handle: Handle,
    pub(crate) thread: ThreadMark,
    /// How deep the thread's stack is. A loop enters from one depth, and a future is polled from one and dropped from another.
    pub(crate) frame: usize,
    /// Whether making the span was the last thing that this thread did with a followed one.
    pub(crate) follows_making: bool,
    /// The span that it is entered in.
    pub(crate) around: Option<SpanKey>,
}

pub(crate) fn note_making(key: SpanKey) {
    LAST.set(Last::Made(key));
}

/// Whether this thread has neither made nor entered a followed span since it entered this one.
pub(crate) fn was_entered_last(key: SpanKey) -> bool {
    LAST.get() == Last::Entered(key)
}

impl Entry {
    /// Call this before the span is on its thread's stack.
    pub(crate) fn now(key: SpanKey, handle: Handle) -> Self {
        let frame = ptr::from_ref(&handle).addr();
        let follows_making = LAST.replace(Last::Entered(key)) == Last::Made(key);
        Self { handle, thread: ThreadMark::own(), frame, follows_making, around: crate::entered::innermost() }
    }

    /// Whether the handle is a local variable of a caller. A thread's own storage is at the top of its stack, and the
    /// main thread's stack is above all else.
    pub(crate) fn is_on_stack(&self) -> bool {
        let top = if self.thread.0 > self.frame { self.thread.0 } else { usize::MAX };
        (self.frame..top).contains(&self.handle.0)
    }
}
