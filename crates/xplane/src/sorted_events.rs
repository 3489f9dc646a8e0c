//! The events of some lines, numbered in order of start.

use std::cmp::Reverse;

use crate::catalog::Tables;
use crate::event::Head;
use crate::{Event, Line};

/// Events in order of start, longer first, and otherwise in the file's order. They stay in the file's bytes.
pub struct SortedEvents<'a> {
    tables: &'a Tables,
    pieces: Vec<&'a [u8]>,
    /// For each event, where its field starts in its piece.
    offsets: Vec<u32>,
    /// For each event, the index of its piece. It is empty if there is only one piece.
    piece_indices: Vec<u32>,
}

impl<'a> SortedEvents<'a> {
    /// Merges a line with its siblings, which are of the same plane.
    pub fn of(first: Line<'a>, siblings: &[Line<'a>]) -> Self {
        let lines = || [first].into_iter().chain(siblings.iter().copied());
        let pieces: Vec<&[u8]> = lines().flat_map(|line| &line.encoded.pieces).map(|piece| &**piece).collect();
        let (mut offsets, mut piece_indices) = (Vec::new(), Vec::new());
        for (line, (piece, index)) in
            lines().flat_map(|line| line.encoded.pieces.iter().map(move |_| line)).zip(pieces.iter().zip(0..))
        {
            if pieces.len() == 1 {
                offsets = line.encoded.offsets_in(piece);
            } else {
                offsets.extend(line.encoded.offsets_in(piece));
                piece_indices.resize(offsets.len(), index);
            }
        }
        let mut events = Self { tables: first.tables, pieces, offsets, piece_indices };
        if !siblings.is_empty() || !first.encoded.is_sorted {
            events.sort();
        }
        events
    }

    /// The sort is stable and quick on sorted stretches, which each line is as a rule.
    fn sort(&mut self) {
        let place = |index: usize| (self.piece_indices.get(index).copied().unwrap_or(0), self.offsets[index]);
        let head = |(piece, offset): (u32, u32)| Head::at(self.field_at(piece, offset)).0;
        let mut keys: Vec<_> = (0..self.len()).map(place).map(|place| (head(place).offset_ps, place)).collect();
        keys.sort_by_key(|&(start, _)| start);
        // Durations are read again for the few ties, which keeps the keys small.
        for ties in keys.chunk_by_mut(|a, b| a.0 == b.0).filter(|ties| ties.len() > 1) {
            ties.sort_by_cached_key(|&(_, place)| Reverse(head(place).duration_ps));
        }
        for (index, (_, (piece, offset))) in keys.into_iter().enumerate() {
            self.offsets[index] = offset;
            if let Some(piece_index) = self.piece_indices.get_mut(index) {
                *piece_index = piece;
            }
        }
    }

    /// How many there are.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.offsets.len()
    }

    /// The event that has so many before it.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Event<'a> {
        let piece = self.piece_indices.get(index).copied().unwrap_or(0);
        Event::at(self.tables, self.field_at(piece, self.offsets[index]))
    }

    #[inline(always)]
    fn field_at(&self, piece: u32, offset: u32) -> &'a [u8] {
        &self.pieces[piece as usize][offset as usize..]
    }
}

impl std::fmt::Debug for SortedEvents<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SortedEvents").field("len", &self.len()).finish_non_exhaustive()
    }
}
