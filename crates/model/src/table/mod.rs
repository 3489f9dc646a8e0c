//! The table of spans: every event of a profile, with its name, its duration and its parent.
//!
//! A row takes 17 bytes, or 21 on a thread that has several lines. Starts and arguments stay in the file's bytes, since
//! most questions need few of them.

mod duty;
mod nesting;
mod overruns;
mod scan;
mod span;
mod thread;

use std::ops::Range;

use foldhash::HashMap;
use tracewright_process::internal::parallel;
use tracewright_xplane::Space;
use tracewright_xplane::internal::{MarkKeys, estimated_events};

pub use self::duty::Duty;
pub use self::nesting::{Ancestors, Nesting, Placement};
pub(crate) use self::scan::{Begun, Found, Grouped, LinkEnd, WithId};
use self::scan::{Columns, Scan};
pub use self::span::{Kind, Role, Span};
pub use self::thread::Thread;
use crate::ids::{SpanId, ThreadId};
use crate::names::{Names, without_step_number};
use crate::stretch::{Intervals, merged};

/// A search by time looks at blocks of so many spans.
const BLOCK_SPANS: usize = 64;
/// The cores share the work in sections of so many spans of one thread.
const SECTION_SPANS: usize = 512 * BLOCK_SPANS;

/// The bits of a span's flags. The lowest two are its [`Kind`].
pub(crate) mod flag {
    use super::Kind;

    /// The span is a lifetime or a poll.
    pub(super) const OF_ASYNC_SPAN: u8 = 1 << 2;
    /// The span began inside another span and ended after that one.
    pub(super) const OVERLAPS: u8 = 1 << 3;
    /// An earlier sibling has some of its time.
    pub(super) const SHARES_TIME: u8 = 1 << 4;
    pub(crate) const MARKED: u8 = 1 << 5;
    pub(crate) const STEP: u8 = 1 << 6;
    pub(crate) const STOLEN: u8 = 1 << 7;

    #[inline(always)]
    pub(super) fn kind(flags: u8) -> Kind {
        match flags & 3 {
            0 => Kind::Nested,
            1 => Kind::Activity,
            2 => Kind::Aggregate,
            _ => Kind::Reading,
        }
    }
}

/// How many events the program emitted, and how many of them are irregular.
#[derive(Clone, Copy, Debug, Default)]
pub struct Census {
    /// All but the vitals and the samples.
    pub events: u64,
    /// Spans that began inside another and ended after it.
    pub overlapping: u64,
    /// Events that their producer marked as overlapping others.
    pub asynchronous: u64,
    /// Events that sum up several calls.
    pub aggregated: u64,
    /// Events of negative length.
    pub backward: u64,
    /// Kernels that outlast a later one on their stream. Each counts only until the next one's start.
    pub overrunning: u64,
}

/// Every event of a profile, thread by thread.
pub struct SpanTable<'a> {
    /// In the file's order.
    pub threads: Vec<Thread<'a>>,
    /// What the spans' name ids stand for.
    pub names: Names<'a>,
    /// How many events there are of each irregular kind.
    pub census: Census,
    /// By plane.
    mark_keys: Vec<MarkKeys>,
    // The columns are plain integers, so that their memory comes zeroed and is first touched on all cores.
    names_by_span: Vec<u32>,
    /// In picoseconds. `u32::MAX` stands for that or more.
    short_durations: Vec<u32>,
    /// How many rows before a span its parent is, or 0 if it has none.
    parent_distances: Vec<u32>,
    flags: Vec<u8>,
    /// For the spans that share time with an earlier sibling.
    taken_ps: HashMap<SpanId, u64>,
    /// For the kernels that [overrun](overruns). Their short durations are `u32::MAX`.
    cut_durations: HashMap<SpanId, u64>,
}

impl<'a> SpanTable<'a> {
    /// A profile that starts later than this, about 12 days, counts from 1970.
    pub const SINCE_1970_FROM_NS: i64 = 1_000_000_000_000_000;

    /// Also gives what each section has of steps, links and ids. With a `root`, the spans of that name may be steps.
    pub(crate) fn of(space: &'a Space, root: Option<&str>) -> (Self, Vec<Found>) {
        let events = space.planes().iter().flat_map(|plane| plane.lines()).map(|line| estimated_events(&line)).sum();
        let (threads, names) = parallel::join(events, || Thread::all(space, events), || Names::of(space.planes()));
        let count = threads.last().map_or(0, |last| last.indices().end);
        let mut table = Self {
            threads,
            names,
            census: Census::default(),
            mark_keys: space.planes().iter().map(MarkKeys::of).collect(),
            names_by_span: vec![0; count],
            short_durations: vec![0; count],
            parent_distances: vec![0; count],
            flags: vec![0; count],
            taken_ps: HashMap::default(),
            cut_durations: HashMap::default(),
        };
        let is_root = |root| {
            table.names.all().iter().map(|&name| name == root || without_step_number(name) == root).collect::<Vec<_>>()
        };
        let is_root = root.map(is_root);
        let reads_groups = root.is_none() && table.mark_keys.iter().any(MarkKeys::has_step_names);

        let mut columns = Columns {
            names: &mut table.names_by_span,
            short_durations: &mut table.short_durations,
            parent_distances: &mut table.parent_distances,
            flags: &mut table.flags,
        };
        let sections =
            sections(&table.threads).map(|(thread, rows)| (thread, rows.start, columns.split_off(rows.len())));
        let scanned = parallel::map(count, sections, |(thread, first, columns)| {
            let (keys, names) = (&table.mark_keys[thread.plane_index], table.names.in_plane(thread.plane_index));
            Scan { thread, keys, names, is_root: is_root.as_deref(), reads_groups }.section(first, columns)
        });

        let (mut found, mut carried) = (Vec::new(), Nesting::default());
        for section in scanned {
            let thread = &mut table.threads[section.thread.index()];
            if section.rows.start == thread.first {
                carried = Nesting::default();
            }
            thread.blocks.extend(section.blocks);
            if !thread.holds_vitals() {
                table.census.add(section.census);
                found.push(section.found);
            }
            table.taken_ps.extend(section.taken_ps);
            table.nest_in_earlier_sections(section.thread, section.rows, &mut carried);
            carried.continue_with(section.still_open);
        }
        table.cut_durations = overruns::find(&table).into_iter().collect();
        table.census.overrunning = table.cut_durations.len() as u64;
        for span in table.cut_durations.keys() {
            table.short_durations[span.index()] = u32::MAX;
        }
        (table, found)
    }

    /// A section is scanned as if nothing were open at its start. This gives its outermost spans their parents.
    fn nest_in_earlier_sections(&mut self, thread: ThreadId, rows: Range<usize>, carried: &mut Nesting) {
        for index in rows {
            if carried.is_empty() {
                return;
            }
            let span = Span { id: SpanId::at(index), thread: &self.threads[thread.index()], table: self };
            if span.kind() != Kind::Nested || span.parent().is_some() {
                continue;
            }
            let (id, picos) = (span.id, span.picos());
            let placement = carried.place(&picos);
            self.census.overlapping += u64::from(placement.overlaps && self.flags[index] & flag::OVERLAPS == 0);
            if let Some(parent) = placement.parent {
                self.parent_distances[index] = (index - parent.index()) as u32;
                if placement.takes_less(&picos) {
                    self.flags[index] |= flag::SHARES_TIME;
                    self.taken_ps.insert(id, placement.taken_ps);
                }
            }
        }
    }

    pub(crate) fn set(&mut self, span: SpanId, flags: u8) {
        self.flags[span.index()] |= flags;
    }

    /// How many rows there are.
    pub fn count(&self) -> usize {
        self.flags.len()
    }

    /// The thread with this id.
    #[inline]
    pub fn thread(&self, id: ThreadId) -> &Thread<'a> {
        &self.threads[id.index()]
    }

    /// The span with this id.
    #[inline]
    pub fn span(&self, id: SpanId) -> Span<'_> {
        let thread = &self.threads[self.threads.partition_point(|thread| thread.first <= id.index()) - 1];
        Span { id, thread, table: self }
    }

    /// The span with this id, which is known to be on this thread.
    #[inline(always)]
    pub(crate) fn span_on<'m>(&'m self, thread: &'m Thread<'m>, id: SpanId) -> Span<'m> {
        Span { id, thread, table: self }
    }

    /// By span, the innermost marked span around it. A stolen span has none.
    pub(crate) fn marked_spans_around(&self) -> Vec<Option<SpanId>> {
        let mut around = Vec::with_capacity(self.count());
        for thread in &self.threads {
            for span in self.spans_of(thread) {
                around.push(match span.parent() {
                    Some(parent) if !span.is_stolen() && parent.is_marked() => Some(parent.id),
                    Some(parent) if !span.is_stolen() => around[parent.id.index()],
                    _ => None,
                });
            }
        }
        around
    }

    /// Every span, in the order of their ids.
    pub fn spans(&self) -> impl Iterator<Item = Span<'_>> {
        self.threads.iter().flat_map(|thread| self.spans_of(thread))
    }

    /// The spans of all threads that are `wanted`, each with its nanoseconds. A span comes after those around it and,
    /// as a rule, after those that lead to it.
    pub fn by_start(&self, wanted: impl Fn(&Span<'_>) -> bool + Copy) -> impl Iterator<Item = (Range<i64>, Span<'_>)> {
        let of_thread = move |thread| self.spans_of(thread).filter(wanted).map(|span| (span.nanos(), span));
        merged(self.threads.iter().map(of_thread))
    }

    /// A thread's polls, in order. This reads only the flags of its other spans.
    pub fn polls_of<'m>(&'m self, thread: &'m Thread<'m>) -> impl Iterator<Item = Span<'m>> {
        let blocks = self.flags[thread.indices()].chunks(BLOCK_SPANS).zip(thread.indices().step_by(BLOCK_SPANS));
        let blocks =
            blocks.filter(|(flags, _)| flags.iter().fold(0, |any, flags| any | flags) & flag::OF_ASYNC_SPAN != 0);
        let spans = blocks.flat_map(move |(flags, first)| self.spans_at(thread, first..first + flags.len()));
        spans.filter(|span| span.role() == Role::Poll)
    }

    /// A thread's spans in order of start, parents first.
    #[inline]
    pub fn spans_of<'m>(&'m self, thread: &'m Thread<'m>) -> impl DoubleEndedIterator<Item = Span<'m>> {
        self.spans_at(thread, thread.indices())
    }

    /// The spans at some of a thread's indices.
    #[inline]
    pub fn spans_at<'m>(
        &'m self,
        thread: &'m Thread<'m>,
        rows: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = Span<'m>> {
        rows.map(move |index| Span { id: SpanId::at(index), thread, table: self })
    }

    /// A thread's spans that touch any of the `windows`, in order, and some of their neighbours.
    pub fn spans_near<'m, T: Copy>(
        &'m self,
        thread: &'m Thread<'m>,
        windows: &Intervals<T>,
    ) -> impl Iterator<Item = Span<'m>> {
        let blocks = thread.blocks.iter().zip(thread.indices().step_by(BLOCK_SPANS));
        let is_near = |picos: &Range<i64>| {
            windows.touching(&(thread.nanos(picos.start)..thread.nanos(picos.end))).next().is_some()
        };
        let near = blocks.filter(move |(picos, _)| is_near(picos));
        near.flat_map(|(_, first)| self.spans_at(thread, first..thread.indices().end.min(first + BLOCK_SPANS)))
    }

    /// All the rows, in pieces of a size for one core.
    pub fn sections(&self) -> impl Iterator<Item = (&Thread<'a>, Range<usize>)> {
        sections(&self.threads)
    }

    /// Whether the file's times count from 1970, and not from the capture's own start.
    pub fn counts_from_1970(&self) -> bool {
        self.earliest_ns().is_some_and(|nanos| nanos >= Self::SINCE_1970_FROM_NS)
    }

    /// When the program's first event began.
    pub fn earliest_ns(&self) -> Option<i64> {
        let of_program = self.threads.iter().filter(|thread| !thread.holds_vitals());
        of_program.filter_map(|thread| Some(thread.nanos(thread.blocks.first()?.start))).min()
    }
}

fn sections<'t, 'a>(threads: &'t [Thread<'a>]) -> impl Iterator<Item = (&'t Thread<'a>, Range<usize>)> {
    threads.iter().flat_map(|thread| {
        let rows = thread.indices();
        rows.clone().step_by(SECTION_SPANS).map(move |first| (thread, first..rows.end.min(first + SECTION_SPANS)))
    })
}

impl Census {
    fn add(&mut self, other: Self) {
        self.events += other.events;
        self.overlapping += other.overlapping;
        self.asynchronous += other.asynchronous;
        self.aggregated += other.aggregated;
        self.backward += other.backward;
    }
}
