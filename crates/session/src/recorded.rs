//! From the store to a profile: the profiler that records a session, and the writing that snapshots share with it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tracewright_controller::{ProfileOptions, Profiler, ProfilerError};
use tracewright_process::internal::{Stocker, advice};
use tracewright_record::internal::keys::STILL_OPEN;
use tracewright_record::internal::{Decoder, Filter};
use tracewright_ring::internal::open_spans;
use tracewright_sampler::internal::{Allowance, Samplers};
use tracewright_traceme::internal::{Capture, Lost, Plan, Records, mute_thread};
use tracewright_xplane::SpaceBuilder;
use tracewright_xplane::internal::whole_run::WholeRun;
use tracewright_xplane::internal::{Added, GpuGaps, MAX_DISTINCT_NAMES, add_records, tally};

use crate::cpu_times::CpuTimes;
use crate::device::DeviceClocks;
use crate::device::cuda::{Cuda, CudaPlan};
use crate::program::Description;
use crate::samplers::{SamplerOptions, SamplerPlan};
use crate::save::progress::Saving;
use crate::whole_run::{Keeper, Past};

/// A session's allowance of samples of vitals, which take up to 8 MB.
const MAX_VITALS: usize = 500_000;

/// Records a session's host spans, device work, samples and CPU times.
pub(crate) struct Recorder {
    options: ProfileOptions,
    samplers: SamplerOptions,
    adopts_open_spans: bool,
    family: Description,
    running: Option<Running>,
    stopped: Option<(Records, Cuda, Option<WholeRun>)>,
}

struct Running {
    capture: Capture,
    keeper: Option<Keeper>,
    cpu_at_start: Option<CpuTimes>,
    clocks: Option<DeviceClocks>,
    samplers: Arc<Samplers>,
    cuda: Cuda,
    _stocker: Option<Stocker>,
}

impl Recorder {
    pub(crate) fn new(
        options: &ProfileOptions,
        samplers: SamplerOptions,
        adopts_open_spans: bool,
        family: Description,
    ) -> Self {
        Self { options: options.clone(), samplers, adopts_open_spans, family, running: None, stopped: None }
    }
}

impl Profiler for Recorder {
    fn name(&self) -> &str {
        "host spans and device timelines"
    }

    fn start(&mut self) -> Result<(), ProfilerError> {
        let mut plan = plan(&self.options);
        let has_spans = plan.filter.level > 0;
        let clocks = plan.takes_devices.then(DeviceClocks::watch);
        let allowance = Allowance::of_session(MAX_VITALS);
        let cuda_plan = CudaPlan::new(self.samplers.cuda, &self.options);
        let cuda = cuda_plan.start(&allowance);
        let samplers = Arc::new(SamplerPlan::of_session(self.samplers, plan.filter.level).start(&allowance));
        let _stocker = has_spans.then(|| Stocker::start(mute_thread)).flatten();
        let past = has_spans.then(|| Past::of_capture(&mut plan));
        let keeper = past.map(|past| {
            let cuda = Arc::new(cuda_plan.start_ring(past.bytes));
            Keeper::start(plan, past, &[], Arc::clone(&samplers), cuda, None)
        });
        let cpu_at_start = has_spans.then(CpuTimes::at_start).flatten();
        let capture = if has_spans && self.adopts_open_spans {
            Capture::start_adopting(plan, open_spans)
        } else {
            Capture::start(plan)
        };
        if let Some(keeper) = &keeper {
            keeper.watch_capture(capture.room());
        }
        self.running = Some(Running { capture, keeper, cpu_at_start, clocks, samplers, cuda, _stocker });
        Ok(())
    }

    fn stop(&mut self) -> Result<(), ProfilerError> {
        let Some(running) = self.running.take() else { return Ok(()) };
        let mut records = running.capture.stop();
        let mut whole_run = running.keeper.as_ref().and_then(|keeper| keeper.read(&records, None, false));
        if let Some(WholeRun { totals: Some(totals), .. }) = &mut whole_run {
            totals.has_outgrown_budget = records.lost.events > 0;
        }
        if let Some(start) = &running.cpu_at_start
            && let Some(stop) = CpuTimes::at_stop()
        {
            records.add_notes(stop.since(start, &records));
        }
        running.samplers.add_to(&mut records);
        if let Some(clocks) = &running.clocks {
            records.add_notes(clocks.anchors());
        }
        self.stopped = Some((records, running.cuda, whole_run));
        Ok(())
    }

    fn collect_data(&mut self, data: &mut SpaceBuilder) -> Result<(), ProfilerError> {
        let Some((mut records, cuda, whole_run)) = self.stopped.take() else { return Ok(()) };
        // This may wait for the GPU, so it is no part of stopping, which a step's thread does.
        cuda.add_to(&mut records);
        drop(cuda);
        let remedy = format!(
            "Raise the memory budget ({} bytes, {} used), lower the level or capture for less time.",
            self.options.memory_budget, records.bytes
        );
        let origin = data.origin();
        tally(data).whole_run = whole_run;
        tally(data).program.append(&mut self.family);
        data.merge(write(records, &self.options, &remedy, |_| SpaceBuilder::new(origin)));
        Ok(())
    }
}

pub(crate) fn plan(options: &ProfileOptions) -> Plan {
    let &ProfileOptions { level, mask, device_level, memory_budget, .. } = options;
    Plan { filter: Filter { level, mask }, takes_devices: device_level > 0, memory_budget }
}

/// Decodes `records` into the builder that `begin` makes, given the moment of their first event. `remedy` is the
/// advice for events that found no room.
pub(crate) fn write(
    records: Records,
    options: &ProfileOptions,
    remedy: &str,
    begin: impl FnOnce(Instant) -> SpaceBuilder,
) -> SpaceBuilder {
    let _saving = Saving::begin();
    let lost = records.lost;
    let remedy = if lost.was_out_of_memory {
        "The system had no more memory to give; raise its limit, or capture less."
    } else {
        remedy
    };
    let losses = Losses { lost, overwritten_events: records.overwritten_events, remedy, is_recovered: false };
    let clock = (options.level > 0).then(|| records.clock().into());
    let (decoder, origin) = records.into_decoder();
    let mut data = begin(origin);
    decode_into(&mut data, decoder, origin, &losses);
    tally(&mut data).clock = clock;
    if options.level > 0 {
        advice().into_iter().for_each(|warning| data.add_warning(warning));
    }
    data
}

/// What is missing from a recording's chunks.
pub(crate) struct Losses<'a> {
    pub(crate) lost: Lost,
    pub(crate) overwritten_events: u64,
    /// The advice for events that found no room.
    pub(crate) remedy: &'a str,
    /// Whether the process died, with whatever its GPUs had not reported yet.
    pub(crate) is_recovered: bool,
}

/// Adds the events, with the counts and the warnings about them. `origin` is the moment that their times count from.
pub(crate) fn decode_into(
    data: &mut SpaceBuilder,
    decoder: Decoder<'_>,
    origin: Instant,
    Losses { lost, overwritten_events, remedy, is_recovered }: &Losses<'_>,
) {
    let added = add_records(data, decoder, origin);
    let unreported: u64 = added.devices.values().map(|device| device.unreported).sum();
    let overwritten = overwritten_events + added.findings.hidden_events;
    data.add_lost_events(lost.events + lost.stray_events + added.findings.unread_events + unreported);
    data.add_clipped_spans(added.findings.clipped_spans);
    if let Some(GpuGaps { losses, unfinished, is_overwritten, .. }) = added.gpu_gaps {
        let counts = [losses.dropped, losses.mistimed, losses.unstored, unfinished];
        counts.into_iter().for_each(|count| data.add_lost_events(count));
        if is_overwritten {
            data.add_warning(format!("Later GPU work had replaced this snapshot's before it was read. {remedy}"));
        }
        if *is_recovered {
            data.add_warning(
                "GPU work is missing if it had not finished, or had not been collected, when the process ended. That \
                 is the last 0.2 s, and all that was launched after work that never finished.",
            );
        }
    }
    let tally = tally(data);
    tally.overwritten_events = overwritten;
    tally.slept = added.findings.slept;
    let warnings = counted_warnings(lost, overwritten, &added, remedy).into_iter().chain(clock_warnings(&added));
    warnings.chain(added.warnings.iter().cloned()).for_each(|warning| data.add_warning(warning));
}

fn counted_warnings(lost: &Lost, overwritten: u64, added: &Added, remedy: &str) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut warn = |count: u64, what: &str, consequence: &str| {
        if count > 0 {
            warnings.push(format!("{what}: {count}. {consequence}").trim_end().into());
        }
    };
    let findings = &added.findings;
    let events = if added.devices.is_empty() { "Host events" } else { "Host events and launches" };
    warn(lost.events, &format!("{events} lost for lack of room"), remedy);
    warn(
        lost.stray_events,
        &format!("{events} lost outside the budget"),
        "They came from an exiting thread, or from an allocator or a signal handler that interrupted the recorder.",
    );
    warn(
        findings.unread_events,
        "Events lost because the system had no memory to read them",
        "Lower the memory budget.",
    );
    warn(
        findings.damaged_chunks,
        "Chunks of records that were damaged",
        "The events after the damage in each are missing.",
    );
    warn(lost.arguments, "Later arguments and links lost for lack of room", remedy);
    warn(
        findings.dropped_arguments,
        "Later arguments left out",
        "They were beyond 4 MiB for one event, or found no memory.",
    );
    warn(lost.cut_texts, "Events with text that was cut short", "A name may have 256 KiB, and an argument 16 MiB.");
    let limit = format!("beyond the limit of {MAX_DISTINCT_NAMES} different ones, or 8 MiB");
    warn(
        added.renamed_events,
        &format!("Events whose names were {limit}"),
        "They are named (other names), with their own as the argument `name`. Put ids in arguments, not in names.",
    );
    warn(added.arguments_with_new_keys, &format!("Arguments left out because their keys were {limit}"), "");
    warn(
        overwritten,
        "Events from before this snapshot's history",
        "A busy thread's history starts later than a quiet one's, and a span that reaches back beyond it is marked \
         partly_overwritten.",
    );
    warn(
        findings.adopted_spans,
        "Spans that were open before the start, from the flight recorder",
        "They begin at the start, and open_before_start_ns says how long they had been open.",
    );
    warn(findings.clipped_spans, STILL_OPEN, "They end there, and are marked open_at_stop.");
    warn(findings.backward_stamps, "Times that the clock went back", "The order is right, but not the durations.");
    warn(added.lost_stack_samples, "Stack samples lost", "The shares of functions are those of the rest.");
    warn(
        added.lost_heap_samples,
        "Sampled allocations that there was no room to follow",
        "They count as released at once, so live bytes are understated.",
    );
    if let Some(GpuGaps { losses, unfinished, first_unfinished, .. }) = &added.gpu_gaps {
        let first = first_unfinished.as_deref().unwrap_or_default();
        warn(*unfinished, "GPU work that had not finished, and is left out", &format!("The first is {first}."));
        warn(losses.dropped, "Records of GPU work that CUPTI dropped", "Device times are understated.");
        warn(losses.mistimed, "GPU work left out for times that cannot be true", "The wall clock may have been set.");
        warn(losses.unstored, "GPU work lost for lack of room", remedy);
    }
    for device in added.devices.values() {
        let name = &device.name;
        warn(
            device.unreported,
            &format!("Launches on {name} that were not reported before stop, or found no room"),
            "",
        );
        warn(
            device.cut_to_fit,
            &format!("Reports from {name} that end before they start, or lie outside the capture by its clock"),
            "They were cut to fit.",
        );
    }
    warnings
}

fn clock_warnings(added: &Added) -> impl Iterator<Item = String> {
    let pause = |time: Duration, what: &str| {
        (!time.is_zero()).then(|| format!("There is a gap of {time:.1?} in this capture: {what}."))
    };
    let slept = "the system's clock stood still, as it does while the machine sleeps. Durations are right, and a span \
                 that was open across the gap includes it";
    let frozen =
        "the CPU's counter stood still, as it may while a virtual machine is paused. Durations leave the gap out";
    pause(added.findings.slept, slept).into_iter().chain(pause(added.findings.frozen, frozen))
}
