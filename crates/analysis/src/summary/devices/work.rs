//! Gathers a device's work from its streams, and tells computing from copying and communicating.

use std::ops::Range;

use foldhash::HashMap;
use tracewright_model::internal::stretch::{Coverage, picos};
use tracewright_model::internal::{Ancestors, Duty, Kind, Model, Phase, Span, SpanId, Thread};
use tracewright_record::internal::keys::{COPY_DETAILS, FILL_DETAILS};

use crate::names::{is_collective, is_copy};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Compute,
    Copy,
    Collective,
    /// A program or a loop, whose operations say what it did.
    Container,
}

pub(super) struct Work {
    pub(super) nanos: Range<i64>,
    pub(super) class: Class,
    pub(super) launch: Option<SpanId>,
}

/// The selected work on one plane's lines, in order of start.
pub(super) fn of(threads: &[Thread<'_>], model: &Model<'_>) -> Vec<Work> {
    let (mut all, mut classes, mut ancestors) = (Vec::<Work>::new(), HashMap::default(), Ancestors::<usize>::default());
    for thread in threads.iter().filter(|thread| thread.duty.is_work()) {
        for span in model.table.spans_of(thread) {
            if span.kind() != Kind::Nested || model.ownership(span.id).phase != Phase::Steady {
                continue;
            }
            if let Some(&mut parent) = ancestors.find(span.parent_id())
                && span.duration_ps() > 0
            {
                all[parent].class = Class::Container;
            }
            ancestors.enter(span.id, span.parent_id(), all.len());
            let class = match thread.duty {
                Duty::Programs => Class::Container,
                _ => *classes.entry(span.name_id()).or_insert_with(|| Class::of(span)),
            };
            all.push(Work { nanos: span.nanos(), class, launch: model.launch_of(span).map(|launch| launch.id) });
        }
    }
    all.sort_by_key(|work| work.nanos.start);
    all
}

impl Class {
    fn of(span: Span<'_>) -> Self {
        if is_copy(span.name()) || span.event().arguments().any(|(key, _)| [COPY_DETAILS, FILL_DETAILS].contains(&key))
        {
            Self::Copy
        } else if is_collective(span.name()) {
            Self::Collective
        } else {
            Self::Compute
        }
    }
}

/// The time in which any of this work ran. The work is in order of start.
pub(super) fn covered_ps<'w>(work: impl Iterator<Item = &'w Work>) -> u128 {
    let mut coverage = Coverage::default();
    work.map(|work| picos(&coverage.add(&work.nanos))).sum()
}
