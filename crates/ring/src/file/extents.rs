//! The free room in a ring file.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Ranges of words, no two of which touch.
#[derive(Debug, Default)]
pub(super) struct Extents {
    end_by_start: BTreeMap<usize, usize>,
    /// Each extent's length and start.
    by_len: BTreeSet<(usize, usize)>,
    total: usize,
}

impl Extents {
    /// Takes `most` words from the shortest extent that has them. If none has, it takes the longest extent whole,
    /// provided that has `least`. Either way, `spare` words must remain free.
    pub(super) fn take(&mut self, least: usize, most: usize, spare: usize) -> Option<Range<usize>> {
        let &(len, start) = self.by_len.range((most, 0)..).next().or(self.by_len.last())?;
        let taken = len.min(most);
        if taken < least || taken + spare > self.total {
            return None;
        }
        self.remove(start..start + len);
        self.insert(start + taken..start + len);
        Some(start..start + taken)
    }

    /// Frees `words`, and returns the extent that they are now a part of.
    pub(super) fn add(&mut self, mut words: Range<usize>) -> Range<usize> {
        if let Some((&start, &end)) = self.end_by_start.range(..words.start).next_back()
            && end == words.start
        {
            self.remove(start..end);
            words.start = start;
        }
        if let Some(&end) = self.end_by_start.get(&words.end) {
            self.remove(words.end..end);
            words.end = end;
        }
        self.insert(words.clone());
        words
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        self.end_by_start.iter().map(|(&start, &end)| start..end)
    }

    fn insert(&mut self, words: Range<usize>) {
        if !words.is_empty() {
            self.end_by_start.insert(words.start, words.end);
            self.by_len.insert((words.len(), words.start));
            self.total += words.len();
        }
    }

    fn remove(&mut self, words: Range<usize>) {
        self.end_by_start.remove(&words.start);
        self.by_len.remove(&(words.len(), words.start));
        self.total -= words.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_extent_is_taken_and_neighbours_join() {
        let mut free = Extents::default();
        for words in [0..100, 200..230, 300..310] {
            free.add(words);
        }
        assert_eq!(free.take(20, 20, 0), Some(200..220));
        assert_eq!([free.take(150, 500, 0), free.take(50, 500, 21)], [None, None]);
        assert_eq!(free.take(50, 500, 20), Some(0..100));
        assert_eq!([free.add(230..300), free.add(200..220)], [220..310, 200..310]);
        assert_eq!((free.iter().count(), free.total), (1, 110));
    }
}
