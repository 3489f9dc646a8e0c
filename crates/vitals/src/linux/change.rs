//! What a round of sampling found, in the form that every subscriber takes.

use std::sync::Arc;
use std::time::Duration;

use tracewright_record::internal::{Anchor, Wait};

/// Names one series of readings.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Series {
    /// A running total of the process, its cgroup or the machine.
    Total {
        name: &'static str,
        units: &'static str,
    },
    Level {
        name: &'static str,
        units: &'static str,
    },
    /// A running total of one thread. The label is the thread's id and name.
    Thread {
        label: Arc<str>,
        measure: &'static str,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub(super) at: Anchor,
    pub(super) value: f64,
}

/// A series had one value until at least `before`, and has another now.
#[derive(Debug)]
pub(super) struct Change {
    pub(super) series: Series,
    pub(super) before: Point,
    pub(super) value: f64,
}

/// A thread was in one wait from at least `since` until at least `at`.
#[derive(Clone, Debug)]
pub(super) struct Sighting {
    pub(super) thread: u64,
    pub(super) wait: Arc<Wait>,
    pub(super) since: Anchor,
    pub(super) at: Anchor,
}

#[derive(Debug, Default)]
pub(super) struct Round {
    pub(super) at: Anchor,
    /// The time since the round before.
    pub(super) pause: Duration,
    /// Whether the process's series are listed even if they have not changed, so that each has a track.
    pub(super) lists_all: bool,
    pub(super) changes: Vec<Change>,
    pub(super) sightings: Vec<Sighting>,
    /// The labels of threads that have exited.
    pub(super) exited: Vec<Arc<str>>,
}

/// A series of the process, with its last reading.
#[derive(Debug)]
pub(super) struct Watched {
    series: Series,
    last: Option<Point>,
}

impl Watched {
    pub(super) fn total(name: &'static str, units: &'static str) -> Self {
        Self { series: Series::Total { name, units }, last: None }
    }

    pub(super) fn level(name: &'static str, units: &'static str) -> Self {
        Self { series: Series::Level { name, units }, last: None }
    }

    /// Returns whether the value has changed.
    pub(super) fn set(&mut self, value: f64, round: &mut Round) -> bool {
        let now = Point { at: round.at, value };
        let before = self.last.replace(now).unwrap_or(now);
        // A level needs a point now and then, or a snapshot might begin after its last one.
        if before.value != value || round.lists_all || matches!(self.series, Series::Level { .. }) {
            round.changes.push(Change { series: self.series.clone(), before, value });
        }
        before.value != value
    }

    /// For a total that the sampler adds up itself.
    pub(super) fn add(&mut self, amount: f64, round: &mut Round) {
        self.set(self.last.map_or(0.0, |last| last.value) + amount, round);
    }
}
