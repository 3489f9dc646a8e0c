//! All that a report says of one profile, from one model of it.

mod argument;
mod comparison;
mod death;
mod findings;
mod flames;
mod latencies;
mod memory;
mod periods;
mod sections;
mod sentence;
mod tracks;

use tracewright_model::internal::Model;
use tracewright_process::internal::parallel;
use tracewright_record::internal::keys::REQUEST;
use tracewright_xplane::Space;
use tracewright_xplane::internal::whole_run::kept_requests;
use tracewright_xplane::internal::{has_event_named, has_heap};

pub use self::argument::{Argument, ArgumentValues};
pub use self::comparison::{ComparedRow, Comparison};
pub use self::flames::Frame;
pub use self::latencies::{Latencies, Timing};
pub use self::periods::{LatencyOverRun, PeriodTimes};
pub use self::sections::{Hosts, SlowSection};
pub use self::sentence::{Finding, Topic};
pub use self::tracks::{Plot, Scale};
use crate::flame::Functions;
use crate::slowest::waterfall::Waterfall;
use crate::slowest::{SlowestOptions, model_for, watched_name};
use crate::summary::{LEAST_CALLS_OF_A_STAND_IN, MAX_TABLE_ROWS, PlaneSummary, Row, SortBy, SummaryOptions};
use crate::{Selection, SelectionError, Slowest, Summary};

/// A span with more calls than this does not stand in for the steps of a profile that has none.
const MOST_CALLS_OF_A_STAND_IN: u64 = 1_000_000;

/// One host's profile, boiled down.
#[derive(Debug)]
pub struct Digest {
    /// With the heap's figures, if the profile has any.
    pub summary: Summary,
    /// The vitals and counters that are worth drawing, and how many other counters there are.
    pub tracks: (Vec<Plot>, usize),
    /// One tree for each of the first few planes, and one for the samples in no span.
    pub flames: Vec<Frame>,
    /// The times of the first few kinds of step.
    pub latencies: Vec<Latencies>,
    /// The steps' times over the whole run, if the profile's events are not all of it.
    pub over_run: Vec<LatencyOverRun>,
    slowest: Option<(Slowest, Vec<Waterfall>)>,
    /// The name of the spans that were taken as the steps without being asked for.
    stand_in: Option<String>,
}

impl Digest {
    /// # Errors
    ///
    /// If the options select nothing.
    pub fn of(space: &Space, options: &SlowestOptions) -> Result<Self, SelectionError> {
        if let Some(root) = options.root.clone().or_else(|| watched_name(space)) {
            return Self::with_root(space, Some(&root), options);
        }
        // A counter may have that name too.
        let has_requests = space.planes().iter().any(|plane| has_event_named(plane, REQUEST))
            || kept_requests(space).any(|kept| kept.name == REQUEST);
        if let Some(Ok(digest)) = has_requests.then(|| Self::with_root(space, Some(REQUEST), options)) {
            return Ok(digest);
        }
        let mut digest = Self::with_root(space, None, options)?;
        if let Some(root) = digest.name_of_stand_in() {
            let mut selection = Selection::default();
            (selection.root, selection.question) = (Some(root), options.question.clone());
            selection.whole_run = options.whole_run;
            let options = SlowestOptions { selection, top: options.top };
            // The totals may name a span of which neither an event nor a request has been kept.
            if let Ok(model) = model_for(space, &options) {
                (digest.slowest, digest.latencies) = explain(&model, &options);
                digest.over_run = LatencyOverRun::of(space, options.root.as_deref(), digest.slow_steps());
                digest.stand_in = options.selection.root;
            }
        }
        Ok(digest)
    }

    fn with_root(space: &Space, root: Option<&str>, options: &SlowestOptions) -> Result<Self, SelectionError> {
        let mut of_summary = SummaryOptions {
            memory: has_heap(space),
            // Only the table of memory keeps this order.
            sort: SortBy::LiveBytes,
            outline_parts: Some(flames::LEAST_PARTS),
            ..options.selection.clone().into()
        };
        of_summary.root = root.map(String::from);
        let model = &model_for(space, &of_summary)?;
        let options = &SlowestOptions { selection: of_summary.selection.clone(), top: options.top };
        let (summary, (slowest, latencies)) =
            parallel::join(model.table.count(), || Summary::of_model(model, &of_summary), || explain(model, options));
        let summary = summary?;
        // Samples are added up by path, so they cannot follow a narrower selection or a wider one.
        let functions = if of_summary.selects_every_call() && summary.health.whole_run.is_none() {
            Functions::of(model, flames::MAX_DEPTH)
        } else {
            Functions::default()
        };
        let (flames, tracks) = (flames::of(&summary, &functions), tracks::of(model));
        let mut digest = Self { summary, tracks, flames, latencies, over_run: Vec::new(), slowest, stand_in: None };
        digest.over_run = LatencyOverRun::of(space, root, digest.slow_steps());
        Ok(digest)
    }

    /// The rows that have the most time, each with its plane, and how many other rows have calls.
    pub fn longest_rows(&self) -> (Vec<(&PlaneSummary, &Row)>, usize) {
        let planes = || self.summary.planes.iter();
        let mut rows: Vec<_> = planes().flat_map(|plane| plane.rows.iter().map(move |row| (plane, row))).collect();
        rows.retain(|(_, row)| row.count > 0);
        rows.sort_by_key(|(_, row)| std::cmp::Reverse(row.outermost_ps));
        let left_out = rows.drain(MAX_TABLE_ROWS.min(rows.len())..).len();
        (rows, left_out + planes().map(|plane| plane.outline.omitted_rows).sum::<usize>())
    }

    /// Without steps: the host's outermost span that repeats and takes longest. Parents that ran once are passed over.
    fn name_of_stand_in(&self) -> Option<String> {
        if !self.summary.steps.is_empty() {
            return None;
        }
        let rows = self.summary.planes.iter().find(|plane| plane.name.starts_with("/host:"))?.rows.iter();
        let repeated = rows.filter(|row| row.count >= LEAST_CALLS_OF_A_STAND_IN && !row.is_profilers_own);
        let longest = repeated.max_by_key(|row| (row.outermost_ps, std::cmp::Reverse(row.path.depth())))?;
        let events = if self.summary.health.whole_run.is_some() {
            longest.count.min(self.summary.health.events)
        } else {
            longest.count
        };
        (events <= MOST_CALLS_OF_A_STAND_IN && longest.p50_ps.is_some()).then(|| longest.path.span_name().into())
    }
}

/// Neither result has anything if no step is selected.
fn explain(model: &Model<'_>, options: &SlowestOptions) -> (Option<(Slowest, Vec<Waterfall>)>, Vec<Latencies>) {
    let slowest = Slowest::of_model(model, options).ok();
    let slow = slowest.as_ref().map_or(&[][..], |(slowest, _)| &slowest.slowest);
    let latencies = Latencies::of(model, slow, &options.question);
    (slowest, latencies)
}
