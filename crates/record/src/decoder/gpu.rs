//! Joins the batches of work from GPUs, and keeps the work that was launched in the window.

use std::ops::RangeInclusive;

use foldhash::HashMap;

use crate::gpu::{GpuLosses, GpuWork, Gpus, Operation};
use crate::layout::gpu::{GpuBatch, TICKS_IN_A_UNIT_OF_WAITING};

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
    /// If a ring has dropped its first page, the stamp from which every launch still has its work.
    pub(super) fn horizon(&self) -> Option<u64> {
        let oldest = self.0.iter().filter(|batch| batch.page > 0).min_by_key(|batch| batch.page)?;
        if oldest.page == 1 {
            return None;
        }
        // Any launch in that batch may have had more work on the page before.
        let last_partial = oldest.work().map(|(_, launched)| launched).max()?;
        let mut launches = self.0.iter().flat_map(GpuBatch::work).map(|(_, launched)| launched);
        let next = launches.find(|launched| launched.saturating_sub(last_partial) > TICKS_IN_A_UNIT_OF_WAITING);
        Some(next.unwrap_or(last_partial))
    }

    /// Work that was launched within `window` is kept whole, even if it ran afterwards. `place` gives a stamp's nanoseconds.
    pub(super) fn join(self, window: RangeInclusive<u64>, place: impl Fn(u64) -> u64) -> Option<Gpus> {
        if self.0.is_empty() {
            return None;
        }
        let mut gpus = Gpus { texts: vec![String::new()], ..Gpus::default() };
        let mut pages = HashMap::<u64, Page>::default();
        for mut batch in self.0 {
            if batch.collected >= *window.start() {
                gpus.losses.add(batch.losses);
            }
            let page = pages.entry(batch.page).or_default();
            let is_whole = page.extend(&mut batch, &mut gpus).is_some();
            for (work, launched) in batch.work() {
                if work.start < *window.start() || launched > *window.end() {
                    continue;
                }
                match page.renumber(work) {
                    Some(work) if is_whole && gpus.work.try_reserve(1).is_ok() => {
                        gpus.work.push(GpuWork { start: place(work.start), ..work });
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
