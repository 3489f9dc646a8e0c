//! Keeps the `log` crate's level where it would be without the bridge.
//!
//! A model's spans are at TRACE, so the bridge has to raise the level of `tracing`. A subscriber's `init` then raises
//! the level of `log` to match, and every `log::trace!` starts to evaluate its arguments. No line changes, but some
//! tokenizers have such a call for each character.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracing_core::{LevelFilter, dispatcher};

use super::Handles;

pub(super) struct LogLevel {
    /// False if the program had set a logger and its level before it made the bridge.
    follows_tracing: bool,
    is_lowered: AtomicBool,
}

impl LogLevel {
    pub(super) fn new() -> Self {
        Self { follows_tracing: log::max_level() == log::LevelFilter::Off, is_lowered: AtomicBool::new(false) }
    }

    /// Call this when a record of `log` has arrived, which shows that the logger forwards to `tracing`.
    pub(super) fn lower_to(&self, level: LevelFilter) {
        // `tracing-log`'s logger holds one slice. Any other logger may send records elsewhere too, and want them all.
        let only_forwards = || size_of_val(log::logger()) == size_of::<&[String]>();
        let is_raised = log::max_level() == log::LevelFilter::Trace && level < LevelFilter::TRACE;
        if self.follows_tracing && is_raised && only_forwards() {
            self.is_lowered.store(true, Relaxed);
            let level = level.into_level().map(|level| crate::logs::log_level(&level).to_level_filter());
            log::set_max_level(level.unwrap_or(log::LevelFilter::Off));
        }
    }

    /// Call this when the inner subscriber's level may have changed. The next record lowers the level again.
    pub(super) fn restore(&self) {
        if self.is_lowered.swap(false, Relaxed) {
            log::set_max_level(log::LevelFilter::Trace);
        }
    }
}

/// Puts the level of `log` right now, if the bridge is around the subscriber, rather than at the first record.
pub fn keep_log_level() {
    if tracing_core::LevelFilter::current() == LevelFilter::TRACE
        && dispatcher::get_default(|dispatch| dispatch.downcast_ref::<Handles>().is_some())
    {
        log::logger().enabled(&log::Metadata::builder().level(log::Level::Trace).target("tracewright").build());
    }
}
