//! Decides in which order records are decoded, so that no consumer has to sort millions of events.
//!
//! Within a *stream*, records are already in order of start. A thread usually has one stream. It has more
//! when recordings with different levels overlap or it launches device work, and they are merged here.
//!
//! Threads are decoded one after another, except for the events that leave their thread: an activity is shown
//! where it ends, and device work on its device. A thread therefore waits at such an event until no other
//! thread has an earlier one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::Sink;
use super::chunks::Chunks;
use super::emit::{Emitter, OpenedRecord, ThreadState};
use crate::layout::{Head, Kind, NO_SITE, Record};

/// A record's begin and end, which sorts parents before their children.
type Key = (u64, Reverse<u64>);

const LAST_KEY: Key = (u64::MAX, Reverse(0));

/// An end of 0 means that the span is open, and wraps round to the latest.
#[inline]
fn key(begin: u64, end: u64) -> Key {
    (begin, Reverse(end.wrapping_sub(1)))
}

struct Thread<'a> {
    state: ThreadState,
    streams: Vec<Stream<'a>>,
}

/// How far one stream has been decoded.
struct Stream<'a> {
    /// The chunks that are left, as indices. The first is being decoded.
    chunks: &'a [u32],
    /// The index of the next record in that chunk, or 0 before the chunk is entered.
    at: usize,
    next_amendment: usize,
}

pub(super) fn emit_all(chunks: &mut Chunks<'_>, emitter: &mut Emitter, sink: &mut dyn Sink) {
    let owners: Vec<_> = chunks.all.iter().map(|chunk| (chunk.thread, chunk.stream)).collect();
    let owner = |index: &u32| owners[*index as usize];
    let mut indices: Vec<_> = (0..owners.len() as u32).collect();
    indices.sort_by_key(owner);

    let mut waiting = Vec::new();
    let mut by_next_event = BinaryHeap::new();
    for of_thread in indices.chunk_by(|a, b| owner(a).0 == owner(b).0) {
        let streams = of_thread.chunk_by(|a, b| owner(a) == owner(b));
        let mut thread = Thread {
            state: emitter.begin_thread(owner(&of_thread[0]).0),
            streams: streams.map(|chunks| Stream { chunks, at: 0, next_amendment: 0 }).collect(),
        };
        if let Some(begin) = thread.advance(None, chunks, emitter, sink) {
            thread.streams.shrink_to_fit();
            by_next_event.push(Reverse((begin, waiting.len())));
            waiting.push(thread);
        }
    }
    while let Some(Reverse((_, index))) = by_next_event.pop() {
        let others_begin = by_next_event.peek().map_or(u64::MAX, |&Reverse((begin, _))| begin);
        if let Some(begin) = waiting[index].advance(Some(others_begin), chunks, emitter, sink) {
            by_next_event.push(Reverse((begin, index)));
        }
    }
}

impl Thread<'_> {
    /// Decodes up to the first event that leaves the thread and begins after `free_until`, and returns that
    /// event's begin. `None` once the thread has been decoded whole.
    fn advance(
        &mut self,
        free_until: Option<u64>,
        chunks: &mut Chunks<'_>,
        emitter: &mut Emitter,
        sink: &mut dyn Sink,
    ) -> Option<u64> {
        loop {
            let mut earliest: Option<(Key, usize)> = None;
            let mut runner_up = LAST_KEY;
            for (index, stream) in self.streams.iter_mut().enumerate() {
                let Some(key) = stream.peek(chunks, emitter) else { continue };
                match earliest {
                    Some((least, _)) if least <= key => runner_up = runner_up.min(key),
                    _ => runner_up = earliest.replace((key, index)).map_or(LAST_KEY, |(least, _)| least),
                }
            }
            let stream = &mut self.streams[earliest?.1];
            if let Some(begin) = stream.emit_until(runner_up, free_until, &mut self.state, chunks, emitter, sink) {
                return Some(begin);
            }
        }
    }
}

impl Stream<'_> {
    /// The key of the next event or sample. On the way, it releases the chunks that have none left.
    fn peek(&mut self, chunks: &mut Chunks<'_>, emitter: &mut Emitter) -> Option<Key> {
        loop {
            let index = *self.chunks.first()?;
            let chunk = &chunks.all[index as usize];
            if self.at == 0 {
                self.at = chunk.first_index;
                self.next_amendment = chunks.first_amendment_from(chunk.address_of(self.at));
            }
            match Record::at(chunk.words(), self.at) {
                Some(record) if matches!(record.head.kind(), Kind::Amendment | Kind::Note) => {
                    self.at = record.range().end
                }
                Some(record) => return Some(key(chunk.base.saturating_add(record.head.offset()), record.second())),
                None => {
                    emitter.findings.damaged_chunks += u64::from(self.at != chunk.words().len());
                    chunks.release(index);
                    self.chunks = &self.chunks[1..];
                    self.at = 0;
                }
            }
        }
    }

    /// Decodes from the record that [`peek`](Self::peek) found up to the end of its chunk, a record whose key is
    /// above `limit`, or an event that must wait for other threads. It returns the begin of that last kind.
    fn emit_until(
        &mut self,
        limit: Key,
        free_until: Option<u64>,
        thread: &mut ThreadState,
        chunks: &Chunks<'_>,
        emitter: &mut Emitter,
        sink: &mut dyn Sink,
    ) -> Option<u64> {
        let chunk = &chunks.all[self.chunks[0] as usize];
        let words = chunk.words();
        let peeked = self.at;
        while let Some([head, second, ..]) = words.get(self.at..) {
            let head = Head(head.load(Relaxed));
            let kind = head.kind();
            if matches!(kind, Kind::Amendment | Kind::Note) {
                self.at = Record::at(words, self.at)?.range().end;
                continue;
            }
            if head.is_plain_span() || kind == Kind::Span && head.site() != NO_SITE {
                let first = chunk.address_of(self.at);
                let amended = chunks.next_amended(first, &mut self.next_amendment);
                let rest = &words[self.at..];
                let unamended = amended.and_then(|address| rest.get(..usize::try_from(address.0 - first.0).ok()?));
                let len =
                    emitter.emit_simple_spans(unamended.unwrap_or(rest), (first, chunk.base), limit.0, thread, sink);
                if len > 0 {
                    self.at += len;
                    continue;
                }
            }
            let begin = chunk.base.saturating_add(head.offset());
            let second = second.load(Acquire);
            if key(begin, second) > limit && self.at != peeked {
                break;
            }
            if matches!(kind, Kind::Activity | Kind::DeviceWork) && Some(begin) > free_until {
                return Some(begin);
            }
            let reading =
                OpenedRecord { head, begin, second, address: chunk.address_of(self.at), words: &words[self.at..] };
            match emitter.read_values(&reading) {
                Some(len) => {
                    self.at += len;
                    let amendments =
                        std::iter::from_fn(|| chunks.next_amendment(reading.address, &mut self.next_amendment));
                    emitter.emit(&reading, amendments, thread, sink);
                }
                // A whole record had no memory to be read into. After a damaged one, `peek` finds no more.
                None => {
                    let whole = Record::at(words, self.at).filter(Record::is_well_formed);
                    self.at = whole.map_or(usize::MAX, |record| record.range().end);
                    emitter.findings.unread_events += u64::from(whole.is_some());
                }
            }
        }
        None
    }
}
