//! From the ring to a profile.

use std::time::Duration;

use tracewright_traceme::__private::Ring;
use tracewright_traceme::recording::{RecordingOptions, Trace};
use tracewright_xplane::SpaceBuilder;

use crate::{Profile, host};

#[derive(Debug)]
pub(super) struct Source {
    pub(super) ring: Ring,
    pub(super) options: RecordingOptions,
    pub(super) limits: Vec<(String, Duration)>,
}

impl Source {
    /// With whether a span in it is marked as over its limit.
    pub(super) fn profile(&self, trace: Trace, warnings: Vec<String>) -> (Profile, bool) {
        let (mut data, stopped) = (SpaceBuilder::new(trace.started()), trace.stopped());
        warnings.into_iter().for_each(|warning| data.add_warning(warning));
        let offender = self.offender(&trace, &mut data);
        let remedy = format!("Make the ring larger than {} bytes.", self.options.memory_budget);
        host::write_trace(&trace, offender, &remedy, &mut data);
        // The ring can use its memory again.
        drop(trace);
        (Profile::finish(data, stopped, self.options.level, self.options.mask), offender.is_some())
    }

    /// Its place among the events. It is the span that raised the alarm, or else the one that is furthest over its
    /// limit, with those first that are still open: a request that hangs is why a watchdog calls.
    fn offender(&self, trace: &Trace, data: &mut SpaceBuilder) -> Option<u64> {
        if self.limits.is_empty() {
            return None;
        }
        let (mut place, mut worst, mut is_seen) = (0, None, vec![false; self.limits.len()]);
        trace.visit(|event| {
            for ((_, limit), is_seen) in
                self.limits.iter().zip(&mut is_seen).filter(|((name, _), _)| name == event.name())
            {
                *is_seen = true;
                let over = Duration::from_nanos(event.nanos().end - event.nanos().start).saturating_sub(*limit);
                if event.is_culprit() || !over.is_zero() {
                    worst = worst.max(Some((event.is_culprit(), event.is_clipped(), over, place)));
                }
            }
            place += 1;
        });
        for ((name, _), _) in self.limits.iter().zip(is_seen).filter(|&(_, is_seen)| !is_seen) {
            data.add_warning(format!("No span in this snapshot is named {name}, which a trigger watches for."));
        }
        worst.map(|(.., place)| place)
    }
}
