use std::sync::atomic::Ordering::Relaxed;

use crate::record::{Head, Kind, record_words};
use crate::recorder::chunk::{Chunk, Position};
use crate::sync::AtomicU64;

/// What a ring needs to know to overwrite a chunk. The chunk's own thread works
/// it out, while the chunk is in its cache and without the lock.
#[derive(Debug, Default)]
pub(crate) struct Contents {
    pub(super) events: u64,
    /// When the last event began that also ended in time, or 0.
    pub(super) last_whole_begin: u64,
    /// Where the records start that outlive the chunk.
    pub(super) open: Vec<usize>,
    /// Where the amendments start whose spans may.
    pub(super) outward_amendments: Vec<usize>,
}

impl Contents {
    pub(crate) fn of(chunk: &Chunk) -> Self {
        let (words, mut contents) = (&chunk.words[..chunk.len.load(Relaxed)], Self::default());
        let (mut at, mut events, mut last_whole) = (0, 0, None);
        loop {
            let pairs = words[at..].as_chunks::<2>().0;
            let is_plain_and_whole =
                |[head, end]: &&[AtomicU64; 2]| Head(head.load(Relaxed)).is_plain_span() && end.load(Relaxed) != 0;
            let plain = pairs.iter().take_while(is_plain_and_whole).count();
            last_whole = pairs[..plain].last().map(|[head, _]| Head(head.load(Relaxed))).or(last_whole);
            (at, events) = (at + 2 * plain, events + plain as u64);

            let Some([head, second]) = pairs.get(plain) else { break };
            let (head, second) = (Head(head.load(Relaxed)), second.load(Relaxed));
            if head.kind() == Kind::Amendment {
                let target = chunk.index_of(Position(second));
                if target.is_none_or(|index| contents.open.binary_search(&(index - 1)).is_ok()) {
                    contents.outward_amendments.push(at);
                }
            } else if second == 0 {
                contents.open.push(at);
            } else {
                (events, last_whole) = (events + 1, Some(head));
            }
            at += record_words(&words[at..]);
        }
        contents.events = events + contents.open.len() as u64;
        contents.last_whole_begin = last_whole.map_or(0, |head| chunk.base + head.offset());
        contents
    }
}
