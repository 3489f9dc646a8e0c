//! The table of samples: of stacks, of the heap, of counters and of vitals.

use parquet::errors::Result;
use tracewright_model::internal::{Charge, Kind, number};

use super::file::encode;
use super::profile::Profile;
use super::tables::span_number;

#[derive(Default)]
struct Sample<'p> {
    kind: &'static str,
    nanos: i64,
    /// A counter, a vital, or the innermost function of a stack.
    name: Option<&'p str>,
    value: Option<f64>,
    units: &'p str,
    thread_id: Option<u32>,
    charge: Option<Charge>,
    stack: Option<u32>,
}

impl Profile<'_> {
    pub fn samples(&self) -> Result<Vec<u8>> {
        let (table, samples) = (&self.model.table, self.model.samples());
        let stacks = samples.and_then(|samples| Some((samples.stacks.as_ref()?, samples.stack_charges())));
        let of_stacks = stacks.into_iter().flat_map(|(stacks, charges)| {
            stacks.samples.iter().zip(charges).map(|(sample, &charge)| Sample {
                kind: "stack",
                nanos: sample.time as i64,
                name: stacks.frames.node(sample.stack).map(|innermost| stacks.frames.name(innermost)),
                value: Some(sample.cpu_nanos as f64),
                units: "ns",
                thread_id: Some(sample.thread),
                charge,
                stack: Some(sample.stack),
            })
        });
        let heap =
            samples.and_then(|samples| Some(samples.heap.as_ref()?.allocations.iter().zip(samples.heap_charges())));
        let of_heap = heap.into_iter().flatten().map(|(allocation, &charge)| Sample {
            kind: if allocation.is_held { "live" } else { "allocation" },
            nanos: allocation.time as i64,
            value: Some(allocation.bytes as f64),
            units: "bytes",
            thread_id: Some(allocation.thread),
            charge,
            ..Sample::default()
        });
        let readings =
            table.threads.iter().filter(|thread| thread.holds_readings()).flat_map(|thread| table.spans_of(thread));
        let readings = readings.filter(|span| span.kind() == Kind::Reading).filter_map(|span| {
            let ((units, value), kind) =
                (span.reading()?, if span.thread.holds_vitals() { "vital" } else { "counter" });
            let (nanos, name) = (span.nanos().start, Some(span.name()));
            Some(Sample { kind, nanos, name, value: number(&value), units, ..Sample::default() })
        });

        let spell = |stack| stacks.map(|(stacks, _)| stacks.frames.spelled(stack).join(" > ")).unwrap_or_default();
        encode(of_stacks.chain(of_heap).chain(readings), |group| {
            self.with_id(group)
                .text("kind", |sample| Some(sample.kind), |kind| kind)
                .integer("time_ns", |sample| self.time(sample.nanos))
                .text("name", |sample| sample.name, |name| name)
                .number("value", |sample| sample.value)
                .text("units", |sample| Some(sample.units), |units| units)
                .integer("thread_id", |sample| sample.thread_id.map(i64::from))
                .integer("span", |sample| sample.charge.map(|charge| span_number(charge.span)))
                .flag("is_inferred", |sample| sample.charge.is_some_and(|charge| charge.is_inferred))
                .text("stack", |sample| sample.stack, spell)
                .flag("is_repeat", |sample| match sample.kind {
                    "vital" => self.repeats_vitals(sample.nanos),
                    _ => self.is_repeat(sample.nanos),
                })
        })
    }
}
