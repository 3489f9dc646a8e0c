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
        let helpers: HashSet<_> =
            threads.filter(|thread| is_handed_work(thread, model)).map(|thread| thread.id).collect();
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

/// Whether a thread is no async worker, and only enters the span of each job that it is handed, as a model's thread or
/// one of `spawn_blocking` does. It enters each span once, and after another thread has polled that span.
fn is_handed_work<'m>(thread: &'m Thread<'m>, model: &'m Model<'m>) -> bool {
    let mut marks = Marks::default();
    let mut lifetime_of = |poll: Span<'_>| {
        poll.read_marks(&mut marks);
        marks.poll_of
    };
    let mut first_here = HashMap::default();
    for poll in model.table.polls_of(thread) {
        if first_here.insert(lifetime_of(poll), poll.nanos().start).is_some() {
            return false;
        }
    }
    let count = first_here.len();
    for poll in model.table.threads.iter().flat_map(|other| model.table.polls_of(other)) {
        let lifetime = lifetime_of(poll);
        if first_here.get(&lifetime).is_some_and(|&start| poll.nanos().start < start) {
            first_here.remove(&lifetime);
        }
    }
    // A ring may have overwritten the earlier polls of a few.
    count >= LEAST_HANDED_POLLS && first_here.len() <= count / 10
}
