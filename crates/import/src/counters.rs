//! Keeps the samples of counters until the trace has ended.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use tracewright_xplane::SpaceBuilder;
use tracewright_xplane::internal::{plane_at, plane_index};

use crate::event::TraceEvent;
use crate::names::{HOST_PLANE, Id, Names};
use crate::processes::Processes;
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
    counters: Vec<Counter>,
    samples: Vec<Sample>,
}

impl Counters {
    /// An event has a number for each of its series. The key of a lone series is taken for its units.
    pub(crate) fn add(&mut self, event: &TraceEvent<'_>, nanos: i64) -> Result<(), Reason> {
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
                self.counters.push(counter.clone());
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
        (tracks, names): (&mut Tracks, &Names),
        builder: &mut SpaceBuilder,
        unusable: &mut Unusable,
    ) {
        let (host, processes) = (plane_index(builder, HOST_PLANE), Processes::of(names));
        let with_operators = tracks.all.iter().filter(|track| track.has_operators);
        let with_operators: HashSet<_> = with_operators.map(|track| track.process.clone()).collect();
        let plane_of = |counter: &Counter| match processes.device(&counter.process) {
            Some((device, _)) if !with_operators.contains(&counter.process) => tracks.plane(device.plane(), builder),
            _ => tracks.plane(names.plane_of(&counter.process), builder),
        };
        let planes: Vec<_> = self.counters.iter().map(plane_of).collect();
        // Counters of one name in several processes must not become one track.
        let mut owners = HashMap::<_, HashSet<_>>::default();
        for (counter, plane) in self.counters.iter().zip(&planes) {
            owners.entry((plane.ok(), counter.name.clone())).or_default().insert(counter.process.clone());
        }
        let has_processes = tracks.has_processes(host);
        for (counter, plane) in self.counters.iter_mut().zip(&planes) {
            if (has_processes && *plane == Ok(host)) || owners[&(plane.ok(), counter.name.clone())].len() > 1 {
                counter.name = format!("{}: {}", names.process_title(&counter.process), counter.name);
            }
        }
        self.samples.sort_by_key(|sample| sample.nanos);
        for Sample { nanos, counter, value } in self.samples {
            let Counter { name, units, .. } = &self.counters[counter];
            match (planes[counter], axis.place(&(nanos..nanos))) {
                (Ok(plane), Some(nanos)) => plane_at(builder, plane).add_sample(name, nanos.start, units, value),
                (Ok(_), None) => unusable.add(Reason::FarAway),
                (Err(reason), _) => unusable.add(reason),
            }
        }
    }
}
