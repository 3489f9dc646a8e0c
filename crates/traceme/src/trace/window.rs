//! The part of a ring's life that a snapshot shows. A stopped recording's is all of it.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use crate::record::Kind;
use crate::recorder::chunk::{Position, Written};

#[derive(Debug)]
pub(super) struct Window {
    /// Events that ended before this stamp are too old to show.
    pub(super) not_before: u64,
    /// From the recording's start to the moment that times count from.
    pub(super) shift_nanos: u64,
    /// By thread: when the last of its events that is gone began.
    pub(super) horizons: BTreeMap<u64, u64>,
    pub(super) overwritten: u64,
    pub(super) culprit: Position,
}

impl Window {
    pub(super) const WHOLE: Self =
        Self { not_before: 0, shift_nanos: 0, horizons: BTreeMap::new(), overwritten: 0, culprit: Position::NONE };

    /// Moves the horizons past what is too old, and returns when the first event to show began.
    pub(super) fn survey(&mut self, chunks: &[Written]) -> Option<u64> {
        let mut first = None;
        for written in chunks {
            for (at, head) in written.records().filter(|(_, head)| head.kind() != Kind::Amendment) {
                let (begin, end) = (written.chunk.base + head.offset(), written.words()[at + 1].load(Relaxed));
                if self.is_too_old(end) {
                    let horizon = self.horizons.entry(written.chunk.thread.number()).or_default();
                    *horizon = begin.max(*horizon);
                    continue;
                }
                first = Some(begin.min(first.unwrap_or(begin)));
                if begin >= self.not_before {
                    break;
                }
            }
        }
        first
    }

    /// `end` is 0 for a span that is open.
    #[inline]
    pub(super) fn is_too_old(&self, end: u64) -> bool {
        end != 0 && end < self.not_before
    }
}
