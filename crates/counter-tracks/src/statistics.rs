//! The aggregator that a capture's statistics are read from.

use std::sync::Arc;

use tracewright_stats_export::{Aggregator, Registration, stats};

/// The user's aggregator, or else a new one that is registered while this lives.
#[derive(Debug)]
pub(crate) struct Statistics {
    pub(crate) aggregator: Arc<Aggregator>,
    is_ours: bool,
    _registration: Option<Registration<'static>>,
    refused_before: u64,
    not_finite_before: u64,
}

impl Statistics {
    pub(crate) fn new(given: Option<Arc<Aggregator>>) -> Self {
        let is_ours = given.is_none();
        let aggregator = given.unwrap_or_default();
        let refused_before = aggregator.refused_calls();
        let not_finite_before = aggregator.non_finite_values();
        Self { aggregator, is_ours, _registration: None, refused_before, not_finite_before }
    }

    /// Call this after the first round, so that nothing reported from here on is taken for history.
    pub(crate) fn listen(&mut self) {
        self._registration = self.is_ours.then(|| stats().register_scoped(self.aggregator.clone()));
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        let refused = self.aggregator.refused_calls() - self.refused_before;
        let not_finite = self.aggregator.non_finite_values() - self.not_finite_before;
        let mut warnings = Vec::new();
        if refused > 0 {
            warnings.push(format!(
                "Statistics dropped for their keys: {refused}. Use at most {} keys of up to 1,024 bytes, \
                 or give CounterTracks a larger aggregator.",
                self.aggregator.max_keys()
            ));
        }
        if not_finite > 0 {
            warnings.push(format!("Time-series values dropped for being infinite or not a number: {not_finite}."));
        }
        warnings
    }
}
