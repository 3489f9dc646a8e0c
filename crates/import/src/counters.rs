//! Keeps the samples of counters until the trace has ended.

use std::ops::Range;

use foldhash::HashMap;
use tracewright_xplane::SpaceBuilder;
use tracewright_xplane::internal::{plane_at, plane_index};

use crate::event::TraceEvent;
use crate::names::{HOST_PLANE, Id, Names};
use crate::time::Axis;
use crate::tracks::{MAX_TRACKS, Tracks};
use crate::unusable::{Reason, Unusable};

#[derive(Clone, PartialEq, Eq, Hash)]
struct Counter {
    process: Id,
    name: String,
    units: String,
}

struct Sample {
    nanos: i64,
    counter: usize,
    value: f64,
}

#[derive(Default)]
pub(crate) struct Counters {
    indices: HashMap<Counter, usize>,
    /// Each with its plane.
    counters: Vec<(Counter, usize)>,
    samples: Vec<Sample>,
}

impl Counters {
    /// An event has a number for each of its series. The key of a lone series is taken for its units.
    pub(crate) fn add(
        &mut self,
        event: &TraceEvent<'_>,
        nanos: i64,
        mut plane_of: impl FnMut(&str) -> Result<usize, Reason>,
    ) -> Result<(), Reason> {
        let numbers = event.arguments.iter().filter_map(|(key, value)| Some((key.text(), value.text().parse().ok()?)));
        let numbers: Vec<(_, f64)> = numbers.collect();
        let name = [event.name.text(), event.id.text()].join(" ");
        for (key, value) in &numbers {
            let (name, units) = match numbers.len() {
                1 => (name.trim_end().into(), key.to_string()),
                _ => (format!("{} {key}", name.trim_end()), String::new()),
            };
            let counter = Counter { process: event.process.text().into(), name, units };
            let index = self.indices.get(&counter).copied().unwrap_or(self.counters.len());
            if index == MAX_TRACKS {
                return Err(Reason::TooManyTracks);
            } else if index == self.counters.len() {
                self.counters.push((counter.clone(), plane_of(&counter.process)?));
                self.indices.insert(counter, index);
            }
            self.samples.push(Sample { nanos, counter: index, value: *value });
        }
        if numbers.is_empty() { Err(Reason::NoNumber) } else { Ok(()) }
    }

    pub(crate) fn times(&self) -> impl Iterator<Item = Range<i64>> + Clone {
        self.samples.iter().map(|sample| sample.nanos..sample.nanos)
    }

    pub(crate) fn finish(
        mut self,
        axis: &Axis,
        (tracks, names): (&Tracks, &Names),
        builder: &mut SpaceBuilder,
        unusable: &mut Unusable,
    ) {
        let host = plane_index(builder, HOST_PLANE);
        if tracks.has_processes(host) {
            for (counter, _) in self.counters.iter_mut().filter(|(_, plane)| *plane == host) {
                counter.name = format!("{}: {}", names.process_title(&counter.process), counter.name);
            }
        }
        self.samples.sort_by_key(|sample| sample.nanos);
        for Sample { nanos, counter, value } in self.samples {
            let (Counter { name, units, .. }, plane) = &self.counters[counter];
            match axis.place(&(nanos..nanos)) {
                Some(nanos) => plane_at(builder, *plane).add_sample(name, nanos.start, units, value),
                None => unusable.add(Reason::FarAway),
            }
        }
    }
}
