//! The one table at the benchmark's heart: a user's case, our time, the best peer's, and the floor.

use crate::cases::PEERS;
use crate::report::Results;
use crate::statistics;

/// A case, and one of its measurements.
type Source = (String, String);

struct Row {
    case: &'static str,
    unit: &'static str,
    ours: Source,
    /// Each with its name.
    peers: Vec<(&'static str, Source)>,
    /// What no implementation could beat, with its name.
    floor: Option<(&'static str, Source)>,
}

fn source(case: &str, measurement: &str) -> Source {
    (case.into(), measurement.into())
}

fn span(case: &'static str, ours: &str, of_peers: &str) -> Row {
    let peers = PEERS.map(|peer| (peer, source(&format!("{peer} {of_peers}"), "ns"))).into();
    Row {
        case,
        unit: "ns",
        ours: source(ours, "ns"),
        peers,
        floor: Some(("two clock reads", source(ours, "floor ns"))),
    }
}

fn statistic(case: &'static str, threads: u64) -> Row {
    let measurement = statistics::measurement("increment", (threads, true));
    let peers = statistics::PEERS.map(|peer| (peer, source(peer, &measurement))).into();
    let floor = Some(("an atomic add", source("counter handle", "fetch_add ns")));
    Row { case, unit: "ns", ours: source("statistics", &measurement), peers, floor }
}

fn beside_one(case: &'static str, unit: &'static str, ours: Source, peer: (&'static str, Source)) -> Row {
    Row { case, unit, ours, peers: vec![peer], floor: None }
}

fn rows() -> Vec<Row> {
    let empty_loop = Some(("an empty loop", source("off", "empty loop ns")));
    let (save, heap) = ("stop and save ms", "allocator, mixed");
    vec![
        Row { case: "a span, not recording", unit: "ns", ours: source("off", "ns"), peers: vec![], floor: empty_loop },
        span("a span", "plain", "plain"),
        span("a span in a flight recorder", "ring, plain", "plain"),
        span("a span with three arguments", "arguments", "arguments"),
        span("a `tracing` span with three fields", "tracing, fields", "tracing"),
        span("the same beside a log subscriber", "tracing, fields, around logs", "beside logs"),
        statistic("a statistic by key", 1),
        statistic("the same on two threads", 2),
        beside_one(
            "counting an allocation",
            "ns",
            source(heap, "recording, ns more"),
            ("dhat", source(heap, "dhat, ns more")),
        ),
        beside_one(
            "stop and save 1M spans",
            "ms",
            source("plain", save),
            ("TensorFlow", source("TensorFlow plain", save)),
        ),
        beside_one("`summary` of 1M events", "ms", source("summary", "ms"), ("JAX", source("JAX", "ms"))),
        beside_one("`convert` 1M events to JSON", "ms", source("chrome", "ms"), ("XProf", source("XProf", "ms"))),
    ]
}

/// Leaves out the rows of parts that did not run.
pub fn print(results: &Results) {
    let mean = |(case, measurement): &Source| results.mean(case, measurement);
    println!("| case | Tracewright | best peer | lead | the floor |\n|---|--:|---|--:|---|");
    for Row { case, unit, ours, peers, floor } in rows() {
        let Some(ours) = mean(&ours) else { continue };
        let measured = |(name, source): &(&'static str, Source)| Some((*name, mean(source)?));
        let cell = |(name, value): (&str, f64)| format!("{value:.1} {unit}, {name}");
        let best = peers.iter().filter_map(measured).min_by(|a, b| a.1.total_cmp(&b.1));
        let lead = best.map(|(_, value)| format!("{:.1}×", value / ours)).unwrap_or_default();
        let [best, floor] = [best, floor.as_ref().and_then(measured)].map(|side| side.map(cell).unwrap_or_default());
        println!("| {case} | {ours:.1} {unit} | {best} | {lead} | {floor} |");
    }
}
