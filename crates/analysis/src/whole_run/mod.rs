//! What a profile knows of its run beyond its events, and which of the two an answer comes from.

pub(crate) mod kept;

use std::collections::BTreeMap;

use tracewright_model::internal::trigger_name;
use tracewright_record::internal::Durations;
use tracewright_record::internal::keys::OVERFLOW_NAME;
use tracewright_xplane::Space;
use tracewright_xplane::internal::is_screened;
use tracewright_xplane::internal::whole_run::incidents;
use tracewright_xplane::internal::whole_run::{self as stored, Footing, PathTotals};

use crate::sharing::without_local_paths;
use crate::text::time;
use crate::{Selection, SelectionError};

/// No recording makes a deeper path, and a damaged file must not make a search quadratic.
const MAX_DEPTH: usize = 5000;

/// The run that some figures cover, when they are from its totals and not from a profile's events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct WholeRun {
    /// How long it had lasted.
    pub duration_ps: u128,
    /// How many spans it had.
    pub spans: u64,
    /// Those of them that found the table of paths full, and count as `(other paths)`.
    pub spans_beyond_paths: u64,
    /// The spans that are not counted, because too many were open at once.
    pub forgotten_spans: u64,
}

/// The totals of a profile's whole run.
pub(crate) struct Totals(pub(crate) stored::Totals);

impl Totals {
    /// Each path's parent comes before it, whatever the file says.
    pub(crate) fn of(space: &Space) -> Option<Self> {
        let mut totals = stored::totals(space)?;
        for (path, earlier) in totals.paths.iter_mut().zip(0..) {
            if path.parent > earlier {
                path.parent = 0;
            }
            if is_screened(space) {
                path.name = without_local_paths(&path.name).into_owned();
            }
        }
        Some(Self(totals))
    }

    /// The totals, if the figures are to come from them. `needs_events` is another option that rules them out.
    pub(crate) fn chosen(
        space: &Space,
        selection: &Selection,
        needs_events: Option<&'static str>,
    ) -> Result<Option<Self>, SelectionError> {
        let question = &selection.question;
        let options = [
            (selection.warmup > 0, "--warmup"),
            (selection.steps.is_some(), "--step"),
            (!question.conditions.is_empty(), "--where"),
            (question.group_by.is_some(), "--group-by"),
            (question.per.is_some(), "--per"),
        ];
        let needs_events = options.into_iter().find(|&(is_set, _)| is_set).map(|(_, flag)| flag).or(needs_events);
        match (needs_events, selection.whole_run) {
            (Some(flag), true) => Err(SelectionError::NotInTotals(flag)),
            (None, true) => Self::of(space).map(Some).ok_or(SelectionError::NoTotals),
            (None, false) if space.lost_events() > 0 || space.overwritten_events() > 0 => {
                Ok(Self::of(space).filter(|totals| totals.0.has_outgrown_budget))
            }
            _ => Ok(None),
        }
    }

    pub(crate) fn whole_run(&self) -> WholeRun {
        let count = |is_counted: fn(&PathTotals) -> bool| {
            let paths = self.0.paths.iter().filter(|path| is_counted(path));
            paths
                .filter_map(|path| path.durations.as_ref())
                .map(|durations| durations.count)
                .fold(0, u64::saturating_add)
        };
        WholeRun {
            duration_ps: 1000 * u128::from(self.0.lasted_ns),
            forgotten_spans: self.0.forgotten_spans,
            spans: count(|_| true),
            spans_beyond_paths: count(|path| path.name == OVERFLOW_NAME),
        }
    }

    /// Whether a path is inside another of its name.
    pub(crate) fn is_inside_namesake(&self, path: &PathTotals) -> bool {
        let parent = |path: &PathTotals| self.0.paths.get((path.parent as usize).checked_sub(1)?);
        std::iter::successors(parent(path), |outer| parent(outer)).take(MAX_DEPTH).any(|outer| outer.name == path.name)
    }

    /// The paths of the spans called `root`, or else of the steps. Of an async span, those are its lifetimes.
    pub(crate) fn paths_of_steps(&self, root: Option<&str>) -> impl Iterator<Item = &PathTotals> {
        let is_lifetime = |path: &PathTotals| path.footing() == Footing::Lifetime;
        let is_async = self.0.paths.iter().any(|path| Some(&*path.name) == root && is_lifetime(path));
        self.0.paths.iter().filter(move |path| match root {
            Some(root) => path.name == root && is_lifetime(path) == is_async && !self.is_inside_namesake(path),
            None => path.is_step,
        })
    }

    /// Whether the selection names a root, and the run had such spans.
    pub(crate) fn has_root(&self, selection: &Selection) -> bool {
        selection.root.is_some() && self.paths_of_steps(selection.root.as_deref()).next().is_some()
    }

    /// The durations of each name of step, in nanoseconds.
    pub(crate) fn steps(&self, root: Option<&str>) -> Vec<(&str, Durations)> {
        let mut by_name = BTreeMap::<&str, Durations>::new();
        for path in self.paths_of_steps(root) {
            by_name.entry(&path.name).or_default().merge(&path.nanos());
        }
        by_name.into_iter().filter(|(_, nanos)| nanos.count > 0).collect()
    }
}

/// A percentile of durations that are in nanoseconds.
pub(crate) fn percentile_ps(nanos: &Durations, percent: usize) -> u64 {
    nanos.percentile(percent, 1e-9).saturating_mul(1000)
}

/// Says which figures cover what, if the profile's events are not all of its run. `subject` is what comes from the
/// totals when `whole_run` says that they were used.
pub(crate) fn coverage(space: &Space, whole_run: Option<WholeRun>, subject: &str) -> Option<String> {
    if let Some(WholeRun { duration_ps, spans, spans_beyond_paths, forgotten_spans }) = whole_run {
        let mut text = format!(
            "{subject} cover the whole run of {}, with {spans} spans; their percentiles are within 3%. \
             Other figures are of the events that were kept.",
            time(duration_ps)
        );
        if spans_beyond_paths > 0 {
            text += &format!(
                " Spans that count as {}, since the table of paths was full: {spans_beyond_paths}.",
                OVERFLOW_NAME
            );
        }
        if forgotten_spans > 0 {
            text += &format!(
                " Spans that are left out, since too many were open at once: {forgotten_spans}. Look for guards that are forgotten."
            );
        }
        return Some(text);
    }
    let totals =
        if space.lost_events() > 0 || space.overwritten_events() > 0 { stored::totals(space)? } else { return None };
    let lasted = time(1000 * u128::from(totals.lasted_ns));
    if totals.has_outgrown_budget {
        Some(format!(
            "{subject} cover only the events that were kept of a run of {lasted}, since its totals cannot answer these options."
        ))
    } else if space.overwritten_events() > 0 {
        Some(format!("{subject} cover only the recent past of a run of {lasted}; --whole-run has all of it."))
    } else {
        None
    }
}

/// The name of the span that a snapshot was saved for. The ring may have overwritten that span by then.
pub(crate) fn watched_name(space: &Space) -> Option<String> {
    trigger_name(space).map(String::from).or_else(|| Some(incidents(space)?.listed.into_iter().next()?.name))
}
