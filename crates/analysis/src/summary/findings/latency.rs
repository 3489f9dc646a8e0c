//! The findings about how long steps and requests take.

use crate::Question;
use crate::finding::{Finding, Topic, name};
use crate::summary::StepSummary;
use crate::summary::highlights::{GroupTally, Repeated};
use crate::text::{counted, in_group, time};

const MAX_KINDS: usize = 2;
/// A kind of step gets a finding if it takes one part in so many of the time of the longest kind.
const NOTABLE_PARTS: u128 = 10;

/// `all` come with the longest in total first.
pub(crate) fn of_steps(all: &[StepSummary], question: &Question) -> Vec<Finding> {
    // A step around the whole run says less than the steps that repeat within it.
    let repeated = all.iter().filter(|steps| steps.count > 1 || all.iter().all(|steps| steps.count == 1));
    let most_ps = repeated.clone().next().map_or(0, |steps| steps.total_ps);
    let describe = |steps: &StepSummary| {
        let has_groups = all.iter().any(|other| other.name == steps.name && other.group.is_some());
        let title =
            if has_groups { in_group(&steps.name, steps.group.as_deref(), question) } else { steps.name.clone() };
        let mut text = spread(&title, steps.count, [steps.max_ps, steps.p99_ps, steps.p50_ps]);
        if let Some((key, picos)) = question.per.as_ref().zip(steps.per_unit_ps) {
            text += &format!(" That is {} for each unit of {}.", time(picos), name(key));
        }
        if let Some(hint) = &steps.hint {
            text += &format!(" {}", hint.sentence());
        }
        Finding::new(Topic::Latency, text)
    };
    repeated.take(MAX_KINDS).filter(|steps| NOTABLE_PARTS * steps.total_ps >= most_ps).map(describe).collect()
}

pub(super) fn of_requests(requests: &Repeated) -> Finding {
    Finding::new(Topic::Latency, spread(&title_of(requests), requests.count, requests.picos))
}

/// The requests of the first few groups that have any.
pub(super) fn of_groups<'a>(groups: impl Iterator<Item = &'a GroupTally>, question: &Question) -> Vec<Finding> {
    let describe = |group: &GroupTally| {
        let requests = group.requests.as_ref()?;
        let title = in_group(&title_of(requests), group.value.as_deref(), question);
        Some(Finding::new(Topic::Latency, spread(&title, requests.count, requests.picos)))
    };
    groups.filter_map(describe).take(MAX_KINDS).collect()
}

pub(super) fn of_stand_in(calls: &Repeated) -> Finding {
    let spread = spread(&title_of(calls), calls.count, calls.picos);
    Finding::new(Topic::Latency, spread + " The profile has no steps, and no span that repeats takes longer.")
}

fn title_of(Repeated { path, .. }: &Repeated) -> String {
    if path.depth() > 0 { path.to_string() } else { path.span_name().into() }
}

fn spread(title: &str, count: u64, longest_first: [u64; 3]) -> String {
    let (title, times, [max, p99, p50]) = (name(title), counted(count, "time"), longest_first.map(time));
    match count {
        1 => format!("{title} ran once and took {p50}."),
        2 => format!("{title} ran twice, and took {p50} and {max}."),
        // The 99th percentile of fewer is their longest.
        ..100 => format!("{title} ran {times}, and took {p50} at the median and {max} at most."),
        _ => format!("{title} ran {times}, and took {p50} at the median, {p99} at p99 and {max} at most."),
    }
}
