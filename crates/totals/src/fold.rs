//! Adds the records of a [batch](Batch) to the sums of their paths.
//!
//! A thread's records are in order of start, so a stack of ends says which span is inside which: a span's parent is the
//! latest one that does not end before it. A span counts once its end is known. Until then it is *open*, and is
//! remembered by its address, since its chunk may be long gone when it ends.

use std::collections::BTreeMap;
use std::mem;
use std::ops::{Range, RangeInclusive};
use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::fence;

use foldhash::HashMap;
use tracewright_process::internal::prefetch;
use tracewright_record::internal::{Address, Kind, Record, WITHDRAWN, split_ended_span};
use tracewright_traceme::internal::{ChunkId, Written, clock};

use crate::backlog::Batch;
use crate::lookup::Lookup;
use crate::paths::{PathId, Paths, Selection};

/// A recording may have an open span for each so many bytes of its budget, within these bounds.
const BUDGET_OF_AN_OPEN_SPAN: usize = 256;
const OPEN_SPANS: RangeInclusive<usize> = 1 << 14..=1 << 18;
/// Guards that are forgotten would make a thread's stack grow for ever.
const MAX_DEPTH: usize = 4096;
const PREFETCH_WORDS: usize = 128;
/// The end of a span that is open.
const NOT_YET: u64 = u64::MAX;

/// A span that took longer than its path's [`long_seconds`](crate::paths::Path::long_seconds).
#[derive(Clone, Debug)]
pub struct LongSpan {
    /// Its path.
    pub path: PathId,
    /// Where its record is.
    pub address: Address,
    /// Its begin and its end.
    pub stamps: Range<u64>,
    /// How many spans of its path had been counted before it.
    pub place: u64,
    /// When the last of those ended, or 0.
    pub previous_end: u64,
    /// Which selectors take it. `None` if all those for its name do.
    pub selection: Option<Selection>,
}

#[derive(Clone, Copy)]
struct Level {
    end: u64,
    path: PathId,
}

const OUTSIDE: Level = Level { end: NOT_YET, path: PathId::NONE };
/// A level that the next span takes off the stack.
const NO_LEVEL: Level = Level { end: 0, path: PathId::NONE };

struct OpenSpan {
    path: PathId,
    selection: Option<Selection>,
    begin: u64,
    thread: u64,
    /// Its index in its thread's stack, unless it is an activity.
    level: Option<u16>,
}

struct ThreadProgress {
    /// The spans around its latest, after [`OUTSIDE`] twice.
    stack: Vec<Level>,
    /// For each chunk that the thread is writing, the addresses that have not been folded.
    unfolded: Vec<(ChunkId, Range<Address>)>,
}

/// A chunk, and the index of its next record.
struct Cursor<'a> {
    chunk: &'a Written,
    is_finished: bool,
    at: usize,
}

/// The sums so far, and what is needed to go on from there.
#[allow(missing_debug_implementations)]
pub struct Fold {
    /// The sums.
    pub paths: Paths,
    /// The long spans of the last batch.
    pub long_spans: Vec<LongSpan>,
    /// When the last batch was taken.
    pub stamp: u64,
    /// What all the chunks until then would cost a budget.
    pub entered_bytes: u64,
    /// The spans that were open for so long that they had to be forgotten.
    pub forgotten_spans: u64,
    /// What the sums' ticks are. It is known from the first batch on.
    pub seconds_per_tick: f64,
    lookup: Lookup,
    threads: HashMap<u64, ThreadProgress>,
    open: BTreeMap<Address, OpenSpan>,
    /// Beyond this many, the oldest open span is taken for a forgotten guard, and is never counted.
    max_open_spans: usize,
    unwritten_from: Option<Address>,
}

impl Fold {
    pub(crate) fn new(paths: Paths, memory_budget: usize) -> Self {
        Self {
            paths,
            long_spans: Vec::new(),
            stamp: 0,
            entered_bytes: 0,
            forgotten_spans: 0,
            seconds_per_tick: 0.0,
            lookup: Lookup::new(),
            threads: HashMap::default(),
            open: BTreeMap::new(),
            max_open_spans: (memory_budget / BUDGET_OF_AN_OPEN_SPAN).clamp(*OPEN_SPANS.start(), *OPEN_SPANS.end()),
            unwritten_from: None,
        }
    }

    /// Whether the last batch had every thread.
    pub fn has_every_thread(&self) -> bool {
        self.unwritten_from.is_some()
    }

    /// The sums, with each open span as if it ended at `stamp`.
    pub fn with_open_spans(&self, stamp: u64) -> Paths {
        let mut paths = self.paths.clone();
        for span in self.open.values() {
            let ticks = stamp.saturating_sub(span.begin);
            paths.get_mut(span.path).recent.add(ticks, ticks as f64 * self.seconds_per_tick);
        }
        paths
    }

    /// The addresses of all the events that are not in the sums, in order. `None` unless the last batch had every thread.
    pub fn uncounted(&self) -> Option<Vec<Range<Address>>> {
        let unwritten = self.unwritten_from?..Address(u64::MAX);
        let unfolded = self.threads.values().flat_map(|thread| &thread.unfolded).map(|(_, rest)| rest.clone());
        let open = self.open.keys().map(|&address| address..Address(address.0 + 1));
        let mut all: Vec<_> = unfolded.chain(open).chain([unwritten]).collect();
        all.sort_by_key(|addresses| (addresses.start, addresses.end));
        Some(all)
    }

    pub(crate) fn add(&mut self, batch: &Batch) {
        self.seconds_per_tick = clock::nanos_per_tick() / 1e9;
        (self.stamp, self.entered_bytes, self.unwritten_from) =
            (batch.stamp, batch.entered_bytes, batch.unwritten_from);
        self.long_spans.clear();
        for &(span, end) in &batch.late_ends {
            self.close(span, end);
        }
        for chunks in batch.chunks.chunk_by(|(a, _), (b, _)| a.claim.thread_number() == b.claim.thread_number()) {
            self.add_thread(chunks);
        }
        if batch.unwritten_from.is_some() {
            // Without a chunk or an open span, a thread can write nothing more that is inside its earlier spans.
            let may_go_on = |level: &Level| level.end > batch.stamp && level.path != PathId::NONE;
            self.threads.retain(|_, thread| !thread.unfolded.is_empty() || thread.stack.iter().any(may_go_on));
        }
    }

    fn add_thread(&mut self, chunks: &[(Written, bool)]) {
        for (chunk, _) in chunks {
            self.close_ended_in(chunk);
        }
        let thread = chunks[0].0.claim.thread_number();
        let mut progress = self
            .threads
            .remove(&thread)
            .unwrap_or_else(|| ThreadProgress { stack: vec![OUTSIDE; 2], unfolded: Vec::new() });
        let cursor = |(chunk, is_finished): (_, bool)| {
            let chunk: &Written = chunk;
            let rest = progress.unfolded.iter().find(|(id, _)| *id == chunk.claim.id());
            let folded = rest.map_or(0, |(id, rest)| (rest.start.0 - id.0.0) as usize);
            Cursor { chunk, is_finished, at: chunk.claim.first_index() + folded }
        };
        let mut cursors: Vec<_> = chunks.iter().map(|(chunk, is_finished)| (chunk, *is_finished)).map(cursor).collect();
        // A thread with several streams may have written a parent in one of them since the batch was taken.
        let has_streams = cursors.iter().filter(|cursor| !cursor.is_finished).count() > 1;
        let last_begin = |cursor: &Cursor<'_>| if has_streams && !cursor.is_finished { self.stamp } else { u64::MAX };
        let limits: Vec<_> = cursors.iter().map(last_begin).collect();
        loop {
            let (mut first, mut runner_up) = (None::<(u64, usize)>, u64::MAX);
            for (index, cursor) in cursors.iter_mut().enumerate() {
                let Some(begin) = cursor.next_begin().filter(|&begin| begin <= limits[index]) else { continue };
                match first {
                    Some((least, _)) if least <= begin => runner_up = runner_up.min(begin),
                    _ => runner_up = first.replace((begin, index)).map_or(u64::MAX, |(least, _)| least),
                }
            }
            let Some((_, index)) = first else { break };
            self.add_records(&mut cursors[index], runner_up.min(limits[index]), thread, &mut progress.stack);
        }
        let rest = |Cursor { chunk, at, .. }: &Cursor<'_>| {
            (chunk.claim.id(), chunk.claim.address_of(*at)..chunk.claim.address_of(chunk.claim.words.len()))
        };
        progress.unfolded = cursors.iter().filter(|cursor| !cursor.is_finished).map(rest).collect();
        self.threads.insert(thread, progress);
    }

    /// Adds a chunk's events, up to the first that begins after `last_begin`.
    fn add_records(&mut self, cursor: &mut Cursor<'_>, last_begin: u64, thread: u64, stack: &mut Vec<Level>) {
        loop {
            self.add_usual_spans(cursor, last_begin, stack);
            if cursor.next_begin().is_none_or(|begin| begin > last_begin) {
                return;
            }
            let Some(record) = Record::at(cursor.chunk, cursor.at) else { return };
            cursor.at = record.range().end;
            self.add_event(&record, cursor.chunk, thread, stack);
        }
    }

    /// Nearly every record comes this way, which is [`add_event`](Self::add_event) for a span that has ended and is
    /// like earlier ones. It stops at any other, so that it makes no call and its state stays in registers.
    #[inline(never)]
    fn add_usual_spans(&mut self, cursor: &mut Cursor<'_>, last_begin: u64, stack: &mut Vec<Level>) {
        let (words, base, seconds_per_tick) = (&**cursor.chunk, cursor.chunk.claim.base, self.seconds_per_tick);
        let (lookup, all_sums, mut rest) = (&self.lookup, &mut self.paths.sums[..], &words[cursor.at..]);
        let last_offset = last_begin.saturating_sub(base);
        // The two innermost levels are kept apart, so a run of siblings leaves the stack alone.
        let (mut latest, mut parent) = (stack.pop().unwrap_or(OUTSIDE), stack.pop().unwrap_or(OUTSIDE));
        while let Some((head, end, after)) = split_ended_span(rest)
            && head.offset() <= last_offset
        {
            prefetch(rest.as_ptr().wrapping_add(PREFETCH_WORDS));
            if end <= latest.end {
                if stack.len() == stack.capacity() {
                    break;
                }
                stack.push(mem::replace(&mut parent, latest));
            }
            while parent.end < end {
                parent = stack.pop().unwrap_or(OUTSIDE);
            }
            latest = NO_LEVEL;
            let Some(path) = lookup.recent_path(parent.path, head, rest) else { break };
            if path != PathId::NONE {
                let Some(sums) = all_sums.get_mut(path.0 as usize) else { break };
                let ticks = end.wrapping_sub(base).wrapping_sub(head.offset());
                // A signed integer becomes a double in one step.
                let seconds = ticks as i64 as f64 * seconds_per_tick;
                if seconds > sums.long_seconds || !sums.recent.add_if_usual(ticks, seconds) {
                    break;
                }
                (sums.last_end, latest) = (end, Level { end, path });
            }
            rest = after;
        }
        stack.extend([parent, latest]);
        cursor.at = words.len() - rest.len();
    }

    fn add_event(&mut self, record: &Record<'_>, chunk: &Written, thread: u64, stack: &mut Vec<Level>) {
        // Whoever has seen a parent's end then sees the ends of its children.
        fence(Acquire);
        let (kind, end) = (record.head.kind(), Some(record.second()).filter(|&end| end != 0).unwrap_or(NOT_YET));
        let mut parent = PathId::NONE;
        if kind.nests() {
            while stack.pop_if(|top| top.end < end).is_some() {}
            parent = stack.last().unwrap_or(&OUTSIDE).path;
        }
        let path = self.lookup.path(parent, record, &mut self.paths);
        if path == PathId::NONE {
            return;
        }
        let selection = self.lookup.selection(path, record, &self.paths);
        let (path, mut level) = (self.paths.for_selection(path, selection), None);
        if kind.nests() && kind != Kind::Instant && stack.len() < MAX_DEPTH {
            level = Some(stack.len() as u16);
            stack.push(Level { end, path });
        }
        let (address, begin) = (chunk.claim.address_of(record.at), self.lookup.begin(record, chunk.claim.base));
        if end != NOT_YET {
            self.count(path, selection, begin..end, address);
        } else if kind.nests() && level.is_none() {
            self.forgotten_spans += 1;
        } else {
            self.open.insert(address, OpenSpan { path, selection, begin, thread, level });
            if self.open.len() > self.max_open_spans {
                self.forget_oldest_activity();
            }
        }
    }

    /// The oldest open spans of all are as a rule a program's outermost, which have yet to end.
    #[cold]
    fn forget_oldest_activity(&mut self) {
        let oldest =
            self.open.iter().take(MAX_DEPTH).find(|(_, span)| span.level.is_none()).or(self.open.first_key_value());
        if let Some((&address, _)) = oldest {
            self.take_open(address, self.stamp);
            self.forgotten_spans += 1;
        }
    }

    fn count(&mut self, path: PathId, selection: Option<Selection>, stamps: Range<u64>, address: Address) {
        if stamps.end == WITHDRAWN {
            return self.paths.withdraw(path);
        }
        let (sums, ticks) = (self.paths.get_mut(path), stamps.end.saturating_sub(stamps.start));
        let (seconds, previous_end) =
            (ticks as f64 * self.seconds_per_tick, mem::replace(&mut sums.last_end, stamps.end));
        if previous_end == 0 {
            sums.first_end = stamps.end;
        }
        if seconds > sums.long_seconds {
            self.long_spans.push(LongSpan { path, address, stamps, place: sums.count(), previous_end, selection });
        }
        sums.recent.add(ticks, seconds);
    }

    /// A thread ends a span of its current chunk without a word to the hub.
    fn close_ended_in(&mut self, chunk: &Written) {
        let open = self.open.range(chunk.claim.id().0..chunk.claim.address_of(chunk.len()));
        let with_end = |&span: &Address| Some((span, Record::at(chunk, chunk.claim.index_of(span)?)?.second()));
        let ended: Vec<_> = open.filter_map(|(span, _)| with_end(span)).filter(|&(_, end)| end != 0).collect();
        for (span, end) in ended {
            self.close(span, end);
        }
    }

    fn close(&mut self, span: Address, end: u64) {
        if let Some(OpenSpan { path, selection, begin, .. }) = self.take_open(span, end) {
            self.count(path, selection, begin..end, span);
        }
    }

    /// The spans that begin after `end` are not inside this one.
    fn take_open(&mut self, span: Address, end: u64) -> Option<OpenSpan> {
        let span = self.open.remove(&span)?;
        // An open span is never popped, so it is still where it was put.
        if let Some(index) = span.level
            && let Some(level) =
                self.threads.get_mut(&span.thread).and_then(|thread| thread.stack.get_mut(usize::from(index)))
        {
            level.end = end;
        }
        Some(span)
    }
}

impl Cursor<'_> {
    /// Moves on to the next event, if there is one.
    fn next_begin(&mut self) -> Option<u64> {
        loop {
            let record = Record::at(self.chunk, self.at)?;
            if record.head.kind().is_event() {
                return Some(self.chunk.claim.base + record.head.offset());
            }
            self.at = record.range().end;
        }
    }
}
