//! All that a report says of one profile, from one survey of it.

mod argument;
mod comparison;
mod death;
mod findings;
mod flames;
mod latencies;
mod memory;
mod sections;
mod sentence;
mod tracks;

use std::{panic, thread};

use tracewright_xplane::Space;
use tracewright_xplane::internal::{has_event_named, has_heap};

pub use self::argument::{Argument, ArgumentValues};
pub use self::comparison::{ComparedRow, Comparison};
pub use self::flames::Frame;
pub use self::latencies::{Latencies, Timing};
pub use self::sections::{Hosts, SlowSection};
pub use self::sentence::{Finding, Topic};
pub use self::tracks::{Track, Units};
use crate::flame::Functions;
use crate::reading::Reading;
use crate::sampled::Samples;
use crate::slowest::waterfall::Waterfall;
use crate::slowest::{SlowestOptions, trigger_name};
use crate::summary::{SortBy, SummaryOptions};
use crate::timeline::StepFilter;
use crate::{SelectionError, Slowest, Summary};

/// Spans of this name are the steps, unless others are asked for.
const REQUEST: &str = "request";
/// In a profile without steps, an outermost span stands in for them if it has this many calls.
const CALLS_OF_A_STAND_IN: std::ops::RangeInclusive<u64> = 3..=1_000_000;

/// One host's profile, boiled down.
#[derive(Debug)]
pub struct Digest {
    /// With the heap's figures, if the profile has any.
    pub summary: Summary,
    /// The vitals and counters that are worth drawing, and how many other counters there are.
    pub tracks: (Vec<Track>, usize),
    /// One tree for each of the first few planes, and one for the samples in no span.
    pub flames: Vec<Frame>,
    /// Those of the first few kinds of step.
    pub latencies: Vec<Latencies>,
    slowest: Option<(Slowest, Vec<Waterfall>)>,
    /// The name of the spans that were taken as the steps without being asked for.
    stand_in: Option<String>,
}

impl Digest {
    /// # Errors
    ///
    /// If the options select nothing.
    pub fn of(space: &Space, options: &SlowestOptions) -> Result<Self, SelectionError> {
        if let Some(root) = options.root.as_deref().or_else(|| trigger_name(space)) {
            return Self::with_root(space, Some(root), options);
        }
        // A counter may have that name too.
        let has_requests = space.planes().iter().any(|plane| has_event_named(plane, REQUEST));
        if let Some(Ok(digest)) = has_requests.then(|| Self::with_root(space, Some(REQUEST), options)) {
            return Ok(digest);
        }
        let mut digest = Self::with_root(space, None, options)?;
        if let Some(root) = digest.name_of_stand_in() {
            let filter = StepFilter { root: Some(&root), warmup: 0, numbers: None };
            let explain = |reading: &Reading<'_>| Ok(explain(reading, reading.samples().as_ref(), options));
            (digest.slowest, digest.latencies) = Reading::with(space, &filter, &options.question, explain)?;
            digest.stand_in = Some(root);
        }
        Ok(digest)
    }

    fn with_root(space: &Space, root: Option<&str>, options: &SlowestOptions) -> Result<Self, SelectionError> {
        let (warmup, question) = (options.warmup, options.question.clone());
        let of_summary = SummaryOptions {
            root: root.map(String::from),
            steps: options.steps.clone(),
            warmup,
            question,
            memory: has_heap(space),
            // Only the table of memory keeps this order.
            sort: SortBy::LiveBytes,
            ..Default::default()
        };
        Reading::with(
            space,
            &StepFilter { root, warmup, numbers: options.steps.as_ref() },
            &options.question,
            |reading| {
                let samples = reading.samples();
                // Each of the two walks every event, and neither needs the other.
                let (summary, explained) = thread::scope(|scope| {
                    let explaining = scope.spawn(|| explain(reading, samples.as_ref(), options));
                    (Summary::of_reading(reading, samples.as_ref(), &of_summary), explaining.join())
                });
                let (summary, (slowest, latencies)) =
                    (summary?, explained.unwrap_or_else(|cause| panic::resume_unwind(cause)));
                // Samples are added up by path, so they cannot follow a narrower selection.
                let functions =
                    Functions::of(samples.as_ref().filter(|_| of_summary.selects_every_call()), flames::MAX_DEPTH);
                let (flames, tracks) = (flames::of(&summary, &functions), tracks::of(reading));
                Ok(Self { summary, tracks, flames, latencies, slowest, stand_in: None })
            },
        )
    }

    /// Without steps: the host's outermost span that repeats and takes longest. Parents that ran once are passed over.
    fn name_of_stand_in(&self) -> Option<String> {
        let host = self.summary.planes.iter().find(|plane| plane.name.starts_with("/host:"));
        let rows = host.filter(|_| self.summary.steps.is_empty())?.rows.iter();
        let repeated = rows.filter(|row| row.count >= *CALLS_OF_A_STAND_IN.start() && !row.is_profilers_own);
        let longest = repeated.max_by_key(|row| (row.outermost_ps, std::cmp::Reverse(row.path.depth())))?;
        let name = longest.path.name();
        let name = name.strip_suffix(" (lifetime)").filter(|_| longest.is_activity).unwrap_or(name);
        (CALLS_OF_A_STAND_IN.contains(&longest.count) && longest.p50_ps.is_some()).then(|| name.into())
    }
}

/// Neither has anything if no step is selected.
fn explain(
    reading: &Reading<'_>,
    samples: Option<&Samples>,
    options: &SlowestOptions,
) -> (Option<(Slowest, Vec<Waterfall>)>, Vec<Latencies>) {
    let slowest = Slowest::of_reading(reading, samples, options).ok();
    let slow = slowest.as_ref().map_or(&[][..], |(slowest, _)| &slowest.slowest);
    let latencies = Latencies::of(reading, slow, &options.question);
    (slowest, latencies)
}
