//! Which functions had more of the CPU in a slow step, and which spans allocated more.
//!
//! Samples are sparse, so the typical figure is a mean over the step's peers and not a median.

use std::cmp::Reverse;
use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use tracewright_model::internal::{Charge, InTable, PathTable, Samples, is_programs_function};
use tracewright_record::internal::{StackSample, Stacks};

use super::cause::Examined;
use super::{AllocationExcess, FunctionExcess};

const MAX_NAMED: usize = 5;
const MAX_CALLERS: usize = 2;
const NEARLY_ALL: f64 = 0.95;
/// A function is named if it grew by this part of the step's excess, and by this many samples.
const LEAST_PART_OF_EXCESS: f64 = 0.05;
const LEAST_SAMPLES: f64 = 2.0;
/// A sample of small allocations stands for up to this many bytes.
const SAMPLE_BYTES: f64 = 512.0 * 1024.0;

/// The samples of one kind, in order of time.
struct Charged<'s, T> {
    all: &'s [T],
    charges: &'s [Option<Charge>],
    time: fn(&T) -> u64,
    /// A ring's samples may not reach as far back as its spans, and steps from before this time are no peers.
    first: Option<&'s T>,
}

impl<T> Charged<'_, T> {
    /// The samples that are charged to the step's spans, its polls and its linked work.
    fn of_step(&self, step: &Examined<'_>) -> impl Iterator<Item = (&T, Charge)> {
        let nanos = |sample: &T| (self.time)(sample) as i64;
        step.anatomy.stints.iter().flat_map(move |stint| {
            let [from, to] = [stint.nanos.start, stint.nanos.end]
                .map(|edge| self.all.partition_point(|sample| nanos(sample) < edge));
            let charged = (from..to).filter_map(|index| Some((&self.all[index], self.charges[index]?)));
            charged.filter(move |(sample, charge)| {
                let mut stolen = step.anatomy.stolen.iter().filter(|stolen| stolen.thread == stint.thread);
                charge.thread == stint.thread && !stolen.any(|stolen| stolen.nanos.contains(&nanos(sample)))
            })
        })
    }

    /// For each key that the slow step has: its sum there, and in the typical step.
    fn compare<K: Eq + Hash>(
        &self,
        slow: &Examined<'_>,
        peers: &[Examined<'_>],
        amounts: impl Fn(&T, Charge) -> Vec<(K, u64)>,
    ) -> HashMap<K, (f64, f64)> {
        let of_step = |step| self.of_step(step).flat_map(|(sample, charge)| amounts(sample, charge));
        let mut sums = HashMap::<K, (f64, f64)>::default();
        for (key, amount) in of_step(slow) {
            sums.entry(key).or_default().0 += amount as f64;
        }
        let first = self.first.map_or(0, self.time) as i64;
        let peers: Vec<_> = peers.iter().filter(|peer| peer.step.end_ns() > first).collect();
        for peer in &peers {
            for (key, amount) in of_step(peer) {
                sums.entry(key).and_modify(|(_, typical)| *typical += amount as f64 * peer.scale / peers.len() as f64);
            }
        }
        sums
    }
}

/// How a function stands in the slow step's stacks.
#[derive(Clone, Copy)]
struct Standing {
    /// The time in which it was the innermost function, or the innermost of the program's own.
    innermost_nanos: f64,
    /// The fewest frames between it and the innermost.
    distance: usize,
}

/// The innermost functions that grew say what the CPU did. One such as `memcpy` says little of why, so the callers that
/// grew most are named too, except those that the typical step also spends all of its time in.
pub(super) fn functions(
    samples: &Samples,
    slow: &Examined<'_>,
    peers: &[Examined<'_>],
    excess_ps: u64,
) -> Vec<FunctionExcess> {
    let Some(Stacks { frames, samples: all, .. }) = &samples.stacks else { return Vec::new() };
    let charged = Charged { all, charges: samples.stack_charges(), time: |sample| sample.time, first: all.first() };
    let is_programs = |name: u32| is_programs_function(&frames.names()[name as usize]);
    // The key `None` has the time of all samples.
    let sums = charged.compare(slow, peers, |sample: &StackSample, _| {
        let names: HashSet<_> = frames.upwards(sample.stack).map(|node| Some(node.name)).chain([None]).collect();
        names.into_iter().map(|name| (name, sample.cpu_nanos)).collect()
    });
    let mut standings = HashMap::<u32, Standing>::default();
    for (sample, _) in charged.of_step(slow) {
        let of_program = frames.upwards(sample.stack).position(|node| is_programs(node.name));
        for (distance, node) in frames.upwards(sample.stack).enumerate() {
            let standing = standings.entry(node.name).or_insert(Standing { innermost_nanos: 0.0, distance });
            standing.distance = standing.distance.min(distance);
            standing.innermost_nanos +=
                if distance == 0 || Some(distance) == of_program { sample.cpu_nanos as f64 } else { 0.0 };
        }
    }

    let (period, excess_ns) =
        (all.iter().map(|sample| sample.cpu_nanos).min().unwrap_or(0) as f64, excess_ps as f64 / 1000.0);
    let least = (LEAST_PART_OF_EXCESS * excess_ns).max(LEAST_SAMPLES * period);
    let excess = |name: u32| sums[&Some(name)].0 - sums[&Some(name)].1;
    // The second bound is three standard deviations of a count of samples.
    standings.retain(|&name, _| excess(name) >= least.max(3.0 * (sums[&Some(name)].1 * period).sqrt()));
    let is_always_there = |name: u32| sums[&None].1 > 0.0 && sums[&Some(name)].1 >= NEARLY_ALL * sums[&None].1;
    let (mut innermost, mut callers): (Vec<_>, Vec<_>) =
        standings.into_iter().partition(|(_, standing)| standing.innermost_nanos >= least);
    innermost.sort_unstable_by_key(|&(name, standing)| {
        (Reverse(standing.innermost_nanos.min(excess(name)) as u64), !is_programs(name), name)
    });
    callers.retain(|&(name, _)| is_programs(name) && !is_always_there(name));
    // Samples cannot tell apart two excesses within a tenth of the step's.
    callers.sort_unstable_by_key(|&(name, standing)| {
        (Reverse((10.0 * excess(name) / excess_ns).round() as u64), standing.distance, name)
    });
    let describe = |(name, _): (u32, Standing)| {
        let (nanos, typical) = sums[&Some(name)];
        let [cpu_ps, typical_ps] = [nanos, typical].map(|nanos| (nanos * 1000.0) as u64);
        FunctionExcess {
            name: frames.names()[name as usize].to_string(),
            cpu_ps,
            typical_ps,
            excess_ps: cpu_ps - typical_ps,
        }
    };
    innermost.into_iter().take(MAX_NAMED).chain(callers.into_iter().take(MAX_CALLERS)).map(describe).collect()
}

pub(super) fn allocations(
    samples: &Samples,
    paths: &PathTable,
    slow: &Examined<'_>,
    peers: &[Examined<'_>],
) -> Vec<AllocationExcess> {
    let Some(heap) = &samples.heap else { return Vec::new() };
    let first = heap.allocations.iter().find(|allocation| !allocation.is_held);
    let charged =
        Charged { first, all: &heap.allocations, charges: samples.heap_charges(), time: |allocation| allocation.time };
    let sums = charged.compare(slow, peers, |allocation, charge| {
        Vec::from_iter((!allocation.is_held).then_some((charge.path, allocation.bytes)))
    });
    let chance = |typical: f64| LEAST_SAMPLES * SAMPLE_BYTES + 3.0 * (typical * SAMPLE_BYTES).sqrt();
    let grown = sums.into_iter().filter(|&(_, (bytes, typical))| bytes - typical >= chance(typical).max(typical / 4.0));
    let mut grown: Vec<_> = grown
        .map(|(path, (bytes, typical))| AllocationExcess {
            path: paths.get(path),
            allocated_bytes: bytes as u64,
            typical_bytes: typical as u64,
            excess_bytes: (bytes - typical) as u64,
        })
        .collect();
    grown.sort_unstable_by_key(|grown| (Reverse(grown.excess_bytes), grown.path.id()));
    grown.truncate(MAX_NAMED);
    grown
}
