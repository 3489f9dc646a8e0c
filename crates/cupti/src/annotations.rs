//! Gives the annotation at a launch a number, so that its text is made once and not at every launch.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hasher};
use std::num::NonZeroU32;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use tracewright_annotation_stack::{self as annotations, Annotations};
use tracewright_process::internal::{Lock, LockRank};
use tracewright_record::internal::frames;

/// Launches share an [`AnnotationId`] until the driver has had so many more calls. Its text is kept for as many calls
/// again, so that the last of those launches still finds it.
pub(crate) const LIFE_IN_CALLS: u32 = 1 << 18;
const MAX_KNOWN_TO_A_THREAD: usize = 4096;

static TEXTS: Lock<Texts> = Lock::new(LockRank::Source, Texts { first: 1, in_order: VecDeque::new() });

/// Names the text of an annotation.
pub(crate) type AnnotationId = NonZeroU32;

struct Texts {
    first: u32,
    /// Each with the correlation id of the launch that it was made for.
    in_order: VecDeque<(u32, String)>,
}

/// `None` if it has been forgotten.
pub(crate) fn text_of(id: AnnotationId) -> Option<String> {
    let texts = TEXTS.lock()?;
    Some(texts.in_order.get(id.get().wrapping_sub(texts.first) as usize)?.1.clone())
}

fn add_text(stack: &Annotations, correlation: u32) -> Option<AnnotationId> {
    let (text, mut texts) = (frames::join(stack.names()), TEXTS.lock()?);
    // Another thread's launch may be a little ahead of this one.
    let is_spent = |&(made, _): &(u32, String)| correlation.wrapping_sub(made) as i32 > 2 * LIFE_IN_CALLS as i32;
    while texts.in_order.front().is_some_and(is_spent) {
        texts.in_order.pop_front();
        texts.first = texts.first.wrapping_add(1);
    }
    texts.in_order.push_back((correlation, text));
    AnnotationId::new(texts.first.wrapping_add(texts.in_order.len() as u32 - 1))
}

/// The stacks that one thread has had lately.
#[derive(Default)]
pub(crate) struct KnownStacks(HashTable<KnownStack>);

struct KnownStack {
    hash: u64,
    stack: Annotations,
    id: AnnotationId,
    /// The correlation id of the launch that its text was made for.
    made: u32,
}

impl KnownStacks {
    /// The number of the calling thread's annotation. `None` if that is empty.
    #[inline]
    pub(crate) fn current(&mut self, correlation: u32) -> Option<AnnotationId> {
        annotations::read(|stack| if stack.is_empty() { None } else { self.id_of(stack, correlation) })?
    }

    fn id_of(&mut self, stack: &Annotations, correlation: u32) -> Option<AnnotationId> {
        let mut hasher = FixedState::default().build_hasher();
        stack.names().for_each(|name| hasher.write(name.as_bytes()));
        let hash = hasher.finish();
        match self.0.find_entry(hash, |known| known.stack.has_same_names(stack)) {
            Ok(entry) if correlation.wrapping_sub(entry.get().made) < LIFE_IN_CALLS => return Some(entry.get().id),
            Ok(spent) => drop(spent.remove()),
            Err(_) => {}
        }
        if self.0.len() == MAX_KNOWN_TO_A_THREAD {
            self.0.clear();
        }
        let id = add_text(stack, correlation)?;
        self.0
            .insert_unique(hash, KnownStack { hash, stack: stack.clone(), id, made: correlation }, |known| known.hash);
        Some(id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stack_keeps_its_number_and_its_text_for_as_long_as_a_launch_can_need_them() {
        let mut known = KnownStacks::default();
        let mut launch = |names: &[&str], correlation| {
            let marks: Vec<_> = names.iter().map(|name| annotations::push(name)).collect();
            let id = known.current(correlation);
            marks.into_iter().rev().for_each(annotations::pop);
            id
        };
        assert_eq!(launch(&[], 1), None);
        let first = launch(&["ab", "c"], 2).unwrap();
        assert_eq!(text_of(launch(&["a", "bc"], 3).unwrap()).unwrap(), "a::bc");
        assert_eq!(launch(&["ab", "c"], 1 + LIFE_IN_CALLS), Some(first));

        let second = launch(&["ab", "c"], 1 + 2 * LIFE_IN_CALLS).unwrap();
        assert_eq!([first, second].map(|id| text_of(id).unwrap()), ["ab::c"; 2]);
        launch(&["later"], 3 + 2 * LIFE_IN_CALLS);
        assert_eq!([first, second].map(|id| text_of(id).is_some()), [false, true]);
    }
}
