//! A timer's books in the hub.
//!
//! A timer holds a chunk only while its thread is writing it. The scan of a finished chunk [gathers](crate::gather)
//! the chosen spans, and the timer adds them to its [sums](crate::sums) and remembers those that are still open. A
//! reader adds the unfinished chunks to a copy of the sums. So every span counts once, and shows as soon as it has ended.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracewright_record::internal::{Address, Filter, Kind};
use tracewright_traceme::internal::{
    ChunkId, Claim, Consumer, Gathered, Identity, Losses, Others, Plan, Reader, Scan, Site, Written,
};

use crate::choice::Choice;
use crate::gather::{Found, Unended};
use crate::sums::{Origin, Series, Sums};

/// Beyond this many, the oldest open span is taken for a forgotten guard and counted as lost.
const MAX_OPEN_SPANS: usize = 1 << 18;

/// The events of any name that all timers have lost, as of the last `settle_losses`.
pub static LOST_IN_TIMERS: AtomicU64 = AtomicU64::new(0);

pub(crate) struct TimerLedger {
    filter: Filter,
    losses: Losses,
    choice: Arc<Choice>,
    /// The chunks that threads are writing.
    unfinished: BTreeMap<ChunkId, Claim>,
    /// The chosen spans that have outlived their chunks.
    open: BTreeMap<Address, Unended>,
    sums: Sums,
}

impl TimerLedger {
    pub(crate) fn new(plan: Plan, choice: Arc<Choice>) -> Self {
        let (filter, losses) = (plan.filter, Losses::new(plan, &LOST_IN_TIMERS));
        Self { filter, losses, choice, unfinished: BTreeMap::new(), open: BTreeMap::new(), sums: Sums::default() }
    }

    /// Counts a span of this site that has no record.
    pub(crate) fn add(&mut self, site: &Site, origin: Origin, stamps: Range<u64>) {
        if self.filter.admits(site.filter)
            && let Some(name) = self.choice.index_of(site.name.unwrap_or_default())
        {
            self.sums.of(Series { name, origin }).add(stamps);
        }
    }

    /// The sums, and the chunks that they do not have yet.
    pub(crate) fn so_far(&self) -> (Sums, Vec<Written>) {
        (self.sums.clone(), self.unfinished.values().map(Claim::written).collect())
    }
}

impl Consumer for TimerLedger {
    fn losses(&mut self) -> &mut Losses {
        &mut self.losses
    }

    /// A timer has no budget, since it holds only the chunks that threads are writing.
    fn room(&self) -> usize {
        usize::MAX
    }

    fn enter(&mut self, chunk: &Claim, _: &mut Others<'_>) {
        self.unfinished.insert(chunk.id(), chunk.clone());
    }

    fn end(&mut self, span: Address, stamp: u64, _: Option<&Arc<Identity>>) -> Option<&Claim> {
        if let Some(Unended { series, begin }) = self.open.remove(&span) {
            self.sums.of(series).add(begin..stamp);
        } else if let Some((_, chunk)) = self.unfinished.range(..=ChunkId(span)).next_back() {
            chunk.fill_end(chunk.index_of(span)?, stamp, None);
        }
        None
    }

    fn reader(&self) -> Option<Arc<dyn Reader>> {
        Some(self.choice.clone())
    }

    fn retire(&mut self, id: ChunkId, _: &Arc<Scan>, gathered: Option<Gathered>) {
        let found = gathered.and_then(|gathered| gathered.downcast::<Found>().ok());
        let Some((chunk, found)) = self.unfinished.remove(&id).zip(found) else { return };
        for (series, durations) in &found.ended {
            self.sums.of(*series).merge(durations);
        }
        for (at, span) in found.open {
            // Another thread may have ended it since the scan.
            match chunk.words[at + 1].load(Relaxed) {
                0 => _ = self.open.insert(chunk.address_of(at), span),
                end => self.sums.of(span.series).add(span.begin..end),
            }
        }
        while self.open.len() > MAX_OPEN_SPANS {
            self.open.pop_first();
            self.losses.count(Kind::Span);
        }
    }

    fn learn_site(&mut self, id: u32, site: &Site) {
        self.choice.learn_site(id, site);
    }

    /// Only a finished chunk's memory is recalled, and a timer holds none of those.
    fn replace(&mut self, _: &Claim, _: &Claim) {}
}
