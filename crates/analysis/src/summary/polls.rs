//! The polls of async spans that kept a worker from other tasks for long.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use tracewright_model::internal::{InTable, Model, PathId, Paths, Phase, Span, Thread};
use tracewright_xplane::internal::Marks;

use crate::SpanPath;
use crate::text::{self, Label, Page, Table, time};

/// 10 ms.
const LONG_PS: u64 = 10_000_000_000;
const MAX_ROWS: usize = 10;
/// With fewer polls, a worker can look like a thread that is handed work by chance.
const LEAST_HANDED_POLLS: usize = 3;

/// The polls of one path that took 10 ms or more. A poll that has most of its time in another counts as that one.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct LongPolls {
    /// From the outermost span on its thread.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub path: SpanPath,
    /// How many there were.
    pub count: u64,
    /// Their time together.
    pub total_ps: u64,
    /// The longest.
    pub max_ps: u64,
}

impl LongPolls {
    /// The selected ones, with the longest first.
    pub(super) fn all<'m>(model: &'m Model<'m>, threads: &[&'m Thread<'m>]) -> Vec<Self> {
        let mut long = Vec::<Span<'_>>::new();
        for poll in threads.iter().flat_map(|thread| model.table.polls_of(thread)) {
            if poll.duration_ps() >= LONG_PS {
                long.pop_if(|outer| {
                    poll.duration_ps() > outer.duration_ps() / 2 && poll.chain().iter().any(|span| span.id == outer.id)
                });
                long.push(poll);
            }
        }
        let busy_threads = HashSet::from_iter(long.iter().map(|poll| poll.thread.id));
        let threads = threads.iter().filter(|thread| busy_threads.contains(&thread.id));
        let helpers = HashSet::from_iter(handed_work(threads.copied(), model).map(|thread| thread.id));
        long.retain(|poll| !helpers.contains(&poll.thread.id));
        let (mut paths, mut by_path) = (Paths::default(), HashMap::<PathId, [u64; 3]>::default());
        for poll in long {
            let ownership = model.ownership(poll.id);
            if ownership.phase == Phase::Steady && model.answer(poll, &ownership).is_matched {
                let [count, total_ps, max_ps] = by_path.entry(paths.of_chain(&poll.chain())).or_default();
                (*count, *total_ps, *max_ps) =
                    (*count + 1, total_ps.saturating_add(poll.duration_ps()), poll.duration_ps().max(*max_ps));
            }
        }
        let paths = paths.finish();
        let row = |(path, [count, total_ps, max_ps]): (PathId, [u64; 3])| Self {
            path: paths.get(path),
            count,
            total_ps,
            max_ps,
        };
        let mut all: Vec<_> = by_path.into_iter().map(row).collect();
        all.sort_by_key(|polls| (Reverse(polls.max_ps), polls.path.id()));
        all
    }

    pub(crate) fn write_all(all: &[Self], page: &mut Page) {
        if all.is_empty() {
            return;
        }
        page.paragraph(text::HEADING, "long polls, in which a worker could run no other task");
        let mut table = Table::new([("count", 1), ("total", 2), ("max", 0)], "path");
        for polls in all.iter().take(MAX_ROWS) {
            table.row(
                text::PLAIN,
                [polls.count.to_string(), time(polls.total_ps), time(polls.max_ps)],
                Label::path(&polls.path),
            );
        }
        table.more(all.len().saturating_sub(MAX_ROWS));
        table.write(page);
    }
}

/// Those threads that are no async workers, and only enter the span of each job that they are handed, as a model's thread
/// or one of `spawn_blocking` does. Such a thread enters each span once, and after another thread has polled that span.
fn handed_work<'m>(
    threads: impl Iterator<Item = &'m Thread<'m>>,
    model: &'m Model<'m>,
) -> impl Iterator<Item = &'m Thread<'m>> {
    let polls_of = |thread| {
        let mut marks = Marks::default();
        model.table.polls_of(thread).map(move |poll| {
            poll.read_marks(&mut marks);
            (marks.poll_of, poll.nanos().start)
        })
    };
    let enters_each_once = |&thread: &_| {
        let mut lifetimes = HashSet::default();
        polls_of(thread).all(|(lifetime, _)| lifetimes.insert(lifetime)) && lifetimes.len() >= LEAST_HANDED_POLLS
    };
    let threads = Vec::from_iter(threads.filter(enters_each_once));
    let mut first_polls: HashMap<_, _> = threads.iter().copied().flat_map(polls_of).collect();
    if !threads.is_empty() {
        for (lifetime, start) in model.table.threads.iter().flat_map(polls_of) {
            first_polls.entry(lifetime).and_modify(|first| *first = start.min(*first));
        }
    }
    threads.into_iter().filter(move |&thread| {
        let firsts = polls_of(thread).filter(|(lifetime, start)| first_polls[lifetime] == *start).count();
        // A ring may have overwritten the earlier polls of a few.
        firsts <= polls_of(thread).count() / 10
    })
}
