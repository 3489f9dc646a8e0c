//! The calling thread's stack.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::annotations::{Annotations, Frame};
use crate::generation;

const MAX_FRAMES: usize = 1024;
const MAX_TEXT_BYTES: usize = 1 << 20;

/// Threads take range ids in blocks, so that a push touches nothing shared.
const ID_BLOCK: u64 = 1 << 20;
static NEXT_ID_BLOCK: AtomicU64 = AtomicU64::new(ID_BLOCK);

thread_local! {
    static STACK: RefCell<Stack> = const { RefCell::new(Stack::new()) };
}

/// Names one pushed frame, for [`pop`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use = "the frame stays on the stack until its mark is popped"]
pub struct Mark {
    depth: usize,
    range_id: u64,
}

impl Mark {
    /// Matches no frame, since range ids are never zero.
    const NONE: Self = Self { depth: 0, range_id: 0 };
}

/// Puts `name` on top of this thread's stack, enabled or not.
///
/// [`ScopedAnnotation`](crate::ScopedAnnotation) is usually the better choice:
/// it pops for you and costs one load when nobody is reading.
#[inline]
pub fn push(name: &str) -> Mark {
    with_stack(|stack| stack.push(name)).unwrap_or(Mark::NONE)
}

/// Goes back to the stack as it was before the [`push`] that gave `mark`.
///
/// Frames above it go too, which repairs a forgotten guard. A mark whose frame
/// has already gone, or that comes from another thread, does nothing.
#[inline]
pub fn pop(mark: Mark) {
    with_stack(|stack| stack.pop(mark));
}

/// A copy of this thread's stack.
pub fn get() -> Annotations {
    read(Annotations::clone).unwrap_or_default()
}

/// Shows this thread's stack to `reader`, without the copy that [`get`] makes. Meanwhile, the thread's pushes and pops
/// do nothing. `None` while the thread exits, or inside another `read`.
#[inline]
pub fn read<R>(reader: impl FnOnce(&Annotations) -> R) -> Option<R> {
    with_stack(|stack| {
        stack.enter_generation(generation::current());
        reader(&stack.content)
    })
}

/// `None` once the thread's storage is gone, or when an instrumented allocator
/// calls back in.
#[inline]
fn with_stack<R>(action: impl FnOnce(&mut Stack) -> R) -> Option<R> {
    STACK.try_with(|stack| Some(action(&mut *stack.try_borrow_mut().ok()?))).ok()?
}

struct Stack {
    content: Annotations,
    generation: u64,
    /// A multiple of `ID_BLOCK` when the thread needs a new block.
    next_id: u64,
}

impl Stack {
    const fn new() -> Self {
        let content = Annotations { text: String::new(), frames: Vec::new() };
        Self { content, generation: 0, next_id: 0 }
    }

    #[inline]
    fn push(&mut self, name: &str) -> Mark {
        self.enter_generation(generation::current());
        let Annotations { text, frames } = &mut self.content;
        let (depth, start) = (frames.len(), text.len());
        if depth >= MAX_FRAMES || start + name.len() > MAX_TEXT_BYTES {
            return Mark::NONE;
        }
        if self.next_id.is_multiple_of(ID_BLOCK) {
            self.next_id = NEXT_ID_BLOCK.fetch_add(ID_BLOCK, Relaxed);
        }
        let range_id = self.next_id;
        self.next_id += 1;
        frames.push(Frame { start, range_id });
        text.push_str(name);
        Mark { depth, range_id }
    }

    #[inline]
    fn pop(&mut self, mark: Mark) {
        let Annotations { text, frames } = &mut self.content;
        if let Some(frame) = frames.get(mark.depth)
            && frame.range_id == mark.range_id
        {
            text.truncate(frame.start);
            frames.truncate(mark.depth);
        }
    }

    #[inline]
    fn enter_generation(&mut self, generation: u64) {
        if self.generation != generation {
            self.generation = generation;
            self.content.text.clear();
            self.content.frames.clear();
        }
    }
}
