//! The means, and the targets that they are held to.

use std::collections::BTreeMap;
use std::fmt;

use crate::cases::{CASES, PEERS};
use crate::measure::Measurements;
use crate::statistics::{self, CALLS, LOADS};

/// Each round's value, by case and measurement.
#[derive(Default)]
pub struct Results(BTreeMap<&'static str, BTreeMap<String, Vec<f64>>>);

#[derive(Clone, Copy)]
enum Bound {
    AtMost(f64),
    AtLeast(f64),
    /// Reported, with no target.
    None,
}

impl Results {
    pub fn add(&mut self, case: &'static str, measured: Measurements) {
        for (name, value) in measured {
            self.0.entry(case).or_default().entry(name).or_default().push(value);
        }
    }

    /// `None` if that case did not run.
    pub fn mean(&self, case: &str, measurement: &str) -> Option<f64> {
        self.0.get(case)?.get(measurement).map(|values| mean(values))
    }

    pub fn print(&self) {
        println!("| case | measurement | mean | standard error |\n|---|---|--:|--:|");
        for case in CASES {
            for (name, values) in self.0.get(case.name).into_iter().flatten() {
                println!("| {} | {name} | {:.2} | {:.2} |", case.name, mean(values), standard_error(values));
            }
        }
        println!("\n| what | measured | target | verdict |\n|---|--:|---|---|");
        let mut unmeasured = 0;
        for (what, measured, bound) in self.targets() {
            let Some(value) = measured else {
                unmeasured += 1;
                continue;
            };
            let verdict = match bound {
                Bound::AtMost(limit) if value > limit => "MISSED",
                Bound::AtLeast(limit) if value < limit => "MISSED",
                Bound::AtMost(_) | Bound::AtLeast(_) => "met",
                Bound::None => "",
            };
            println!("| {what} | {value:.2} | {bound} | {verdict} |");
        }
        if unmeasured > 0 {
            println!("\nTargets that were not measured: {unmeasured}. See --only and --tensorflow.");
        }
    }

    fn targets(&self) -> Vec<(String, Option<f64>, Bound)> {
        use Bound::{AtLeast, AtMost};
        let of = |case: &str, name: &str| self.mean(case, name);
        let ratio = |a: Option<f64>, b: Option<f64>| Some(a? / b?);
        let within = |case, a, b| ratio(of(case, a), of(case, b));
        let by_floor = |case| within(case, "ns", "floor ns");
        let lead = |case, name| ratio(of(&format!("TensorFlow {case}"), name), of(case, name));
        let lead_on_best_peer = |case, ours| {
            let best = PEERS.iter().filter_map(|peer| of(&format!("{peer} {case}"), "ns")).reduce(f64::min);
            ratio(best, of(ours, "ns"))
        };
        let times = |slow, fast| ratio(of(slow, "ms"), of(fast, "ms"));
        let (peak, billion) = ("peak memory, × file", "flight, 1B");
        let (save, added) = ("stop and save ms", "added by stop and save, × recorded");
        let over_empty_loop = |case| Some(of(case, "ns")? - of(case, "empty loop ns")?);
        let not_chosen = |case| within(case, "not chosen ns", "ring ns");
        let chosen = |case| within(case, "chosen ns", "ring ns");
        let fixed = [
            ("off, ns over the empty loop", over_empty_loop("off"), AtMost(0.5)),
            ("plain span, first capture, × floor", by_floor("plain"), AtMost(1.2)),
            ("plain span, recycled memory, × floor", by_floor("plain, recycled"), AtMost(1.1)),
            ("plain span, ring, × floor", by_floor("ring, plain"), AtMost(1.1)),
            ("plain span, × faster than the best peer", lead_on_best_peer("plain", "plain"), AtLeast(1.0)),
            ("with arguments, first capture, × floor", by_floor("arguments"), AtMost(1.6)),
            ("with arguments, ring, × floor", by_floor("ring, arguments"), AtMost(1.3)),
            ("with arguments, × faster than TensorFlow", lead("arguments", "ns"), AtLeast(3.5)),
            ("with arguments, × faster than the best peer", lead_on_best_peer("arguments", "arguments"), AtLeast(1.0)),
            ("with a shape, ring, × floor", by_floor("ring, shape"), AtMost(1.5)),
            ("plain span, ring in a file, % more", of("ring file, plain", "in a file, % more"), AtMost(3.0)),
            ("the same with arguments", of("ring file, arguments", "in a file, % more"), AtMost(3.0)),
            ("plain span, looking for hangs, % more", of("ring file, plain", "looking for hangs, % more"), Bound::None),
            ("the same with arguments", of("ring file, arguments", "looking for hangs, % more"), Bound::None),
            ("stack samples at 199 Hz, % of the CPU", of("stacks", "all, %"), AtMost(0.5)),
            ("allocating and releasing 64 B, ns more", of("allocator, small", "recording, ns more"), AtMost(3.0)),
            ("the same with mixed sizes", of("allocator, mixed", "recording, ns more"), AtMost(3.0)),
            ("the same with 1 MiB", of("allocator, large", "recording, ns more"), Bound::None),
            ("two threads, × one thread", within("threads", "two ns", "one ns"), AtMost(1.1)),
            ("ring, 400 threads, × one thread", within("ring, threads", "400, CPU ns", "1, CPU ns"), AtMost(1.2)),
            ("annotation, × faster than TensorFlow", lead("annotation", "ns"), AtLeast(4.0)),
            ("tracing span, reused, × floor", by_floor("tracing, reused"), AtMost(1.3)),
            ("tracing span with fields, off, × floor", by_floor("tracing, fields, off"), AtMost(2.5)),
            ("tracing span with fields, × floor", by_floor("tracing, fields"), AtMost(4.0)),
            ("the same, × faster than the best peer", lead_on_best_peer("tracing", "tracing, fields"), AtLeast(1.0)),
            ("tracing span, reused, around logs, × floor", by_floor("tracing, reused, around logs"), AtMost(1.6)),
            ("the same with fields", by_floor("tracing, fields, around logs"), AtMost(4.5)),
            (
                "the same, × faster than the best peer",
                lead_on_best_peer("beside logs", "tracing, fields, around logs"),
                AtLeast(2.0),
            ),
            ("layer, reused, floors above an idle one", of("tracing, reused, layer", "floors more"), AtMost(1.5)),
            ("the same with fields", of("tracing, fields, layer", "floors more"), AtMost(3.0)),
            (
                "the same, × faster than the best peer",
                lead_on_best_peer("beside logs", "tracing, fields, layer"),
                AtLeast(2.0),
            ),
            ("span that logs take, reused, floors more", of("tracing, reused, shared", "floors more"), AtMost(4.0)),
            ("the same with fields", of("tracing, fields, shared", "floors more"), AtMost(4.0)),
            ("step, × its system calls", within("step", "ns", "system calls ns"), AtMost(1.15)),
            ("bytes for a step", of("step", "bytes a span"), AtMost(128.0)),
            ("bytes for a plain span", of("plain", "bytes a span"), AtMost(17.0)),
            ("memory added by stop and save, × recorded", of("plain", added), AtMost(2.0)),
            ("stop and save 1M, × faster than TensorFlow", lead("plain", save), AtLeast(12.0)),
            ("the same with arguments", lead("arguments", save), Bound::None),
            ("the same, × plain spans", ratio(of("arguments", save), of("plain", save)), AtMost(2.5)),
            ("stop and save 10M, × 1M", ratio(of("plain, 10M", save), of("plain", save)), AtMost(11.0)),
            ("Session::start, ms", of("plain", "start ms"), AtMost(1.0)),
            ("summary 1M, × faster than JAX", times("JAX", "summary"), AtLeast(3.0)),
            ("the same with arguments", times("JAX, arguments", "summary, arguments"), AtLeast(3.0)),
            ("summary 10M, × 1M", times("summary, 10M", "summary"), Bound::None),
            ("summary 10M, memory × file", of("summary, 10M", peak), AtMost(3.0)),
            ("convert to Chrome 1M, × faster than XProf", times("XProf", "chrome"), AtLeast(10.0)),
            ("the same with arguments", times("XProf, arguments", "chrome, arguments"), AtLeast(10.0)),
            ("convert to Chrome 10M, × 1M", times("chrome, 10M", "chrome"), Bound::None),
            ("convert to Chrome 10M, memory × file", of("chrome, 10M", peak), AtMost(3.0)),
            ("report 10M, × summary", within("report, 10M", "ms", "summary ms"), AtMost(2.0)),
            ("the same with arguments", within("report, 10M with arguments", "ms", "summary ms"), AtMost(2.0)),
            ("the same in requests", within("report, 10M in requests", "ms", "summary ms"), AtMost(2.0)),
            ("report 10M in requests, MB", of("report, 10M in requests", "page MB"), AtMost(5.0)),
            ("totals, ns of the process's CPU", of("totals, plain", "added to the process's CPU ns"), AtMost(5.0)),
            ("the same with arguments", of("totals, arguments", "added to the process's CPU ns"), AtMost(5.0)),
            ("the same in requests", of("totals, requests", "added to the process's CPU ns"), AtMost(5.0)),
            ("totals, ns of the thread's CPU", of("totals, plain", "added to the thread's CPU ns"), AtMost(0.0)),
            ("a span without a histogram, × in a ring", not_chosen("histograms, plain"), AtMost(1.0)),
            ("the same with arguments", not_chosen("histograms, arguments"), AtMost(1.0)),
            ("the same with a run-time name", not_chosen("histograms, run-time name"), AtMost(1.0)),
            ("a span with a histogram, × in a ring", chosen("histograms, plain"), AtMost(1.25)),
            ("the same with arguments", chosen("histograms, arguments"), AtMost(1.25)),
            ("the same with a run-time name", chosen("histograms, run-time name"), AtMost(1.25)),
            ("everything on, a request's CPU time, % more", of("server", "request's CPU µs, % more"), AtMost(1.5)),
            ("everything on, idle, % of a CPU", of("server, idle", "% of a CPU"), AtMost(0.1)),
            ("everything on, idle, wake-ups a second", of("server, idle", "wake-ups a second"), AtMost(10.0)),
            (
                "the server's line under gVisor, idle, % of a CPU",
                of("server under gVisor", "on, % of a CPU"),
                AtMost(2.0),
            ),
            ("counter handle, × fetch_add", within("counter handle", "ns", "fetch_add ns"), AtMost(1.1)),
            ("statistic with no exporter, ns over the empty loop", over_empty_loop("statistic off"), Bound::None),
            ("memory growth over 100M values, bytes", of("100M values", "growth in bytes"), AtMost(0.0)),
            ("nested spans in a ring, beside snapshots, × floor", by_floor(billion), AtMost(1.2)),
            (
                "resident memory over 1B spans, last tenth × second",
                within(billion, "resident MiB, last tenth", "resident MiB, second tenth"),
                AtMost(1.05),
            ),
        ];
        let by_key = LOADS.into_iter().flat_map(|load| CALLS.map(|call| (statistics::measurement(call, load), load.0)));
        let by_key = by_key.map(|(name, threads)| {
            let best = statistics::PEERS.iter().filter_map(|peer| of(peer, &name)).reduce(f64::min);
            let what = format!("{}, × faster than the faster peer", name.trim_end_matches(" ns"));
            (what, ratio(best, of("statistics", &name)), AtLeast(if threads == 1 { 2.0 } else { 5.0 }))
        });
        fixed.into_iter().map(|(what, measured, bound)| (what.into(), measured, bound)).chain(by_key).collect()
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtMost(limit) => write!(f, "≤ {limit}"),
            Self::AtLeast(limit) => write!(f, "≥ {limit}"),
            Self::None => Ok(()),
        }
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn standard_error(values: &[f64]) -> f64 {
    let (centre, count) = (mean(values), values.len() as f64);
    (values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / (count - 1.0) / count).sqrt()
}
