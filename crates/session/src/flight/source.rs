//! What a flight recorder keeps running, and how a snapshot of it becomes a profile.

use std::sync::Arc;
use std::time::Duration;

use tracewright_controller::ProfileOptions;
use tracewright_counter_tracks::internal::start_sampling;
use tracewright_process::internal::{Stocker, has_namesake_of_own_thread};
use tracewright_record::internal::{Address, Selector};
use tracewright_ring::internal::{Arena, Ring, arena_bytes};
use tracewright_sampler::internal::{Allowance, Samplers, Thinning};
use tracewright_traceme::internal::{Records, mute_thread};
use tracewright_xplane::SpaceBuilder;
use tracewright_xplane::internal::whole_run::WholeRun;
use tracewright_xplane::internal::{LastSnapshot, NO_SPAN_NAMED, tally};

use super::FlightRecorderBuilder;
use crate::device::DeviceClocks;
use crate::device::cuda::{Cuda, CudaPlan};
use crate::program::Description;
use crate::samplers::SamplerPlan;
use crate::whole_run::{self, Keeper, Past};
use crate::{Profile, recorded};

/// Every release of Tracewright saves its snapshots on a thread of this name.
pub(super) const SAVER_THREAD: &str = "flight-recorder";
/// This gives counters' samples, of up to 32 bytes, an eighth of the ring's size, and those of vitals a sixteenth.
const RING_BYTES_FOR_EACH_SAMPLE: usize = 256;
const MIN_SAMPLES: usize = 4096;
/// A counter's sample and a vital's together.
const BYTES_OF_BOTH_SAMPLES: usize = 32 + 16;

fn samples_allowed(memory_budget: usize) -> usize {
    MIN_SAMPLES.max(memory_budget / RING_BYTES_FOR_EACH_SAMPLE)
}

/// What a ring of this budget, its samples and its whole run take of a file.
pub(super) fn bytes_in_file(memory_budget: usize) -> usize {
    let samples = samples_allowed(memory_budget) * BYTES_OF_BOTH_SAMPLES;
    arena_bytes(memory_budget).saturating_add(samples).saturating_add(whole_run::bytes_in_file(memory_budget))
}

#[derive(Debug)]
pub(super) struct Source {
    pub(super) keeper: Option<Keeper>,
    pub(super) ring: Arc<Ring>,
    pub(super) device_clocks: Option<DeviceClocks>,
    samplers: Arc<Samplers>,
    counters: Samplers,
    cuda: Arc<Cuda>,
    _stocker: Option<Stocker>,
    options: ProfileOptions,
    limits: Vec<(String, Duration)>,
    pub(super) family: Description,
}

pub(super) struct Snapshot {
    pub(super) profile: Profile,
    /// Whether it has a span that is over its limit.
    pub(super) has_offender: bool,
}

/// What a snapshot is taken for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// The caller gets it, so the recorder still owes its incidents to the log folder.
    ForCaller,
    Trigger,
    /// The ring stands in for a session, and this is its end.
    WholeRun,
    Last(LastSnapshot),
}

impl Source {
    pub(super) fn start(
        builder: &FlightRecorderBuilder,
        samplers: &SamplerPlan,
        cuda: &CudaPlan,
        file: Option<Arc<Arena>>,
    ) -> Self {
        let options = builder.options.clone();
        let limits = builder.triggers.as_ref().map(|triggers| triggers.limits.clone()).unwrap_or_default();
        let plan = recorded::plan(&options);
        let device_clocks = plan.takes_devices.then(DeviceClocks::watch);
        // A file's pages have been faulted in already.
        let needs_stocker = file.is_none();
        let allowance = Allowance { samples: samples_allowed(plan.memory_budget), thinning: Thinning::OlderHalf, file };
        let cuda = Arc::new(cuda.start(&allowance));
        let samplers = Arc::new(samplers.start(&allowance));
        let ring = Arc::new(Ring::start(plan, builder.max_age, &limits, allowance.file.clone()));
        let past = Past::of_flight_recorder(Arc::clone(&ring), plan.memory_budget, builder.max_age);
        let start_keeper =
            || Keeper::start(plan, past, &limits, Arc::clone(&samplers), Arc::clone(&cuda), allowance.file.clone());
        let (keeper, mut counters) = ((plan.filter.level > 0).then(start_keeper), Samplers::default());
        if let Some(tracks) = &builder.counter_tracks {
            start_sampling(tracks, allowance, &mut counters);
        }
        Self {
            keeper,
            ring,
            device_clocks,
            samplers,
            counters,
            cuda,
            _stocker: needs_stocker.then(|| Stocker::start(mute_thread)).flatten(),
            options,
            limits,
            family: builder.family.clone(),
        }
    }

    /// `None` in the child of a `fork`.
    pub(super) fn snapshot_now(&self) -> Option<Profile> {
        Some(self.snapshot(self.ring.snapshot()?, Vec::new(), Purpose::ForCaller).profile)
    }

    /// `warnings` come first in the profile.
    pub(super) fn snapshot(&self, mut records: Records, mut warnings: Vec<String>, purpose: Purpose) -> Snapshot {
        self.samplers.add_to(&mut records);
        self.counters.add_to(&mut records);
        if let Some(clocks) = &self.device_clocks {
            records.add_notes(clocks.anchors());
        }
        let (offender, missing_names) = self.look_for_watched_spans(&records);
        records.window.trigger = offender.map(|(address, _)| address);
        let hung = offender.and_then(|(address, is_open)| is_open.then_some(address));
        let mut whole_run =
            self.keeper.as_ref().and_then(|keeper| keeper.read(&records, hung, purpose != Purpose::ForCaller));
        if let Some(WholeRun { totals: Some(totals), .. }) = &mut whole_run {
            totals.has_outgrown_budget = purpose == Purpose::WholeRun && records.overwritten_events > 0;
        }
        let has_incidents =
            whole_run.iter().flat_map(|whole_run| &whole_run.incidents).any(|incidents| incidents.count > 0);
        let last = if let Purpose::Last(kind) = purpose { Some(kind) } else { None };
        // A name that the run has had is spelt right, and its worst requests are kept.
        let paths = whole_run.iter().flat_map(|whole_run| &whole_run.totals).flat_map(|totals| &totals.paths);
        let missing_names = missing_names.into_iter().filter(|&name| paths.clone().all(|path| path.name != name));
        warnings.extend(missing_names.map(|name| format!("{NO_SPAN_NAMED} {name}, which a trigger watches for.")));
        if purpose == Purpose::Trigger && has_namesake_of_own_thread(SAVER_THREAD) {
            warnings.push(
                "Another library of this process records too, and its spans are only in its own snapshots.".into(),
            );
        }
        self.cuda.add_to(&mut records);

        let stopped = records.stopped();
        let remedy = format!("Make the ring larger than {} bytes.", self.options.memory_budget);
        let data = recorded::write(records, &self.options, &remedy, |first_event| {
            let mut data = SpaceBuilder::new(first_event);
            let facts = tally(&mut data);
            (facts.is_snapshot, facts.last_snapshot) = (purpose != Purpose::WholeRun, last);
            (facts.whole_run, facts.program) = (whole_run, self.family.clone());
            warnings.into_iter().for_each(|warning| data.add_warning(warning));
            data
        });
        Snapshot {
            profile: Profile::finish(data, stopped, &self.options),
            has_offender: offender.is_some() || has_incidents,
        }
    }

    /// The span that the snapshot is about with whether it is open, and the watched names that it lacks.
    ///
    /// That span is the one that raised the alarm, or else the one that is furthest over its limit. Spans that are
    /// still open come first among those, since a request that hangs is why a watchdog calls.
    fn look_for_watched_spans(&self, records: &Records) -> (Option<(Address, bool)>, Vec<&str>) {
        if self.limits.is_empty() {
            return (None, Vec::new());
        }
        let mut worst = None;
        let mut is_seen = vec![false; self.limits.len()];
        let limits: Vec<_> = self.limits.iter().map(|(text, limit)| (Selector::new(text), limit)).collect();
        records.visit(|event| {
            for ((_, limit), is_seen) in
                limits.iter().zip(&mut is_seen).filter(|((selector, _), _)| event.is_selected_by(selector))
            {
                *is_seen = true;
                let over = Duration::from_nanos(event.nanos.end - event.nanos.start).saturating_sub(**limit);
                if event.is_trigger || !over.is_zero() {
                    worst = worst.max(Some((event.is_trigger, event.is_clipped, over, event.address)));
                }
            }
        });
        let missing = self.limits.iter().zip(is_seen).filter(|&(_, is_seen)| !is_seen);
        (worst.map(|(_, is_open, _, address)| (address, is_open)), missing.map(|((name, _), _)| &**name).collect())
    }
}
