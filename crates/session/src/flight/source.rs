//! From the ring to a profile.

use std::time::Duration;

use tracewright_controller::ProfileOptions;
use tracewright_traceme::__private::Ring;
use tracewright_traceme::recording::Trace;
use tracewright_xplane::SpaceBuilder;

use crate::{Profile, host};

#[derive(Debug)]
pub(super) struct Source {
    pub(super) ring: Ring,
    pub(super) options: ProfileOptions,
    pub(super) limits: Vec<(String, Duration)>,
}

pub(super) struct Snapshot {
    pub(super) profile: Profile,
    /// Whether a span in it is marked as over its limit.
    pub(super) has_offender: bool,
    /// Its warnings about watched names that no span has, which may be misspelt.
    pub(super) missing_names: Vec<String>,
}

impl Source {
    pub(super) fn snapshot(&self, trace: Trace, warnings: Vec<String>) -> Snapshot {
        let (mut data, stopped) = (SpaceBuilder::new(trace.started()), trace.stopped());
        let mut missing_names = Vec::new();
        let offender = self.offender(&trace, &mut missing_names);
        warnings.iter().chain(&missing_names).for_each(|warning| data.add_warning(warning));
        let remedy = format!("Make the ring larger than {} bytes.", self.options.memory_budget);
        host::write_trace(&trace, offender, &remedy, &mut data);
        // The ring can use its memory again.
        drop(trace);
        Snapshot {
            profile: Profile::finish(data, stopped, &self.options),
            has_offender: offender.is_some(),
            missing_names,
        }
    }

    /// Its place among the events. It is the span that raised the alarm, or else the one that is furthest over its
    /// limit, with those first that are still open: a request that hangs is why a watchdog calls.
    fn offender(&self, trace: &Trace, missing_names: &mut Vec<String>) -> Option<u64> {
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
                if event.is_trigger() || !over.is_zero() {
                    worst = worst.max(Some((event.is_trigger(), event.is_clipped(), over, place)));
                }
            }
            place += 1;
        });
        for ((name, _), _) in self.limits.iter().zip(is_seen).filter(|&(_, is_seen)| !is_seen) {
            missing_names.push(format!("No span in this snapshot is named {name}, which a trigger watches for."));
        }
        worst.map(|(.., place)| place)
    }
}
