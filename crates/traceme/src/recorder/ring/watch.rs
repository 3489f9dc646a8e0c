//! Noticing, as it ends, that a span took too long.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Contained;
use crate::clock;
use crate::filter::Filter;
use crate::record::{Head, Kind, Values};
use crate::recorder::chunk::{Chunk, Position};
use crate::site::{Site, filter_at, name_of};
use crate::trace::text_form;

/// Why an alarm was raised.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The span of the limit that has this index exceeded it.
    Slow(usize),
    /// The program asked, and gave this reason.
    Call(String),
}

#[derive(Debug)]
pub(crate) struct Alarm {
    pub(crate) contained: Contained,
    pub(crate) cause: Cause,
    pub(crate) culprit: Position,
    /// Causes since the last alarm that found the watch disarmed.
    pub(crate) passed_over: u64,
}

pub(crate) struct Watch {
    /// Names, and ticks.
    limits: Vec<(String, u64)>,
    /// No span of at most this many ticks is slow.
    pub(crate) least_limit: u64,
    /// Who waits for the next alarm. Each alarm takes it, and so disarms the watch.
    pub(crate) waiter: Option<std::thread::Thread>,
    pub(crate) alarm: Option<Alarm>,
    passed_over: u64,
    values: Values,
}

impl Watch {
    pub(crate) fn new(limits: &[(String, Duration)]) -> Self {
        let limits: Vec<_> = limits.iter().map(|(name, limit)| (name.clone(), clock::ticks_in(*limit))).collect();
        let least_limit = limits.iter().map(|&(_, ticks)| ticks).min().unwrap_or(u64::MAX);
        Self { limits, least_limit, waiter: None, alarm: None, passed_over: 0, values: Values::default() }
    }

    /// Whether the record at `at`, which ended at `end`, is over a limit.
    pub(super) fn judge(
        &mut self,
        chunk: &Chunk,
        at: usize,
        end: u64,
        wanted: Filter,
        sites: &[&'static Site],
    ) -> Option<Cause> {
        let (head, ticks) = (Head(chunk.words[at].load(Relaxed)), chunk.ticks_since_begin(at, end));
        if ticks <= self.least_limit || !wanted.admits(filter_at(&chunk.words[at..], sites, &mut self.values)) {
            return None;
        }
        if head.kind() == Kind::TextSpan {
            text_form::expand(&mut self.values);
        }
        let (name, _) = name_of(Site::of(head, sites), &self.values);
        self.limits.iter().position(|(watched, limit)| ticks > *limit && watched == name).map(Cause::Slow)
    }

    /// How many causes were passed over, or `None` if this one is too.
    pub(super) fn disarm(&mut self) -> Option<u64> {
        self.passed_over += u64::from(self.waiter.is_none());
        self.waiter.as_ref().map(|_| mem::take(&mut self.passed_over))
    }

    pub(super) fn sound(&mut self, alarm: Alarm) {
        self.alarm = Some(alarm);
        self.waiter.take().inspect(|waiter| waiter.unpark());
    }
}
