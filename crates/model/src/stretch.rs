//! Arithmetic on stretches of time. A stretch that ends before it starts is empty.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::iter;
use std::ops::Range;

/// How long a stretch of nanoseconds is.
#[inline]
pub fn nanos(stretch: &Range<i64>) -> i64 {
    stretch.end.saturating_sub(stretch.start).max(0)
}

/// [`nanos`] as a float, for rates.
#[inline]
pub fn length(stretch: &Range<i64>) -> f64 {
    nanos(stretch) as f64
}

/// How many picoseconds a stretch of nanoseconds has.
#[inline]
pub fn picos(stretch: &Range<i64>) -> u128 {
    1000 * u128::from(stretch.end.max(stretch.start).abs_diff(stretch.start))
}

/// The part that two stretches have in common.
#[inline]
pub fn shared(a: &Range<i64>, b: &Range<i64>) -> Range<i64> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// The [`length`] of what two stretches have in common.
pub fn overlap(a: &Range<i64>, b: &Range<i64>) -> f64 {
    length(&shared(a, b))
}

/// Merges lists that are in order of start, longer first. Each stretch has a value of the caller's.
pub(crate) fn merged<T, L: Iterator<Item = (Range<i64>, T)>>(
    lists: impl Iterator<Item = L>,
) -> impl Iterator<Item = (Range<i64>, T)> {
    let key = |stretch: &Range<i64>, list: usize| Reverse((stretch.start, Reverse(stretch.end), list));
    let mut lists: Vec<_> = lists.map(Iterator::peekable).collect();
    let heads = lists.iter_mut().enumerate().filter_map(|(list, items)| Some(key(&items.peek()?.0, list)));
    let mut heads: BinaryHeap<_> = heads.collect();
    iter::from_fn(move || {
        let mut head = heads.peek_mut()?;
        let Reverse((.., list)) = *head;
        let item = lists[list].next();
        match lists[list].peek() {
            Some((next, _)) => *head = key(next, list),
            None => _ = PeekMut::pop(head),
        }
        item
    })
}

/// How far some stretches reach, so that time in two of them at once counts once.
#[derive(Clone, Copy)]
pub struct Coverage {
    reach: i64,
}

impl Default for Coverage {
    fn default() -> Self {
        Self { reach: i64::MIN }
    }
}

/// Counts nothing before this moment.
impl From<i64> for Coverage {
    #[inline(always)]
    fn from(reach: i64) -> Self {
        Self { reach }
    }
}

impl Coverage {
    /// Takes the next stretch in order of start, and gives the part of it that no earlier one has.
    #[inline(always)]
    pub fn add(&mut self, stretch: &Range<i64>) -> Range<i64> {
        let from = self.reach.max(stretch.start);
        self.reach = from.max(stretch.end);
        from..self.reach
    }
}

/// Stretches that can be searched, each with a value of the caller's.
pub struct Intervals<T> {
    /// In order of start, each with the latest end so far.
    by_start: Vec<(Range<i64>, T, i64)>,
}

impl<T: Copy> FromIterator<(Range<i64>, T)> for Intervals<T> {
    fn from_iter<I: IntoIterator<Item = (Range<i64>, T)>>(intervals: I) -> Self {
        let mut by_start: Vec<_> = intervals.into_iter().map(|(stretch, value)| (stretch, value, 0)).collect();
        by_start.sort_by_key(|(stretch, ..)| stretch.start);
        let mut latest_end = i64::MIN;
        for (stretch, _, reach) in &mut by_start {
            latest_end = latest_end.max(stretch.end);
            *reach = latest_end;
        }
        Self { by_start }
    }
}

impl<T: Copy> Intervals<T> {
    /// The stretches that overlap this one or meet it at an end, latest first.
    pub fn touching(&self, stretch: &Range<i64>) -> impl Iterator<Item = (&Range<i64>, T)> + use<'_, T> {
        self.reaching(stretch.end, stretch.start)
    }

    /// The stretches that have all of this one in them, latest first.
    pub fn around(&self, stretch: &Range<i64>) -> impl Iterator<Item = (&Range<i64>, T)> + use<'_, T> {
        self.reaching(stretch.start, stretch.end)
    }

    fn reaching(&self, started_by: i64, until: i64) -> impl Iterator<Item = (&Range<i64>, T)> {
        let started = &self.by_start[..self.by_start.partition_point(|(stretch, ..)| stretch.start <= started_by)];
        let candidates = started.iter().rev().take_while(move |&&(.., reach)| reach >= until);
        candidates.filter(move |(stretch, ..)| stretch.end >= until).map(|(stretch, value, _)| (stretch, *value))
    }
}
