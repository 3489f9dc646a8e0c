//! The heap's figures beside a summary's rows, and both as text.

use tracewright_model::internal::{Model, Samples};
use tracewright_record::internal::{Heap, HeapTotals, Holding, Tree};

use super::{Row, choice};
use crate::held::{HeldBytes, share_or_nothing};
use crate::native_memory::{self, GrowthDuring};
use crate::text::{self, Label, Page, Table, bytes, time};

/// The heap of a program that has a counting allocator. Its sizes are exact, and what spans hold is estimated.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct MemorySummary {
    /// What the process allocated since the recording started.
    pub allocated_bytes: u64,
    /// The heap's size at that start. No span is charged for it.
    pub initial_bytes: u64,
    /// The heap's size at the end.
    pub live_bytes: u64,
    /// The greatest size at any sample of an allocation, or any point of the heap's track.
    pub peak_bytes: u64,
    /// When that was, on the file's time axis. In a ring it is negative if it was before the history.
    pub peak_ns: i64,
    /// Who held memory then, greatest first, whatever is selected.
    pub at_peak: Vec<HeldBytes>,
    /// What was allocated outside any span, or for one of several.
    pub unassigned_allocated_bytes: u64,
    /// The part of that which was still held at the end.
    pub unassigned_live_bytes: u64,
    /// Live bytes that the selection leaves out because only their spans' names are known, as after a crash.
    pub unselectable_live_bytes: u64,
    /// How much more the resident memory that no file backs grew than the heap did, from the first sample of the vitals
    /// to the last. That is native code's, or free memory that the allocator keeps. `None` without vitals.
    pub growth_outside_heap_bytes: Option<i64>,
    /// From 16 MiB of such growth on: the spans during which it came, greatest first.
    pub grew_during: Vec<GrowthDuring>,
}

impl MemorySummary {
    /// `has_holdings` says whether the rows have the bytes that are known only by path.
    pub(super) fn of(model: &Model<'_>, heap: &Heap, samples: &Samples, has_holdings: bool) -> Self {
        let sum = |figures: &mut dyn Iterator<Item = u64>| figures.fold(0, u64::saturating_add);
        let unassigned = |is_held: bool, figure: fn(&Holding) -> u64| {
            let sampled = heap.allocations.iter().zip(samples.heap_charges());
            let sampled = sampled.filter(|(allocation, charge)| charge.is_none() && allocation.is_held == is_held);
            let rest = heap.holdings.iter().filter(|holding| holding.holder.path == Tree::ROOT).map(figure);
            sum(&mut sampled.map(|(allocation, _)| allocation.bytes).chain(rest))
        };
        let left_out = heap.holdings.iter().filter(|holding| !has_holdings && holding.holder.path != Tree::ROOT);
        let HeapTotals { peak_time, peak_bytes, live_bytes, allocated_bytes, initial_bytes, .. } = heap.totals;
        let (growth_outside_heap_bytes, grew_during) = native_memory::growth(model, &heap.totals).unzip();
        Self {
            growth_outside_heap_bytes,
            grew_during: grew_during.unwrap_or_default(),
            allocated_bytes,
            initial_bytes,
            live_bytes,
            peak_bytes,
            peak_ns: peak_time,
            at_peak: HeldBytes::all(heap, |holding| holding.peak_bytes),
            unassigned_allocated_bytes: unassigned(false, |holding| holding.allocated_bytes),
            unassigned_live_bytes: unassigned(true, |holding| holding.live_bytes),
            unselectable_live_bytes: sum(&mut left_out.map(|holding| holding.live_bytes)),
        }
    }

    /// Whether the end has less than half of the peak, as after a `main` that drops all that it has.
    pub(crate) fn was_mostly_freed(&self) -> bool {
        self.live_bytes < self.peak_bytes / 2
    }

    pub(super) fn write_totals(&self, page: &mut Page) {
        let [initial, live, peak, allocated] =
            [self.initial_bytes, self.live_bytes, self.peak_bytes, self.allocated_bytes].map(bytes);
        page.paragraph(
            text::HEADING,
            &format!("heap: {initial} at the start, {live} at the end, {peak} at the peak; {allocated} allocated"),
        );
        native_memory::write(self.growth_outside_heap_bytes, &self.grew_during, page);
    }

    /// The rows of one group that have any bytes, with their parents.
    pub(super) fn write_rows(rows: &[Row], label: &'static str, max_rows: usize, omitted_rows: usize, page: &mut Page) {
        let rows: Vec<_> = rows.iter().filter(|row| row.bytes_with_children != [0; 2]).collect();
        if rows.is_empty() {
            return page.line(text::PLAIN, "No sampled allocation belongs to these spans.");
        }
        let mut table =
            Table::new([("count", 5), ("allocated", 1), ("inferred", 4), ("live", 0), ("inferred", 2)], label);
        let (is_shown, hidden) = choice::shown(&Vec::from_iter(rows.iter().map(|&row| (row, row.claim))), max_rows);
        let most = rows.iter().filter_map(|row| row.live_bytes).max().filter(|&most| most > 0);
        for (row, _) in rows.iter().zip(is_shown).filter(|&(_, is_shown)| is_shown) {
            let [live, allocated] = row.own_bytes();
            let inferred = |part: Option<u64>, whole| share_or_nothing(part.unwrap_or(0), whole);
            let cells = [
                row.count.to_string(),
                bytes(allocated),
                inferred(row.inferred_allocated_bytes, allocated),
                bytes(live),
                inferred(row.inferred_live_bytes, live),
            ];
            table.row(
                if row.live_bytes == most { text::WARNING } else { text::PLAIN },
                cells,
                Label::in_tree(&row.path),
            );
        }
        table.more(hidden + omitted_rows);
        table.write(page);
    }

    pub(super) fn write_rest(&self, page: &mut Page) {
        let [allocated, live] = [self.unassigned_allocated_bytes, self.unassigned_live_bytes].map(bytes);
        page.line(text::PLAIN, &format!("in no span: {allocated} allocated, {live} live"));
        page.line(text::FAINT, "These are estimates from samples. A span's bytes leave out its children's.");
        if self.unselectable_live_bytes > 0 {
            let live = bytes(self.unselectable_live_bytes);
            page.line(text::WARNING, &format!("The selection leaves out {live} that are live and known only by path."));
        }
        let when = time(u128::from(self.peak_ns.unsigned_abs()) * 1000);
        let side = if self.peak_ns < 0 { "before the profile begins" } else { "into the profile" };
        page.paragraph(text::HEADING, &format!("live at the peak of {}, {when} {side}", bytes(self.peak_bytes)));
        HeldBytes::write_all(&self.at_peak, self.peak_bytes, page);
        if self.was_mostly_freed() {
            page.line(
                text::FAINT,
                "Most of that was freed. What grows until `main` drops it shows here, and is not live.",
            );
        }
    }
}
