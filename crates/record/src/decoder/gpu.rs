//! Joins the batches of work from GPUs, and keeps the work that belongs in the profile.

use std::ops::RangeInclusive;

use foldhash::HashMap;

use crate::gpu::{GpuLosses, GpuWork, Gpus, Operation};
use crate::layout::gpu::GpuBatch;

/// Work that starts before the end of its stream's last work by no more than this really followed it. The difference is
/// the error of going from one clock to another.
const MOST_FALSE_OVERLAP_NANOS: u64 = 250;

/// In the order of writing.
#[derive(Debug, Default)]
pub(super) struct GpuBatches(pub(super) Vec<GpuBatch>);

/// What a page's own numbers stand for.
#[derive(Default)]
struct Page {
    /// From the page's text 1 on.
    texts: Vec<u32>,
    operations: Vec<u32>,
}

impl Page {
    fn text(&self, number: u32) -> Option<u32> {
        number.checked_sub(1).map_or(Some(0), |index| self.texts.get(index as usize).copied())
    }

    /// `None` if the batch is damaged, or follows one that is.
    fn extend(&mut self, batch: &mut GpuBatch, gpus: &mut Gpus) -> Option<()> {
        if batch.earlier != [self.texts.len() as u64, self.operations.len() as u64] {
            return None;
        }
        for text in batch.texts.drain(..) {
            self.texts.push(gpus.texts.len() as u32);
            gpus.texts.push(text);
        }
        for operation in batch.operations() {
            let operation = Operation { name: self.text(operation?.name)?, ..operation? };
            self.operations.push(gpus.operations.len() as u32);
            gpus.operations.push(operation);
        }
        Some(())
    }

    fn renumber(&self, work: GpuWork) -> Option<GpuWork> {
        let operation = *self.operations.get(work.operation as usize)?;
        Some(GpuWork { operation, annotation: self.text(work.annotation)?, ..work })
    }
}

impl GpuBatches {
    /// If a ring has dropped a page, the stamp from which every launch still has all its work.
    pub(super) fn horizon(&self) -> Option<u64> {
        let on_pages = self.0.iter().filter(|batch| batch.page > 0);
        let last_incomplete @ 1.. = on_pages.map(|batch| batch.last_earlier_launch).min()? else { return None };
        let launches = self.0.iter().flat_map(GpuBatch::work).map(|(_, launched)| launched);
        Some(launches.filter(|&launched| launched > last_incomplete).min().unwrap_or(last_incomplete))
    }

    /// Keeps the work that was launched before the end of `window`, even if it ran afterwards, and had not ended before
    /// its start. `place` gives a stamp's nanoseconds from that start, which are negative before it.
    pub(super) fn join(self, window: RangeInclusive<u64>, place: impl Fn(u64) -> i64) -> Option<Gpus> {
        if self.0.is_empty() {
            return None;
        }
        let is_overwritten = self.horizon() >= Some(*window.end());
        let mut gpus = Gpus { texts: vec![String::new()], is_overwritten, ..Gpus::default() };
        let mut pages = HashMap::<u64, Page>::default();
        for mut batch in self.0 {
            let is_recent = batch.collected >= *window.start();
            if is_recent {
                gpus.losses.add(batch.losses);
            }
            let page = pages.entry(batch.page).or_default();
            let is_whole = page.extend(&mut batch, &mut gpus).is_some();
            for (work, launched) in batch.work() {
                let start = place(work.start);
                let nanos_before_window = start.min(0).unsigned_abs();
                let is_over = work.nanos.map_or(!is_recent, |nanos| nanos < nanos_before_window);
                if is_over || launched > *window.end() {
                    continue;
                }
                match page.renumber(work) {
                    Some(work) if is_whole && gpus.work.try_reserve(1).is_ok() => {
                        let nanos = work.nanos.map(|nanos| nanos - nanos_before_window);
                        gpus.work.push(GpuWork { start: start.max(0) as u64, nanos, ..work });
                    }
                    _ => gpus.losses.add(GpuLosses { unstored: 1, ..GpuLosses::default() }),
                }
            }
        }
        gpus.work.sort_unstable_by_key(|work| (work.start, work.nanos));
        remove_false_overlaps(&mut gpus);
        Some(gpus)
    }
}

impl GpuLosses {
    fn add(&mut self, other: Self) {
        self.dropped = self.dropped.saturating_add(other.dropped);
        self.mistimed = self.mistimed.saturating_add(other.mistimed);
        self.unstored = self.unstored.saturating_add(other.unstored);
    }
}

/// Work that overlaps goes on a second line, which would be wrong for work that ran back to back.
fn remove_false_overlaps(gpus: &mut Gpus) {
    let mut ends_by_stream = HashMap::<(u32, u32), u64>::default();
    for work in &mut gpus.work {
        let (Some(nanos), operation) = (work.nanos, &gpus.operations[work.operation as usize]) else { continue };
        let end = ends_by_stream.entry((operation.device, operation.stream)).or_default();
        if end.saturating_sub(work.start) <= MOST_FALSE_OVERLAP_NANOS {
            work.start = work.start.max(*end);
        }
        *end = work.start.saturating_add(nanos).max(*end);
    }
}
