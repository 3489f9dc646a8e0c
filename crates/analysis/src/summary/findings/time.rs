//! The findings about where a plane's time went.

use tracewright_model::internal::readable;

use crate::finding::{Finding, Topic, listed, name};
use crate::names::{is_collective, is_wait};
use crate::summary::functions::library_of_unnamed;
use crate::summary::highlights::NameTally;
use crate::summary::{DeviceSummary, FunctionShare, InsideSummary, PlaneSummary, Summary};
use crate::text::{counted, percent, short_labels, time};

const MAX_NAMED: usize = 3;
/// After the first, a name or a group is mentioned from this share.
const NOTABLE_SHARE: f64 = 0.05;
/// The spans that launch work are named from this share of it, and so is the CPU time of threads without spans.
const LARGE_SHARE: f64 = 0.25;

impl Summary {
    /// `None` if the filters leave no self time to speak of.
    pub(super) fn time_finding(&self, plane: &PlaneSummary, device: Option<&DeviceSummary>) -> Option<Finding> {
        if let Some(device) = device
            && plane.highlights.leaders.iter().any(|leader| device.programs.contains(&leader.name))
            && let Some(finding) = of_operations(plane, device)
        {
            return Some(finding);
        }
        let share = |picos: u128| picos as f64 / plane.program_ps as f64;
        let mut parts = Vec::new();
        if let Some(key) = &self.options.question.group_by {
            for group in &plane.highlights.groups {
                let what = match &group.value {
                    Some(value) => name(format!("{key} = {value}")),
                    None => format!("spans without {}", name(key)),
                };
                parts.push((share(group.self_ps), what));
            }
            parts.retain(|&(share, _)| share > 0.0);
            parts.sort_by(|a, b| b.0.total_cmp(&a.0));
        }
        if parts.is_empty() {
            let leaders = &plane.highlights.leaders[..plane.highlights.leaders.len().min(MAX_NAMED)];
            let names: Vec<_> = leaders.iter().map(|leader| readable(&leader.name)).collect();
            let labels = short_labels(names.iter().map(|name| &**name));
            parts.extend(
                leaders.iter().zip(labels).map(|(leader, label)| (share(leader.self_ps), named(leader, &label))),
            );
        }
        let place =
            if plane.is_host() { "in the host's spans".into() } else { format!("of work on {}", name(&plane.name)) };
        let mut text = format!("Of the {} {place}, {}.", time(plane.program_ps), went_to(parts)?);

        if let Some((launcher, share)) = device.and_then(|device| device.main_launcher.as_ref())
            && *share >= LARGE_SHARE
            && self.options.thread.is_none()
            && plane.highlights.leaders.iter().all(|leader| leader.name != *launcher)
        {
            text += &format!(" {} of the device's work was launched by {}.", percent(*share), name(readable(launcher)));
        }
        let unseen: f64 = self.threads.iter().filter(|thread| !thread.has_spans).map(|thread| thread.share).sum();
        if plane.is_host() && unseen >= LARGE_SHARE {
            text += &format!(" Threads without spans had {} of the CPU time.", percent(unseen));
        }
        Some(Finding::new(Topic::Time, text))
    }
}

/// A TPU's rows have its time both in programs and in their operations, so a share of those rows would mislead.
fn of_operations(plane: &PlaneSummary, device: &DeviceSummary) -> Option<Finding> {
    let operations = plane.highlights.leaders.iter().filter(|leader| !device.programs.contains(&leader.name));
    let operations: Vec<_> = operations.take(MAX_NAMED).collect();
    // An instruction is called by the name before its `=`.
    let labels = short_labels(operations.iter().map(|leader| leader.name.split(" = ").next().unwrap_or_default()));
    let part =
        |(leader, label): (&&NameTally, String)| format!("{} in {}", time(leader.self_ps), named(leader, &label));
    let parts: Vec<_> = operations.iter().zip(labels).map(part).collect();
    (!parts.is_empty()).then(|| Finding::new(Topic::Time, format!("{} spent {}.", name(&plane.name), listed(parts))))
}

/// `functions` come with the greatest self time first.
pub(super) fn of_functions(inside: &InsideSummary, functions: &[FunctionShare]) -> Option<Finding> {
    // An address in a stripped library says nothing, so those are added up.
    let mut shares = Vec::<(f64, &str, &str)>::new();
    for function in functions {
        match library_of_unnamed(&function.name) {
            Some(library) => match shares.iter_mut().find(|(_, known, aside)| *known == library && !aside.is_empty()) {
                Some((share, ..)) => *share += function.self_share,
                None => shares.push((function.self_share, library, " (its functions without names)")),
            },
            None if shares.len() < 2 * MAX_NAMED => shares.push((function.self_share, &function.name, "")),
            None => {}
        }
    }
    shares.sort_by(|a, b| b.0.total_cmp(&a.0));
    let labels = short_labels(shares.iter().map(|&(_, name, _)| name));
    let parts =
        went_to(shares.iter().zip(labels).map(|(&(share, _, aside), label)| (share, name(label) + aside)).collect())?;
    Some(Finding::new(
        Topic::Time,
        format!("Of the {} of CPU time in {}, {parts}.", time(inside.cpu_ps), name(&inside.name)),
    ))
}

/// A figure that no one row has says that it is a sum.
fn named(leader: &NameTally, label: &str) -> String {
    let sum = (leader.rows > 1).then(|| format!("the sum of {}", counted(leader.rows as u64, "row")));
    let kind = if is_collective(&leader.name) { "a collective" } else { "a wait" };
    let needs_kind = is_wait(&leader.name) && !leader.name.to_ascii_lowercase().contains("wait");
    let asides = Vec::from_iter(needs_kind.then(|| kind.to_owned()).into_iter().chain(sum));
    if asides.is_empty() { name(label) } else { format!("{} ({})", name(label), asides.join(", ")) }
}

/// Such as `60.0% went to a and 30.0% to b`, from parts with the greatest share first.
fn went_to(parts: Vec<(f64, String)>) -> Option<String> {
    let mut parts = parts.into_iter().take(MAX_NAMED);
    let first = parts.next().map(|(share, what)| format!("{} went to {what}", percent(share)))?;
    let others =
        parts.filter(|&(share, _)| share >= NOTABLE_SHARE).map(|(share, what)| format!("{} to {what}", percent(share)));
    Some(listed([first].into_iter().chain(others).collect()))
}
