//! The guard of a step: a span that also asks the kernel what its thread did meanwhile.

use std::array;

use tracewright_process::internal::{CpuClock, cpu_time, own_usage};
use tracewright_record::internal::keys::USAGE;

use crate::TraceMe;
use crate::observer::Observed;
use crate::recorder::site::Site;
use crate::recorder::writer;

static USAGE_KEYS: Site = Site::new(None, &USAGE, 1, 0);

/// A thread's running totals, in the order of their keys.
type Totals = [u64; USAGE.len()];

/// The span of one inference or iteration, from [`step!`](crate::step).
///
/// On Linux, it ends with its thread's CPU time, page faults and context
/// switches as arguments, which tell a slow step that computed from one that
/// was held up. That costs four system calls, and only while it is recorded.
#[derive(Debug)]
#[must_use = "the step ends when this is dropped; bind it with `let _step = ...`"]
pub struct Step {
    // In this order, so that the observer hears of the end after the span has it.
    pub(super) span: TraceMe,
    at_start: Option<Totals>,
    _observer: Observed,
}

/// Makes a step of a span that has just begun.
#[inline(always)]
pub fn step(observer: Observed, span: TraceMe) -> Step {
    Step { at_start: if span.is_recording() { own_totals() } else { None }, span, _observer: observer }
}

impl Step {
    fn append_usage(&self, at_start: Totals) {
        if self.span.is_recording()
            && let Some(now) = own_totals()
        {
            let grown: Totals = array::from_fn(|index| now[index].saturating_sub(at_start[index]));
            writer::amend_with_keys(self.span.position, &USAGE_KEYS, grown);
        }
    }
}

impl Drop for Step {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(at_start) = self.at_start {
            self.append_usage(at_start);
        }
    }
}

fn own_totals() -> Option<Totals> {
    // The CPU time in the usage can be a scheduler tick old, and reading this clock brings it up to date.
    let cpu = cpu_time(CpuClock::Own)?.as_nanos() as u64;
    let usage = own_usage()?;
    let kernel = usage.kernel_time.as_nanos() as u64;
    Some([cpu, kernel, usage.minor_faults, usage.major_faults, usage.voluntary_switches, usage.involuntary_switches])
}
