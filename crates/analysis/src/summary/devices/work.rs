//! Gathers a device's work from its streams, and tells computing from copying and communicating.

use foldhash::HashMap;
use tracewright_record::internal::keys::{COPY_DETAILS, FILL_DETAILS};
use tracewright_xplane::Event;

use super::picos;
use crate::names::{is_collective, is_copy};
use crate::timeline::{Duty, Kind, Nesting, Owners, Phase, Thread};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Compute,
    Copy,
    Collective,
    /// A program or a loop, whose operations say what it did.
    Container,
}

pub(super) struct Work {
    pub(super) start_ns: i64,
    pub(super) end_ns: i64,
    pub(super) class: Class,
    /// The anchor of its launch.
    pub(super) launch: Option<u32>,
}

/// The selected work on one plane's lines, in order of start.
pub(super) fn of(threads: &[Thread<'_>], owners: &Owners<'_>) -> Vec<Work> {
    let (mut all, mut classes) = (Vec::<Work>::new(), HashMap::default());
    for thread in threads.iter().filter(|thread| thread.duty.is_work()) {
        let (mut owner_of, mut nesting) = (owners.finder(thread), Nesting::<usize>::new());
        thread.walk(|span| {
            let ownership = owner_of(span);
            if span.kind != Kind::Nested || ownership.phase != Phase::Steady {
                return;
            }
            if let Some(&mut parent) = nesting.parent_of(span).filter(|_| span.duration_ps > 0) {
                all[parent].class = Class::Container;
            }
            nesting.enter(span, all.len());
            let class = match thread.duty {
                Duty::Programs => Class::Container,
                _ => *classes.entry(span.event.name_id()).or_insert_with(|| Class::of(&span.event)),
            };
            let launch = ownership.anchor.and_then(|anchor| owners.survey.anchors[anchor].launch());
            all.push(Work { start_ns: thread.nanos(span.start), end_ns: thread.nanos(span.end), class, launch });
        });
    }
    all.sort_by_key(|work| work.start_ns);
    all
}

impl Class {
    fn of(event: &Event<'_>) -> Self {
        match event.name() {
            name if is_copy(name) || event.arguments().any(|(key, _)| [COPY_DETAILS, FILL_DETAILS].contains(&key)) => {
                Self::Copy
            }
            name if is_collective(name) => Self::Collective,
            _ => Self::Compute,
        }
    }
}

/// The time in which any of this work ran. It is in order of start.
pub(super) fn covered_ps<'w>(work: impl Iterator<Item = &'w Work>) -> u128 {
    let mut reach_ns = i64::MIN;
    let newly_covered = |work: &Work| {
        let from_ns = reach_ns.max(work.start_ns);
        reach_ns = from_ns.max(work.end_ns);
        picos(from_ns, reach_ns)
    };
    work.map(newly_covered).sum()
}
