//! Makes a dead process's blocks ready for the decoder: it checks them, and works out when the process ended.
//!
//! Records have no checksum, since that would cost every span. Damage is known by what a recorder never writes: a head
//! of zeros, a body that does not add up, or a time at which the process did not run.

use std::fs::File;
use std::io;
use std::ops::RangeInclusive;

use tracewright_record::internal::{
    Address, Anchor, FileCount, Header as ChunkHeader, Kind, LINE_WORDS, OFFSET_BITS, Record, WITHDRAWN, Window, Word,
    records,
};

use crate::blocks::{self, Block, Found};
use crate::header::{Header, Owner, Room};

/// How far one core's counter may seem to be behind another's.
const SKEW_TICKS: u64 = 1 << 32;
/// No begin can be further than this from its chunk's anchor, and the owner adds an anchor many times a second.
const TICKS_AFTER_LAST_ANCHOR: u64 = 1 << OFFSET_BITS;
/// A daemon's parent ends sooner than this after its `fork`.
const HANDING_OVER_NANOS: f64 = 1e9;
/// A higher count is damage, and could overflow whatever it is added to.
const MAX_COUNT: u64 = 1 << 56;

/// What a ring file holds.
#[derive(Debug)]
pub struct Contents {
    /// In the order that the decoder needs.
    pub chunks: Vec<Vec<Word>>,
    /// From the ring's start to the last moment at which its process is known to have run.
    pub window: Window,
    /// What could not be read.
    pub damage: Damage,
    /// Whether the process forked outside any span and then ended at once, as a daemon's parent does.
    pub has_handed_over: bool,
    /// Whether any span or activity was open at the end.
    pub has_open_spans: bool,
    tally: [u64; LINE_WORDS],
}

/// All zeros for an intact file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Damage {
    /// By how much the file is shorter than it was made.
    pub missing_bytes: u64,
    /// Chunks that the file had, and of which nothing is left.
    pub missing_chunks: u64,
    /// Chunks that could be read only up to some point.
    pub partial_chunks: u64,
    /// Whether the file's counts are impossible, and have been left out.
    pub has_lost_counts: bool,
}

struct Chunk {
    block: Block,
    first: Address,
    anchor: Anchor,
    base: u64,
    thread: u64,
    header_words: usize,
}

impl Contents {
    pub(crate) fn read(file: &File, header: &Header) -> io::Result<Self> {
        let Found { mut tally, forked, blocks } = blocks::find(file, header)?;
        let blocks_found = blocks.len() as u64;
        let mut chunks: Vec<_> = blocks.into_iter().filter_map(Chunk::of).collect();
        let has_lost_counts = std::mem::take(&mut tally[FileCount::Key as usize]) != header.key
            || tally.iter().any(|&count| count > MAX_COUNT);
        if has_lost_counts {
            tally = [0; LINE_WORDS];
        }
        let mut damage = Damage {
            missing_bytes: match header.room {
                Room::Reserved => header.file_bytes.saturating_sub(file.metadata()?.len()),
                Room::Growing => 0,
            },
            missing_chunks: tally[FileCount::ListedBlocks as usize].max(blocks_found) - chunks.len() as u64,
            partial_chunks: 0,
            has_lost_counts,
        };

        let Owner { start, nanos_per_tick, .. } = header.owner;
        let last_anchor = chunks.iter().map(|chunk| chunk.anchor).fold(start, Anchor::max);
        let lifetime =
            start.stamp.saturating_sub(SKEW_TICKS)..=last_anchor.stamp.saturating_add(TICKS_AFTER_LAST_ANCHOR);
        let (mut last_stamp, mut horizons) = (last_anchor.stamp, Window::default().horizons);
        for chunk in &mut chunks {
            last_stamp = last_stamp.max(chunk.cut_at_damage(&lifetime));
            damage.partial_chunks += u64::from(chunk.block.is_cut);
        }
        for chunk in chunks.iter().filter(|chunk| (1..=last_stamp).contains(&chunk.block.prefix.horizon)) {
            let horizon = horizons.entry(chunk.thread).or_insert(0);
            *horizon = chunk.block.prefix.horizon.max(*horizon);
        }
        let since_anchor = nanos_after(start, last_anchor, last_stamp - last_anchor.stamp, nanos_per_tick);
        let stop = Anchor { stamp: last_stamp, nanos: last_anchor.nanos.saturating_add(since_anchor) };
        let window = Window { start, stop, nanos_per_tick, horizons, is_recovered: true, ..Window::default() };
        let events = || chunks.iter().flat_map(Chunk::events);
        let has_handed_over = forked.is_some_and(|forked| {
            last_stamp.saturating_sub(forked) as f64 * nanos_per_tick < HANDING_OVER_NANOS
                && events().all(|(begin, is_open)| begin < forked && !is_open)
        });
        let has_open_spans = events().any(|(_, is_open)| is_open);
        Ok(Self { chunks: without_duplicates(chunks), window, damage, has_handed_over, has_open_spans, tally })
    }

    /// One of the file's counts.
    pub fn count(&self, count: FileCount) -> u64 {
        self.tally[count as usize]
    }
}

impl Chunk {
    /// `None` if its header is damaged.
    fn of(block: Block) -> Option<Self> {
        let read =
            |header: &ChunkHeader<'_>, len| (header.first, header.anchor, header.base(), header.thread_number, len);
        let (first, anchor, base, thread, header_words) =
            ChunkHeader::inspect(&block.chunk, read).filter(|_| block.prefix.vouches_for(&block.chunk))?;
        Some(Self { block, first, anchor, base, thread, header_words })
    }

    /// When each span and activity began, and whether it is open. Instants are left out.
    fn events(&self) -> impl Iterator<Item = (u64, bool)> {
        let spans = records(&self.block.chunk, self.header_words);
        let spans = spans.filter(|record| matches!(record.head.kind(), Kind::Span | Kind::TextSpan | Kind::Activity));
        spans.map(|record| (self.base.saturating_add(record.head.offset()), record.second() == 0))
    }

    /// Keeps the records before the first that cannot be right, and returns the latest stamp among them, or 0.
    fn cut_at_damage(&mut self, lifetime: &RangeInclusive<u64>) -> u64 {
        let (mut len, mut latest) = (self.header_words, 0);
        for record in records(&self.block.chunk, self.header_words) {
            let Some(stamp) = self.last_stamp_of(&record, lifetime) else { break };
            (len, latest) = (record.range().end, latest.max(stamp));
        }
        self.block.is_cut |= len < self.block.chunk.len();
        self.block.chunk.truncate(len);
        latest
    }

    /// 0 for a record without a time, and `None` for one that cannot be right.
    fn last_stamp_of(&self, record: &Record<'_>, lifetime: &RangeInclusive<u64>) -> Option<u64> {
        let (kind, begin) = (record.head.kind(), self.base.saturating_add(record.head.offset()));
        if record.head.0 == 0 || !record.is_well_formed() {
            return None;
        }
        if matches!(kind, Kind::Amendment | Kind::Note) {
            return Some(0);
        }
        let end = Some(record.second()).filter(|&end| kind.is_event() && end > WITHDRAWN).unwrap_or(begin);
        let is_possible =
            lifetime.contains(&begin) && lifetime.contains(&end) && begin.saturating_sub(end) < SKEW_TICKS;
        is_possible.then_some(begin.max(end))
    }
}

/// How long some ticks after the last anchor took. The rate between the anchors is more exact than the `rough` one,
/// unless they are close together, or a clock has stood still between them.
fn nanos_after(first: Anchor, last: Anchor, ticks: u64, rough: f64) -> u64 {
    let between = last.stamp.saturating_sub(first.stamp);
    let measured = last.nanos.saturating_sub(first.nanos) as f64 / between as f64;
    let is_exact = between >= ticks / 4 && (measured / rough - 1.0).abs() < 0.002;
    (ticks as f64 * if is_exact { measured } else { rough }) as u64
}

/// A process that dies while it overwrites a chunk leaves both that chunk and the excerpts from it.
fn without_duplicates(mut chunks: Vec<Chunk>) -> Vec<Vec<Word>> {
    chunks.sort_by_key(|chunk| (chunk.first, chunk.block.prefix.rank, std::cmp::Reverse(chunk.block.chunk.len())));
    let mut covered_until = 0;
    chunks.retain(|chunk| {
        let has_addresses = chunk.first != Address::default();
        let is_new = chunk.first.0 >= covered_until;
        if has_addresses && is_new {
            covered_until = chunk.first.0.saturating_add((chunk.block.chunk.len() - chunk.header_words) as u64);
        }
        is_new
    });
    chunks.into_iter().map(|chunk| chunk.block.chunk).collect()
}
