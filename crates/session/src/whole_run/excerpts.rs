//! Makes a small profile of each slow request: its work, that of a few typical requests, the longest of what ran beside
//! them, their kernels, and the vitals and samples of their time.

use std::ops::Range;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use tracewright_record::internal::{DeviceWork, Event, Heap, Sample, Sink, StackSample, Stacks, Subject, Tree};
use tracewright_traceme::internal::Records;
use tracewright_xplane::SpaceBuilder;
use tracewright_xplane::internal::EventWriter;
use tracewright_xplane::internal::whole_run::KeptRequest;

use super::kinds::Candidate;
use super::stretches::Stretches;
use super::trails::Trails;
use super::walk::{Sizes, Walk, Weight, Work, launches};

/// The rules for a cause look at the vitals on each side of a request too.
const VITALS_MARGIN_NS: u64 = 60_000_000;

/// One pass over the past makes so many excerpts. Each builder has tables of its own, which may name thousands of threads.
const AT_ONCE: usize = 4;

pub(super) struct Excerpt {
    pub(super) request: KeptRequest,
    /// The request's begin and end.
    pub(super) stamps: Range<u64>,
}

/// What goes in one excerpt.
struct Selection {
    /// The indices of its requests. The slow one is first.
    requests: Vec<usize>,
    /// The shortest event to keep: of those requests' work, and of what ran beside them.
    least_own_ns: u64,
    least_beside_ns: u64,
    /// When its requests ran, with the margin for vitals.
    stretches: Stretches,
}

impl Selection {
    fn of(slow: usize, trails: &Trails, walk: &Walk<'_>, max_bytes: usize) -> Self {
        let requests: Vec<_> = [slow].into_iter().chain(trails.typical(slow).iter().copied()).collect();
        let least = |sizes: fn(&Work) -> &Sizes, room: usize| {
            let mut bytes = 0;
            let too_many = (0..Sizes::NONE.0.len()).rev().find(|&doubling| {
                bytes += requests.iter().map(|&request| sizes(&walk.work[request]).0[doubling]).sum::<usize>();
                bytes > room
            });
            too_many.map_or(0, |doubling| 1_u64.checked_shl(doubling as u32).unwrap_or(u64::MAX))
        };
        let widened = |&request: &usize| {
            let nanos = &trails.requests[request].nanos;
            nanos.start.saturating_sub(VITALS_MARGIN_NS)..nanos.end + VITALS_MARGIN_NS
        };
        let stretches = requests.iter().map(widened).collect();
        // The rest of the room is for names, vitals and samples.
        let (least_own_ns, least_beside_ns) =
            (least(|work| &work.sizes, max_bytes / 4 * 3), least(|work| &work.sizes_beside, max_bytes / 8));
        Self { requests, least_own_ns, least_beside_ns, stretches }
    }
}

/// The sink that gives each event to the excerpts that want it.
struct Dealer<'a> {
    trails: &'a Trails,
    /// The walk that has seen everything, and the one that goes along with this sink.
    finished: &'a Walk<'a>,
    walk: Walk<'a>,
    hands: Vec<(&'a Selection, EventWriter<'a>)>,
    /// For each excerpt, the correlation ids of the launches that it has.
    launches: Vec<HashSet<u64>>,
    /// The requests that the current event has to do with, each with whether it is that request's work.
    concerned: Vec<(usize, bool)>,
    /// By track, the time and the value of its last point, and for each excerpt whether that has it.
    last_points: HashMap<String, (u64, f64, Vec<bool>)>,
}

pub(super) fn make(records: &Records, trails: &Trails, finished: &Walk<'_>, max_bytes: usize) -> Vec<Excerpt> {
    let slow = (0..trails.requests.len()).filter(|&request| trails.requests[request].excerpt.is_some());
    let selections: Vec<_> = slow.map(|slow| Selection::of(slow, trails, finished, max_bytes)).collect();
    selections
        .chunks(AT_ONCE)
        .flat_map(|selections| make_together(records, selections, trails, finished, max_bytes))
        .collect()
}

fn make_together(
    records: &Records,
    selections: &[Selection],
    trails: &Trails,
    finished: &Walk<'_>,
    max_bytes: usize,
) -> Vec<Excerpt> {
    let (decoder, origin) = records.decoder();
    let mut builders: Vec<_> = selections.iter().map(|_| SpaceBuilder::new(origin)).collect();
    let hands = selections.iter().zip(builders.iter_mut().map(|builder| EventWriter::new(builder, origin))).collect();
    let mut dealer = Dealer {
        trails,
        finished,
        walk: Walk::new(trails),
        hands,
        launches: vec![HashSet::default(); selections.len()],
        concerned: Vec::new(),
        last_points: HashMap::default(),
    };
    decoder.decode(&mut dealer);
    for ((_, mut writer), launches) in dealer.hands.into_iter().zip(&dealer.launches) {
        if let Some(gpus) = trails.kernels.of(launches) {
            writer.gpus(gpus);
        }
        writer.finish();
    }
    let finish = |(selection, mut builder): (&Selection, SpaceBuilder)| {
        let (slow, typical) = selection.requests.split_first()?;
        let (request, name) = (&trails.requests[*slow], trails.name_of(*slow));
        let Candidate { span, is_step, .. } = request.excerpt.clone()?;
        let duration_ns = request.nanos.end - request.nanos.start;
        if selection.least_own_ns > 0 {
            builder.add_warning(format!(
                "The {name} that took {:.1?} was too large to keep whole. Its spans under {:.1?} count as their parents' self time.",
                Duration::from_nanos(duration_ns),
                Duration::from_nanos(selection.least_own_ns)
            ));
        }
        if selection.requests.iter().any(|&request| trails.requests[request].nanos.start < trails.kernels.whole_from) {
            builder.add_warning(format!(
                "The {name} that took {:.1?} may lack some of its GPU work, which was still queued or already overwritten.",
                Duration::from_nanos(duration_ns)
            ));
        }
        let (mut space, mut profile) = (builder.finish(records.stopped()), Vec::new());
        space.drop_shortest_events(2 * max_bytes as u64);
        space.write_to(&mut profile).ok()?;
        let typical_starts_ns = typical.iter().map(|&typical| trails.requests[typical].nanos.start).collect();
        let (id, name, place) = (span.address.0, name.into(), span.place);
        Some(Excerpt {
            request: KeptRequest { id, name, is_step, place, duration_ns, typical_starts_ns, profile },
            stamps: span.stamps,
        })
    };
    selections.iter().zip(builders).filter_map(finish).collect()
}

impl Sink for Dealer<'_> {
    fn event(&mut self, event: &Event<'_>) {
        self.concerned.clear();
        self.walk.visit(event, |request, is_own| self.concerned.push((request, is_own)));
        if self.concerned.is_empty() {
            return;
        }
        let nanos = Weight::of(event, self.trails).nanos;
        for ((selection, writer), kept_launches) in self.hands.iter_mut().zip(&mut self.launches) {
            let is_wanted = |&(request, is_own): &(usize, bool)| {
                nanos >= if is_own { selection.least_own_ns } else { selection.least_beside_ns }
                    && selection.requests.contains(&request)
            };
            if event.address == self.trails.requests[selection.requests[0]].address {
                let mut trigger = event.clone();
                trigger.is_trigger = true;
                writer.event(&trigger);
            } else if self.concerned.iter().any(is_wanted) {
                writer.event(event);
                kept_launches.extend(launches(event));
            }
        }
    }

    fn device_work(&mut self, work: &DeviceWork<'_>) {
        for (selection, writer) in &mut self.hands {
            if selection
                .requests
                .iter()
                .any(|&request| self.finished.work[request].launches.contains(&work.correlation_id))
            {
                writer.device_work(work);
            }
        }
    }

    /// A vital's value holds until its next point, so each gap between the stretches keeps its first point and its last.
    fn sample(&mut self, sample: &Sample<'_>) {
        if !matches!(sample.subject, Subject::Process | Subject::Thread) {
            return;
        }
        if !self.last_points.contains_key(sample.track) {
            self.last_points.insert(sample.track.into(), (sample.nanos, sample.value, vec![false; self.hands.len()]));
        }
        let Some((nanos, value, are_written)) = self.last_points.get_mut(sample.track) else { return };
        for ((selection, writer), is_written) in self.hands.iter_mut().zip(are_written) {
            let has_moved_on = selection.stretches.region_of(*nanos) != selection.stretches.region_of(sample.nanos);
            if has_moved_on && !*is_written {
                writer.sample(&Sample { nanos: *nanos, value: *value, ..*sample });
            }
            *is_written = has_moved_on || selection.stretches.has(sample.nanos);
            if *is_written {
                writer.sample(sample);
            }
        }
        (*nanos, *value) = (sample.nanos, sample.value);
    }

    fn wants_sampled(&self) -> bool {
        true
    }

    fn stacks(&mut self, stacks: Stacks) {
        for (selection, writer) in &mut self.hands {
            let mut own = Stacks::default();
            for sample in stacks.samples.iter().filter(|sample| selection.stretches.has(sample.time)) {
                let names = stacks.frames.spelled(sample.stack).into_iter();
                let stack = names.fold(Tree::ROOT, |caller, name| own.frames.child(caller, name));
                own.samples.push(StackSample { stack, ..*sample });
            }
            writer.stacks(own);
        }
    }

    fn heap(&mut self, heap: Heap) {
        for (selection, writer) in &mut self.hands {
            let allocations =
                heap.allocations.iter().copied().filter(|allocation| selection.stretches.has(allocation.time));
            writer.heap(Heap { totals: heap.totals, allocations: allocations.collect(), ..Heap::default() });
        }
    }
}
