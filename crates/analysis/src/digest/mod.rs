//! All that a report says of one profile, from one model of it.

mod argument;
mod comparison;
mod flames;
mod latencies;
mod periods;
mod sections;
mod tracks;

use std::cmp::Reverse;

use tracewright_model::internal::Model;
use tracewright_process::internal::parallel;
use tracewright_record::internal::keys::{IS_STEP, REQUEST, STEP_NAME};
use tracewright_xplane::Space;
use tracewright_xplane::internal::{argument_keys, has_heap};

pub use self::argument::{Argument, ArgumentValues};
pub use self::comparison::{ComparedRow, Comparison};
pub use self::flames::Frame;
pub use self::latencies::{Latencies, Timing};
pub use self::periods::{LatencyOverRun, PeriodTimes};
pub use self::sections::{Hosts, SlowSection};
pub use self::tracks::{Plot, Scale};
use crate::flame::Functions;
use crate::slowest::waterfall::Waterfall;
use crate::slowest::{SlowStep, SlowestOptions, has_requests, model_for};
pub use crate::summary::row_view::ShownRow;
use crate::summary::{MAX_TABLE_ROWS, PlaneSummary, SortBy, SummaryOptions, row_view};
use crate::whole_run::watched_name;
use crate::{SelectionError, Slowest, Summary};

/// A span with more calls than this does not stand in for the steps of a profile that has none.
const MOST_CALLS_OF_A_STAND_IN: u64 = 1_000_000;

/// One host's profile, boiled down.
#[derive(Debug)]
pub struct Digest {
    /// What `summary` gives for the same flags, with the heap's figures if the profile has any.
    pub summary: Summary,
    /// The vitals and counters that are worth drawing, and how many other counters there are.
    pub tracks: (Vec<Plot>, usize),
    /// One tree for each of the first few planes, and one for the samples in no span.
    pub flames: Vec<Frame>,
    /// The times of the first few kinds of step.
    pub latencies: Vec<Latencies>,
    /// The steps' times over the whole run, if the profile's events are not all of it.
    pub over_run: Vec<LatencyOverRun>,
    /// Only with the steps that stand out.
    slowest: Option<(Slowest, Vec<Waterfall>)>,
}

impl Digest {
    /// # Errors
    ///
    /// If the options select nothing.
    pub fn of(space: &Space, options: &SlowestOptions) -> Result<Self, SelectionError> {
        let with_root = |root: &str| {
            let mut options = options.clone();
            options.root = Some(root.into());
            options
        };
        if options.root.is_none() {
            if let Some(root) = watched_name(space) {
                return Self::with_requests(space, options, &with_root(&root));
            } else if has_requests(space)
                && let Ok(digest) = Self::with_requests(space, options, &with_root(REQUEST))
            {
                return Ok(digest);
            }
        }
        let mut digest = Self::of_model(&model_for(space, options)?, options, true, Some(options))?;
        if let Some(root) = digest.name_of_stand_in() {
            let options = with_root(&root);
            // The totals may name a span of which neither an event nor a request has been kept.
            if let Ok(model) = model_for(space, &options) {
                digest.set_steps(explain(&model, &options), &model, &options);
            }
        }
        Ok(digest)
    }

    /// The requests that `rooted` names are the ones to explain, though the user's own options have no root.
    fn with_requests(space: &Space, options: &SlowestOptions, rooted: &SlowestOptions) -> Result<Self, SelectionError> {
        let has_steps =
            space.planes().iter().flat_map(argument_keys).any(|(_, key)| key == IS_STEP || key == STEP_NAME);
        // The numbers of --step are those of the requests.
        if has_steps
            && options.steps.is_none()
            && let Ok(model) = model_for(space, options)
        {
            let are_the_steps =
                model.steps.all.iter().all(|step| Some(model.steps.name(step.series)) == rooted.root.as_deref())
                    && !model.steps.all.is_empty()
                    && model.table.threads.iter().all(|thread| !thread.holds_activities());
            let mut digest = Self::of_model(&model, options, true, are_the_steps.then_some(rooted))?;
            if !are_the_steps {
                drop(model);
                let model = model_for(space, rooted)?;
                digest.set_steps(explain(&model, rooted), &model, rooted);
            }
            return Ok(digest);
        }
        Self::of_model(&model_for(space, rooted)?, options, false, Some(rooted))
    }

    /// The summary [`takes_steps`](Summary::of_model) or not. The model's steps are explained by the options `of_steps`.
    fn of_model(
        model: &Model<'_>,
        options: &SlowestOptions,
        takes_steps: bool,
        of_steps: Option<&SlowestOptions>,
    ) -> Result<Self, SelectionError> {
        let of_summary = SummaryOptions {
            memory: has_heap(model.space),
            // Only the table of memory keeps this order.
            sort: SortBy::LiveBytes,
            outline_parts: Some(flames::LEAST_PARTS),
            ..options.selection.clone().into()
        };
        let (summary, explained) = parallel::join(
            model.table.count(),
            || Summary::of_model(model, &of_summary, takes_steps),
            || of_steps.map(|options| (explain(model, options), options)),
        );
        let summary = summary?;
        // Samples are added up by path, so they cannot follow a narrower selection or a wider one.
        let functions = if of_summary.selects_every_call() && summary.health.whole_run.is_none() {
            Functions::of(model, flames::MAX_DEPTH)
        } else {
            Functions::default()
        };
        let (flames, tracks) = (flames::of(&summary, &functions), tracks::of(model));
        let mut digest = Self { summary, tracks, flames, latencies: Vec::new(), over_run: Vec::new(), slowest: None };
        if let Some((explained, options)) = explained {
            digest.set_steps(explained, model, options);
        }
        Ok(digest)
    }

    fn set_steps(&mut self, explained: Explained, model: &Model<'_>, options: &SlowestOptions) {
        (self.slowest, self.latencies) = explained;
        self.over_run = LatencyOverRun::of(model.space, options.root.as_deref(), self.slow_steps());
    }

    /// The steps that stand out, worst first.
    pub fn slow_steps(&self) -> &[SlowStep] {
        self.slowest.as_ref().map_or(&[], |(slowest, _)| &slowest.slowest)
    }

    /// The rows that have the most time, each with its plane, and how many other rows take any time.
    pub fn longest_rows(&self) -> (Vec<(&PlaneSummary, ShownRow<'_>)>, usize) {
        let (planes, mut rows) = (|| self.summary.planes.iter(), Vec::new());
        for plane in planes() {
            let shown = plane.rows.chunk_by(|a, b| a.group == b.group).flat_map(row_view::of);
            rows.extend(shown.filter(|row| row.calls.count > 0).map(|row| (plane, row)));
        }
        rows.sort_by_key(|(_, row)| Reverse(row.calls.outermost_ps.max(row.place.device_ps.unwrap_or(0))));
        let left_out = rows.drain(MAX_TABLE_ROWS.min(rows.len())..).len();
        (rows, left_out + planes().map(|plane| plane.outline.omitted_rows).sum::<usize>())
    }

    fn name_of_stand_in(&self) -> Option<String> {
        let (calls, health) = (self.summary.stand_in()?, &self.summary.health);
        let events = if health.whole_run.is_some() { calls.count.min(health.events) } else { calls.count };
        (self.summary.steps.is_empty() && events <= MOST_CALLS_OF_A_STAND_IN).then(|| calls.path.span_name().into())
    }
}

type Explained = (Option<(Slowest, Vec<Waterfall>)>, Vec<Latencies>);

/// Neither result has anything if no step is selected.
fn explain(model: &Model<'_>, options: &SlowestOptions) -> Explained {
    let mut found = Slowest::of_model(model, options).ok();
    if let Some((slowest, waterfalls)) = &mut found {
        let steps = std::mem::take(&mut slowest.slowest).into_iter().zip(std::mem::take(waterfalls));
        (slowest.slowest, *waterfalls) = steps.filter(|(step, _)| slowest.is_notable(step)).unzip();
    }
    let slow = found.as_ref().map_or(&[][..], |(slowest, _)| &slowest.slowest);
    let latencies = Latencies::of(model, slow, &options.question);
    (found, latencies)
}
