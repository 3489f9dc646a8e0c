//! The guard of a step: a span that also asks the kernel what its thread did meanwhile.

use std::array;

use tracewright_record::internal::keys::USAGE;

use crate::TraceMe;
use crate::observer::Observed;
use crate::recorder::site::Site;
use crate::recorder::writer;
use crate::usage::{self, Usage};

static USAGE_KEYS: Site = Site::new(None, &USAGE, 1, 0);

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
    at_start: Option<Usage>,
    _observer: Observed,
}

/// Makes a step of a span that has just begun.
#[inline(always)]
pub fn step(observer: Observed, span: TraceMe) -> Step {
    Step { at_start: if span.is_recording() { usage::own_usage() } else { None }, span, _observer: observer }
}

impl Step {
    fn append_usage(&self, Usage(at_start): Usage) {
        if self.span.is_recording()
            && let Some(Usage(now)) = usage::own_usage()
        {
            let grown: [_; USAGE.len()] = array::from_fn(|index| now[index].saturating_sub(at_start[index]));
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
