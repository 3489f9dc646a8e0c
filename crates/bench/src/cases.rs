//! The contenders.

use anyhow::Result;

use crate::command::Tool::{self, Convert, Python, Report, Summary};
use crate::measure::{Job, Measurements};
use crate::statistics::{self, Ours};
use crate::statistics_peers::{Metrics, PrometheusClient};
use crate::workloads::Workload::{self, Arguments, Plain, Requests};
use crate::{
    allocator, arm, beside_logs, bridge, flight, ours, peers, ring, ring_file, server, span_seconds, stacks, stalls,
    step, totals,
};

pub struct Case {
    pub name: &'static str,
    pub spans: u64,
    pub runner: Runner,
}

#[derive(Clone, Copy)]
pub enum Runner {
    Rust(Part, fn(&Job<'_>) -> Result<Measurements>),
    /// A case of the C++ program.
    TensorFlow(&'static str),
    Reader(Tool, Workload),
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Part {
    Recording,
    Reading,
    Counters,
    Flight,
    RingFile,
    Samples,
    Histograms,
    Totals,
    Server,
    Gvisor,
    Report,
}

impl Case {
    pub fn part(&self) -> Part {
        match self.runner {
            Runner::Rust(part, _) => part,
            Runner::TensorFlow(_) => Part::Recording,
            Runner::Reader(Tool::Report, _) => Part::Report,
            Runner::Reader(..) => Part::Reading,
        }
    }
}

const MILLION: u64 = 1_000_000;

const fn rust(name: &'static str, millions: u64, run: fn(&Job<'_>) -> Result<Measurements>) -> Case {
    Case { name, spans: millions * MILLION, runner: Runner::Rust(Part::Recording, run) }
}

const fn counters(name: &'static str, millions: u64, run: fn(&Job<'_>) -> Result<Measurements>) -> Case {
    Case { name, spans: millions * MILLION, runner: Runner::Rust(Part::Counters, run) }
}

const fn flight(name: &'static str, millions: u64, run: fn(&Job<'_>) -> Result<Measurements>) -> Case {
    Case { name, spans: millions * MILLION, runner: Runner::Rust(Part::Flight, run) }
}

const fn in_file(name: &'static str, millions: u64, run: fn(&Job<'_>) -> Result<Measurements>) -> Case {
    Case { name, spans: millions * MILLION, runner: Runner::Rust(Part::RingFile, run) }
}

const fn samples(name: &'static str, millions: u64, run: fn(&Job<'_>) -> Result<Measurements>) -> Case {
    Case { name, spans: millions * MILLION, runner: Runner::Rust(Part::Samples, run) }
}

const fn histograms(name: &'static str, millions: u64, run: fn(&Job<'_>) -> Result<Measurements>) -> Case {
    Case { name, spans: millions * MILLION, runner: Runner::Rust(Part::Histograms, run) }
}

const fn totals(name: &'static str, millions: u64, run: fn(&Job<'_>) -> Result<Measurements>) -> Case {
    Case { name, spans: millions * MILLION, runner: Runner::Rust(Part::Totals, run) }
}

const fn tensorflow(name: &'static str, millions: u64, case: &'static str) -> Case {
    Case { name, spans: millions * MILLION, runner: Runner::TensorFlow(case) }
}

const fn reader(name: &'static str, millions: u64, tool: Tool, workload: Workload) -> Case {
    Case { name, spans: millions * MILLION, runner: Runner::Reader(tool, workload) }
}

pub const PEERS: [&str; 7] = ["micromegas", "puffin", "fastrace", "tracing-chrome", "Tracy", "dial9", "TensorFlow"];

pub const CASES: &[Case] = &[
    rust("off", 100, ours::off),
    rust("plain", 1, ours::plain),
    rust("plain, 10M", 10, ours::plain),
    rust("plain, recycled", 1, ours::recycled),
    rust("plain, one core", 1, ours::plain_on_one_core),
    rust("arguments", 1, ours::arguments),
    rust("arguments, one core", 1, ours::arguments_on_one_core),
    rust("ring, plain", 20, ring::plain),
    rust("ring, arguments", 20, ring::arguments),
    rust("ring, shape", 20, ring::shape),
    rust("ring, mixed", 20, ring::mixed),
    rust("ring, threads", 40, ring::threads),
    rust("stalls, floor", 1, stalls::floor),
    rust("stalls, plain", 1, stalls::plain),
    rust("stalls, arguments", 1, stalls::arguments),
    rust("stalls, one core", 1, stalls::on_one_core),
    rust("stalls, ring", 1, stalls::in_a_ring),
    rust("step", 1, step::step),
    rust("threads", 1, ours::threads),
    rust("annotation", 10, ours::annotation),
    rust("tracing, reused", 1, bridge::reused),
    rust("tracing, fields", 1, bridge::fields),
    rust("tracing, fields, off", 5, bridge::fields_while_off),
    rust("tracing, reused, around logs", 1, beside_logs::around::<false>),
    rust("tracing, fields, around logs", 1, beside_logs::around::<true>),
    rust("tracing, reused, layer", 1, beside_logs::layer::<false>),
    rust("tracing, fields, layer", 1, beside_logs::layer::<true>),
    rust("tracing, reused, shared", 1, beside_logs::shared::<false>),
    rust("tracing, fields, shared", 1, beside_logs::shared::<true>),
    rust("tracing, guards held", 1, bridge::guards_held),
    rust("idle subscriber, reused", 5, bridge::reused_with_idle_subscriber),
    rust("idle subscriber, fields", 5, bridge::fields_with_idle_subscriber),
    rust("beside a ring", 1, ours::beside_a_ring),
    rust("micromegas plain", 1, peers::micromegas::spans::<false>),
    rust("micromegas arguments", 1, peers::micromegas::spans::<true>),
    rust("micromegas tracing", 1, peers::micromegas::layer::<false>),
    rust("micromegas beside logs", 1, peers::micromegas::layer::<true>),
    rust("puffin plain", 1, peers::puffin::spans::<false>),
    rust("puffin arguments", 1, peers::puffin::spans::<true>),
    rust("fastrace plain", 1, peers::fastrace::spans::<false>),
    rust("fastrace arguments", 1, peers::fastrace::spans::<true>),
    rust("fastrace tracing", 1, peers::fastrace::layer::<false>),
    rust("fastrace beside logs", 1, peers::fastrace::layer::<true>),
    rust("tracing-chrome plain", 1, peers::chrome::plain),
    rust("tracing-chrome tracing", 1, peers::chrome::layer::<false>),
    rust("tracing-chrome beside logs", 1, peers::chrome::layer::<true>),
    rust("Tracy plain", 1, peers::tracy::spans::<false>),
    rust("Tracy arguments", 1, peers::tracy::spans::<true>),
    rust("Tracy tracing", 1, peers::tracy::layer::<false>),
    rust("Tracy beside logs", 1, peers::tracy::layer::<true>),
    rust("dial9 plain", 1, peers::dial9::spans::<false>),
    rust("dial9 arguments", 1, peers::dial9::spans::<true>),
    rust("dial9 tracing", 1, peers::dial9::layer::<false>),
    rust("dial9 beside logs", 1, peers::dial9::layer::<true>),
    tensorflow("TensorFlow plain", 1, "plain"),
    tensorflow("TensorFlow arguments", 1, "arguments"),
    tensorflow("TensorFlow annotation", 10, "annotation"),
    reader("summary", 1, Summary, Plain),
    reader("summary, 10M", 10, Summary, Plain),
    reader("JAX", 1, Python("iterate"), Plain),
    reader("summary, arguments", 1, Summary, Arguments),
    reader("JAX, arguments", 1, Python("iterate"), Arguments),
    reader("chrome", 1, Convert("chrome"), Plain),
    reader("chrome, 10M", 10, Convert("chrome"), Plain),
    reader("XProf", 1, Python("trace_viewer"), Plain),
    reader("chrome, arguments", 1, Convert("chrome"), Arguments),
    reader("XProf, arguments", 1, Python("trace_viewer"), Arguments),
    reader("perfetto", 1, Convert("perfetto"), Plain),
    reader("report, 10M", 10, Report, Plain),
    reader("report, 10M with arguments", 10, Report, Arguments),
    reader("report, 10M in requests", 10, Report, Requests),
    Case { name: "server", spans: 2 * MILLION, runner: Runner::Rust(Part::Server, server::everything_on) },
    Case { name: "server, idle", spans: 0, runner: Runner::Rust(Part::Server, server::idle) },
    Case { name: "server under gVisor", spans: 0, runner: Runner::Rust(Part::Gvisor, server::idle_under_gvisor) },
    totals("totals, plain", 160, totals::plain),
    totals("totals, plain, one core", 160, totals::plain_on_one_core),
    totals("totals, arguments", 160, totals::arguments),
    totals("totals, run-time name", 160, totals::named_at_run_time),
    totals("totals, requests", 160, totals::requests),
    histograms("histograms, plain", 128, span_seconds::plain),
    histograms("histograms, arguments", 128, span_seconds::arguments),
    histograms("histograms, run-time name", 128, span_seconds::named_at_run_time),
    counters("counter handle", 50, statistics::handle),
    counters("statistic off", 100, statistics::off),
    counters("statistics", 5, statistics::by_key::<Ours>),
    counters("metrics", 5, statistics::by_key::<Metrics>),
    counters("prometheus-client", 5, statistics::by_key::<PrometheusClient>),
    counters("100M values", 100, statistics::unscraped),
    counters("Arm timeline", 1, arm::timeline),
    flight("flight, 1B", 1000, flight::one_thread),
    flight("flight, short threads", 200, flight::short_threads),
    in_file("ring file, plain", 24, ring_file::plain),
    in_file("ring file, arguments", 24, ring_file::arguments),
    samples("stacks", 0, stacks::cost),
    samples("allocator, small", 16, allocator::small),
    samples("allocator, mixed", 16, allocator::mixed),
    samples("allocator, large", 16, allocator::large),
];
