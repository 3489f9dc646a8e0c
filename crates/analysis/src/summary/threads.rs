use std::cmp::Reverse;

use tracewright_xplane::Space;
use tracewright_xplane::internal::thread_cpu;

use crate::text::{self, Label, Page, Table, percent, time};

const MAX_ROWS: usize = 12;

/// The CPU time of one thread in the process.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct ThreadTime {
    /// The system's id. 0 stands for all the threads that exited unseen.
    pub id: u64,
    /// The thread's name.
    pub name: String,
    /// In user code and in the kernel.
    pub cpu_ps: u128,
    /// The thread's part of the process's CPU time, from 0 to 1.
    pub share: f64,
    /// Whether it recorded anything. If not, its work is in no row.
    pub has_spans: bool,
}

impl ThreadTime {
    pub(crate) fn of(space: &Space) -> Vec<Self> {
        let all_nanos = thread_cpu(space).map(|thread| thread.time.as_nanos()).sum::<u128>().max(1);
        let threads = thread_cpu(space).map(|thread| Self {
            id: thread.id,
            cpu_ps: thread.time.as_nanos() * 1000,
            share: thread.time.as_nanos() as f64 / all_nanos as f64,
            has_spans: thread.has_spans,
            name: thread.name,
        });
        let mut threads: Vec<_> = threads.collect();
        threads.sort_by_key(|thread| Reverse(thread.cpu_ps));
        threads
    }

    pub(crate) fn write_all(all: &[Self], page: &mut Page) {
        if all.is_empty() {
            return;
        }
        page.paragraph(text::HEADING, "CPU time of the whole capture");
        let mut table = Table::new([("cpu", 0), ("share", 1), ("id", 3), ("spans", 2)], "thread");
        for thread in all.iter().take(MAX_ROWS) {
            let id = if thread.id == 0 { String::new() } else { thread.id.to_string() };
            let spans = if thread.has_spans { "yes" } else { "none" };
            table.row(
                text::PLAIN,
                [time(thread.cpu_ps), percent(thread.share), id, spans.into()],
                Label::name(&thread.name),
            );
        }
        table.more(all.len().saturating_sub(MAX_ROWS));
        table.write(page);
    }
}
