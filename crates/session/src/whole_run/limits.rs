//! The limits of the watched spans, as the keeper and recovery ask about them.

use std::collections::BTreeMap;
use std::time::Duration;

use tracewright_record::internal::Selector;
use tracewright_record::internal::keys::REQUEST;

#[derive(Clone)]
pub(super) struct Limits {
    /// By the text of a selector, its least limit in nanoseconds.
    pub(super) stored: BTreeMap<String, u64>,
    /// In the same order.
    selectors: Vec<Selector>,
}

impl From<BTreeMap<String, u64>> for Limits {
    fn from(stored: BTreeMap<String, u64>) -> Self {
        Self { selectors: stored.keys().map(|text| Selector::new(text)).collect(), stored }
    }
}

impl Limits {
    pub(super) fn new(limits: &[(String, Duration)]) -> Self {
        let mut stored = BTreeMap::<String, u64>::new();
        for (text, limit) in limits {
            let least = stored.entry(text.clone()).or_insert(u64::MAX);
            *least = limit.as_nanos().min((*least).into()) as u64;
        }
        stored.into()
    }

    /// The selectors, and then `request`. Their names get a path even when the table is full.
    pub(super) fn reserved(&self) -> Vec<Selector> {
        self.selectors.iter().cloned().chain([Selector::new(REQUEST)]).collect()
    }

    /// The least limit among the selectors that `takes` is true of, which gets each with its index.
    pub(super) fn least_ns(&self, takes: impl Fn(usize, &Selector) -> bool) -> Option<u64> {
        let all = self.selectors.iter().zip(self.stored.values()).enumerate();
        all.filter(|(index, (selector, _))| takes(*index, selector)).map(|(_, (_, &nanos))| nanos).min()
    }

    /// The least limit that a span of this name may have.
    pub(super) fn of_name(&self, name: &str) -> Option<u64> {
        self.least_ns(|_, selector| selector.name() == name)
    }
}
