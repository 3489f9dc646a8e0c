//! How a process that has died spent its last moments.

use std::cmp::Reverse;

use tracewright_model::internal::stretch::length;
use tracewright_model::internal::{Curve, Kind, Model, Role};
use tracewright_record::internal::vitals::{CPU, RESIDENT_MEMORY};
use tracewright_xplane::Space;
use tracewright_xplane::internal::{heap, lasted_nanos};

use super::span::clipped_spans;
use super::{BlockedThread, OpenSpan};
use crate::held::HeldBytes;
use crate::native_memory::{self, GrowthDuring};
use crate::text::{self, Page, amount, as_text, bytes, time};

/// Memory and CPU are given for so many seconds before the end, where the process had lived that long.
const SECONDS_BACK: [i64; 4] = [600, 60, 10, 1];
const SECOND_NS: i64 = 1_000_000_000;
/// Most threads without an open span have exited.
const MAX_THREADS_BETWEEN_SPANS: usize = 16;

/// What each thread was doing at a profile's end, and how memory and CPU had moved.
#[derive(Clone, Debug)]
pub struct LastMoments {
    /// Each thread's innermost open span, and the open activities.
    pub open_spans: Vec<OpenSpan>,
    blocked_threads: Vec<BlockedThread>,
    /// The latest first: each thread with no open span, the last span that it ended, and the time since.
    between_spans: Vec<(String, String, u64)>,
    memory: Option<String>,
    cpu: Option<String>,
    /// With a counting allocator: the heap's size, and who held it.
    heap: Option<(u64, Vec<HeldBytes>)>,
    growth_outside_heap: Option<(i64, Vec<GrowthDuring>)>,
}

as_text!(LastMoments);

impl LastMoments {
    /// Reads a recovered profile.
    pub fn of(space: &Space) -> Self {
        Self::of_model(&Model::of(space))
    }

    pub(crate) fn of_model(model: &Model<'_>) -> Self {
        let (space, vitals, heap) = (model.space, model.vitals(), heap(model.space));
        let end_ns: i64 = lasted_nanos(space).and_then(|nanos| nanos.try_into().ok()).unwrap_or(0);
        let mut between_spans = Vec::new();
        for thread in
            model.table.threads.iter().filter(|thread| thread.is_host() && clipped_spans(model, thread).is_empty())
        {
            let outermost =
                model.table.spans_of(thread).filter(|span| span.kind() == Kind::Nested && span.parent().is_none());
            if let Some(last) = outermost.rev().max_by_key(|span| span.picos().end) {
                let name =
                    if last.role() == Role::Poll { format!("a poll of {}", last.name()) } else { last.name().into() };
                between_spans.push((thread.name(), name, last.nanos().end));
            }
        }
        between_spans.sort_by_key(|&(.., ended_ns)| Reverse(ended_ns));
        let since = |(thread, name, ended_ns): (&str, String, i64)| {
            (thread.into(), name, end_ns.abs_diff(ended_ns.min(end_ns)).saturating_mul(1000))
        };
        Self {
            open_spans: OpenSpan::all(model),
            blocked_threads: BlockedThread::all(model),
            between_spans: between_spans.into_iter().map(since).collect(),
            memory: vitals.series.get(RESIDENT_MEMORY).and_then(|series| memory(&series.points, end_ns)),
            cpu: cpu(vitals.process(CPU)),
            growth_outside_heap: heap.as_ref().and_then(|heap| native_memory::growth(model, &heap.totals)),
            heap: heap.map(|heap| (heap.totals.live_bytes, HeldBytes::all(&heap, |holding| holding.live_bytes))),
        }
    }

    pub(crate) fn write(&self, page: &mut Page) {
        page.paragraph(text::HEADING, "at the end");
        if self.open_spans.is_empty() && self.between_spans.is_empty() {
            page.line(text::PLAIN, "The ring holds no span.");
        }
        OpenSpan::write_all(&self.open_spans, page);
        for (thread, name, since_ps) in self.between_spans.iter().take(MAX_THREADS_BETWEEN_SPANS) {
            page.line(text::PLAIN, &format!("{thread}: in no span for {}, since {name} ended", time(*since_ps)));
        }
        if let Some(more @ 1..) = self.between_spans.len().checked_sub(MAX_THREADS_BETWEEN_SPANS) {
            page.line(text::FAINT, &format!("({more} more in no span)"));
        }
        BlockedThread::write_all(&self.blocked_threads, page);
        let not_known = "not known, since the ring has too few samples of it";
        page.paragraph(text::PLAIN, &format!("memory: {}", self.memory.as_deref().unwrap_or(not_known)));
        page.line(text::PLAIN, &format!("CPU: {}", self.cpu.as_deref().unwrap_or(not_known)));
        if let Some((bytes, during)) = &self.growth_outside_heap {
            native_memory::write(Some(*bytes), during, page);
        }
        if let Some((live, holders)) = &self.heap {
            page.paragraph(text::HEADING, &format!("live in the heap at the end: {}", bytes(*live)));
            HeldBytes::write_all(holders, *live, page);
        }
    }
}

fn memory(points: &[(i64, f64)], end_ns: i64) -> Option<String> {
    let mebibytes = |bytes: f64| format!("{} MiB", amount(bytes / f64::from(1 << 20)));
    let (&(first_ns, first), &(_, last)) = points.first().zip(points.last())?;
    let earlier = SECONDS_BACK.into_iter().filter_map(|seconds| {
        let moment = end_ns.saturating_sub(seconds * SECOND_NS);
        let &(_, bytes) = points[..points.partition_point(|&(nanos, _)| nanos <= moment)].last()?;
        Some((format!("{seconds} s"), bytes))
    });
    let age = time(u128::from(end_ns.abs_diff(first_ns)) * 1000);
    let values = || points.iter().map(|&(_, bytes)| bytes);
    let [least, last, peak] = [values().fold(last, f64::min), last, values().fold(last, f64::max)].map(mebibytes);
    if points.len() == 1 {
        return Some(format!("{last} at {age} before the end"));
    }
    if least == peak {
        return Some(format!("{last} throughout the last {age}"));
    }
    let earlier = [(age, first)].into_iter().chain(earlier);
    let earlier: String =
        earlier.map(|(ago, bytes)| format!("{} at {ago} before the end, ", mebibytes(bytes))).collect();
    let peak = if peak == last { String::new() } else { format!("; the peak was {peak}") };
    Some(format!("{earlier}{last} at the end{peak}"))
}

fn cpu(total: &Curve) -> Option<String> {
    let whole = Some(total.extent()).filter(|whole| !whole.is_empty())?;
    let lately = SECONDS_BACK.into_iter().filter_map(|seconds| {
        let stretch = whole.end.saturating_sub(seconds * SECOND_NS)..whole.end;
        let mean = total.during(&stretch) / length(&stretch);
        (stretch.start > whole.start).then(|| format!(", {mean:.2} in the last {seconds} s"))
    });
    let (mean, lasted) = (total.during(&whole) / length(&whole), time(length(&whole) as u128 * 1000));
    Some(format!("{mean:.2} CPUs in the last {lasted}{}", lately.collect::<String>()))
}
