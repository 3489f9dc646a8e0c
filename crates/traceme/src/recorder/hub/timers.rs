//! The hub's part in [timers](crate::recorder::timer).

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Hub, lock};
use crate::recorder::chunk::Chunk;
use crate::recorder::gate;
use crate::recorder::plan::{Plan, RecordingId};
use crate::recorder::site::Site;
use crate::recorder::timer::{Choice, Origin, Scan, TimerLedger};

impl Hub {
    pub(crate) fn start_timer(&mut self, plan: Plan, choice: Arc<Choice>) -> RecordingId {
        let id = RecordingId(gate::epoch());
        let sites = (1..=self.last_site).filter_map(|id| Some((id, Site::with_id(id)?)));
        sites.for_each(|(id, site)| choice.learn_site(id, site));
        self.timers.push(TimerLedger::new(id, plan, choice));
        self.begin_epoch();
        id
    }

    pub(crate) fn timer(&mut self, id: RecordingId) -> Option<&mut TimerLedger> {
        self.timers.iter_mut().find(|timer| timer.id == id)
    }

    /// Returns the timer, to be dropped away from the lock.
    pub(crate) fn stop_timer(&mut self, id: RecordingId) -> Option<TimerLedger> {
        let timer = self.timers.remove(self.timers.iter().position(|timer| timer.id == id)?);
        self.begin_epoch();
        Some(timer)
    }

    /// Gives the timers a span of this site that has no record.
    pub(crate) fn add_to_timers(&mut self, site: &Site, origin: Origin, stamps: Range<u64>) {
        let wanting = self.timers.iter_mut().filter(|timer| timer.plan.filter.admits(site.filter));
        wanting.for_each(|timer| timer.add(site.name.unwrap_or_default(), origin, stamps.clone()));
    }
}

/// Reads a chunk that this thread has finished with, for each timer.
pub(super) fn scans_of(chunk: &Chunk) -> Vec<(RecordingId, Scan)> {
    let Some(hub) = chunk.is_timed.then(lock).flatten() else { return Vec::new() };
    let choices: Vec<_> = hub.timers.iter().map(|timer| (timer.id, Arc::clone(&timer.choice))).collect();
    drop(hub);
    let words = &chunk.words[..chunk.len.load(Relaxed)];
    choices.into_iter().map(|(id, choice)| (id, Scan::of(chunk, words, &choice))).collect()
}
