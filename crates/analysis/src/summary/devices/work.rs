//! Gathers a device's work from its streams, and tells computing from copying and communicating.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use tracewright_model::internal::stretch::{Coverage, picos};
use tracewright_model::internal::{Ancestors, Duty, Kind, Model, Phase, Span, SpanId, Thread};
use tracewright_record::internal::keys::{COPY_DETAILS, FILL_DETAILS};

use crate::names::{is_collective, is_copy, is_drivers};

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
    /// Whether it is one of a TPU's operations, whose time is in a program's too.
    pub(super) is_in_program: bool,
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
            let (launch, is_in_program) =
                (model.launch_of(span).map(|launch| launch.id), thread.duty == Duty::Operations);
            all.push(Work { nanos: span.nanos(), class, launch, is_in_program });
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

/// The name that launched the most of this work, and its part. A call of the driver counts for the span around it.
pub(super) fn main_launcher(work: &[Work], model: &Model<'_>) -> Option<(String, f64)> {
    let (mut by_name, mut drivers) = (HashMap::<_, u128>::default(), HashMap::default());
    let work = || work.iter().filter(|work| !work.is_in_program);
    for (launch, nanos) in work().filter_map(|work| Some((model.table.span(work.launch?), &work.nanos))) {
        let mut outwards = std::iter::successors(Some(launch), |span| span.parent());
        let is_programs = |span: &Span<'_>| !*drivers.entry(span.name_id()).or_insert_with(|| is_drivers(span.name()));
        if let Some(launcher) = outwards.find(is_programs).filter(|launcher| !launcher.is_step()) {
            *by_name.entry(launcher.name_id().index()).or_default() += picos(nanos);
        }
    }
    let (name, launched_ps) = by_name.into_iter().max_by_key(|&(name, picos)| (picos, Reverse(name)))?;
    let all_ps: u128 = work().map(|work| picos(&work.nanos)).sum();
    Some((model.table.names.all()[name].into(), launched_ps as f64 / all_ps.max(1) as f64))
}

/// The names of a TPU's programs. Its rows have their time twice, since they have their operations too.
pub(super) fn programs(threads: &[Thread<'_>], model: &Model<'_>) -> HashSet<String> {
    let programs = threads.iter().filter(|thread| thread.duty == Duty::Programs);
    let names: HashSet<_> = programs.flat_map(|thread| model.table.spans_of(thread)).map(Span::name).collect();
    names.into_iter().map(String::from).collect()
}
