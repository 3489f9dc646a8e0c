//! Memory that grew outside the heap that the allocator counts, as a C library's does, and the spans that ran meanwhile.

use std::cmp::Reverse;

use foldhash::HashMap;
use tracewright_model::internal::stretch::{Intervals, length, shared};
use tracewright_model::internal::{InTable, Kind, Model, PathId, Span, number};
use tracewright_record::internal::vitals::{PROGRAM_MEMORY, RESIDENT_MEMORY};
use tracewright_record::internal::{HEAP_TRACK, HeapTotals};

use crate::SpanPath;
use crate::text::{self, Label, Page, Table, bytes};

/// Less than this is stacks, and the allocator's own slack.
const NOTABLE_BYTES: i64 = 16 << 20;
const MAX_PATHS: usize = 5;

/// The part of the growth outside the heap that came while spans of one path were running. That is no proof that they
/// took the memory.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct GrowthDuring {
    /// From the outermost span on its thread.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub path: SpanPath,
    /// What grew then, less what shrank, without its children's.
    pub growth_bytes: u64,
}

/// From the first sample to the last: how much the program's resident memory grew beyond the heap, and during what.
pub(crate) fn growth(model: &Model<'_>, totals: &HeapTotals) -> Option<(i64, Vec<GrowthDuring>)> {
    let series = &model.vitals().series;
    let resident = &series.get(PROGRAM_MEMORY).or(series.get(RESIDENT_MEMORY))?.points;
    let heap = heap_track(model);
    // A crashed process's vitals reach further back than its heap's track may.
    let heap_at = |moment: i64| {
        heap[..heap.partition_point(|&(at, _)| at <= moment)].last().or(heap.first()).map_or(0.0, |&(_, bytes)| bytes)
    };
    // A heap that is larger than the resident memory has pages that were never touched, as a new cache has.
    let mut outside: Vec<_> = resident.iter().map(|&(at, bytes)| (at, (bytes - heap_at(at)).max(0.0))).collect();
    outside.last_mut()?.1 = (resident.last()?.1 - totals.live_bytes as f64).max(0.0);
    let growth_bytes = (outside.last()?.1 - outside.first()?.1) as i64;
    Some((growth_bytes, if growth_bytes >= NOTABLE_BYTES { spans_during(&outside, model) } else { Vec::new() }))
}

fn heap_track(model: &Model<'_>) -> Vec<(i64, f64)> {
    let readings = model
        .table
        .threads
        .iter()
        .filter(|thread| thread.holds_readings())
        .flat_map(|thread| model.table.spans_of(thread));
    let points = readings
        .filter(|span| span.name() == HEAP_TRACK)
        .filter_map(|span| Some((span.nanos().start, number(&span.reading()?.1)?)));
    points.collect()
}

/// Each change between two samples is shared among the innermost spans of that time, by how many calls each path had in it
/// and by the paths' [`rates`]. Only threads that ran count, and for more if they ran in the kernel, which makes new pages.
fn spans_during(outside: &[(i64, f64)], model: &Model<'_>) -> Vec<GrowthDuring> {
    const KERNEL_WEIGHT: f64 = 10.0;
    /// A thread that used this much of a CPU in a period counts in full.
    const AWAKE: f64 = 0.1;
    let changes: Vec<_> = outside.windows(2).map(|pair| (pair[0].0..pair[1].0, pair[1].1 - pair[0].1)).collect();
    let periods: Intervals<usize> = changes.iter().map(|(period, _)| period.clone()).zip(0..).collect();
    let (paths, mut weights) = (model.paths(), vec![HashMap::<Option<PathId>, f64>::default(); changes.len()]);
    for (&os_id, vitals) in model.vitals().own_threads().filter(|(_, thread)| !thread.is_profilers) {
        let whole = vitals.load(&vitals.cpu.extent());
        let weight = 1.0 + KERNEL_WEIGHT * whole.kernel.max(0.0) / whole.cpu.max(1.0);
        let awake = |period| (vitals.load(period).cpu / (AWAKE * length(period)).max(1.0)).min(1.0);
        let paces: Vec<_> = changes.iter().map(|(period, _)| weight * awake(period)).collect();
        let mut in_spans = vec![0.0; changes.len()];
        let lines = model
            .table
            .threads
            .iter()
            .filter(|thread| thread.is_host() && thread.holds_spans() && thread.os_id() == os_id);
        for span in
            lines.flat_map(|line| model.table.spans_near(line, &periods)).filter(|span| span.kind() == Kind::Nested)
        {
            for (period, index) in periods.touching(&span.nanos()) {
                let own = paces[index] * length(&shared(period, &span.nanos()));
                let calls = |span: Span<'_>| own / length(&span.nanos()).max(1.0);
                *weights[index].entry(Some(paths.of_span(span.id))).or_default() += calls(span);
                match span.parent() {
                    Some(parent) => *weights[index].entry(Some(paths.of_span(parent.id))).or_default() -= calls(parent),
                    None => in_spans[index] += own,
                }
            }
        }
        // A thread with spans is taken to work in them. One without any stands for memory that no span took.
        for index in (0..changes.len()).filter(|&index| in_spans[index] == 0.0) {
            *weights[index].entry(None).or_default() += paces[index] / changes.len() as f64;
        }
    }
    let mut places = HashMap::<Option<PathId>, usize>::default();
    let mut place = |path| {
        let next = places.len();
        *places.entry(path).or_insert(next)
    };
    let periods: Vec<_> = std::iter::zip(&changes, weights)
        .map(|(&(_, bytes), weights)| Period {
            bytes,
            weights: weights.into_iter().map(|(path, weight)| (place(path), weight.max(0.0))).collect(),
        })
        .collect();
    let grown = share_out(&periods, &rates(&periods, places.len()), |bytes| bytes);
    let by_path = places.into_iter().filter_map(|(path, place)| Some((path?, grown[place])));
    let row = |(path, bytes): (PathId, f64)| GrowthDuring { path: paths.table.get(path), growth_bytes: bytes as u64 };
    let mut grown: Vec<_> = by_path.map(row).filter(|row| row.growth_bytes >= NOTABLE_BYTES as u64 / 16).collect();
    grown.sort_by_key(|row| (Reverse(row.growth_bytes), row.path.id()));
    grown.truncate(MAX_PATHS);
    grown
}

/// The time between two samples: its change in memory, and the weight of each path in it, by the path's place.
struct Period {
    bytes: f64,
    weights: Vec<(usize, f64)>,
}

/// Each path's growth for a unit of its weight. Spans are often shorter than a period, and only the periods' different
/// mixes tell them apart. Sharing the growth out by the rates and taking new rates from the shares converges on the fit.
fn rates(periods: &[Period], paths: usize) -> Vec<f64> {
    const MAX_ROUNDS: usize = 2000;
    const MAX_STEPS: usize = 20_000_000;
    let (mut rates, mut whole_weights) = (vec![1.0; paths], vec![f64::MIN_POSITIVE; paths]);
    let weights = || periods.iter().flat_map(|period| &period.weights);
    weights().for_each(|&(place, weight)| whole_weights[place] += weight);
    for _ in 0..(MAX_STEPS / weights().count().max(1)).min(MAX_ROUNDS) {
        let grown = share_out(periods, &rates, |bytes| bytes.max(0.0));
        rates = std::iter::zip(grown, &whole_weights).map(|(bytes, weight)| bytes / weight).collect();
    }
    rates
}

/// Each path's share of what `counted` makes of the periods' changes.
fn share_out(periods: &[Period], rates: &[f64], counted: impl Fn(f64) -> f64) -> Vec<f64> {
    let mut shares = vec![0.0; rates.len()];
    for Period { bytes, weights } in periods {
        let whole = weights.iter().map(|&(place, weight)| rates[place] * weight).sum::<f64>();
        for &(place, weight) in weights.iter().filter(|_| whole > 0.0) {
            shares[place] += counted(*bytes) * (rates[place] * weight / whole);
        }
    }
    shares
}

/// Such as "resident memory grew by 200 MiB outside the heap", if that is worth saying.
pub(crate) fn words(growth_bytes: Option<i64>) -> Option<String> {
    let grown = growth_bytes.filter(|&grown| grown >= NOTABLE_BYTES)?;
    Some(format!("resident memory grew by {} outside the heap", bytes(grown as u64)))
}

pub(crate) fn write(growth_bytes: Option<i64>, during: &[GrowthDuring], page: &mut Page) {
    let Some(words) = words(growth_bytes) else { return };
    page.line(text::WARNING, &format!("{words}: in native code, or freed and kept by the allocator"));
    if !during.is_empty() {
        let mut table = Table::new([("grew by", 0)], "while this ran");
        for row in during {
            table.row(text::PLAIN, [bytes(row.growth_bytes)], Label::path(&row.path));
        }
        table.write(page);
    }
}
