//! A profile's vitals, as totals that can be asked about any stretch of time.

mod curve;
mod thread;

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use tracewright_record::internal::vitals::{CPU, OF_THREADS, OWN_THREADS, SLEEPS};
use tracewright_record::internal::{Wait, WaitKind};
use tracewright_xplane::internal::{THREAD_VITALS_PLANE, process_of, vitals_lines};
use tracewright_xplane::{Plane, Space};

pub use self::curve::Curve;
pub use self::thread::{Load, Sighting, ThreadVitals};
use crate::arguments::number;

/// The readings of one vital.
pub struct Series {
    /// Such as `CPUs` or `bytes`.
    pub units: String,
    /// Each a time in nanoseconds, and the value that holds from then on.
    pub points: Vec<(i64, f64)>,
    process: u32,
}

/// What the kernel said while a profile was recorded.
#[derive(Default)]
pub struct Vitals {
    /// The vitals of the process, its cgroup and the machine, by name.
    pub series: BTreeMap<String, Series>,
    /// By the system's id. A thread that neither ran nor was seen blocked has no entry.
    pub threads: BTreeMap<i64, ThreadVitals>,
    /// Each distinct thing that a thread was seen to wait on. Our older profiles have none.
    pub waits: Vec<Wait>,
    totals: HashMap<String, Curve>,
}

impl Vitals {
    pub(crate) fn of(space: &Space, process: u32) -> Self {
        let (of_threads, of_process): (Vec<_>, _) =
            space.planes().iter().partition(|plane| plane.name() == THREAD_VITALS_PLANE);
        let mut threads = BTreeMap::<i64, ThreadVitals>::new();
        let mut waits = BTreeMap::<Wait, usize>::new();
        let tracks = BTreeMap::from_iter(read(&of_threads, |_| true));
        let seen = tracks.keys().filter_map(|name| Wait::of_track(name));
        let signals: HashSet<_> =
            seen.filter(|(_, wait)| wait.kind == WaitKind::Signal).map(|(_, wait)| wait.object).collect();
        for (name, series) in tracks {
            if let Some((id, mut wait)) = Wait::of_track(name) {
                // A condition's counter passes through the one value that a mutex sleeps on.
                if wait.kind == WaitKind::Mutex && signals.contains(&wait.object) {
                    wait.kind = WaitKind::Signal;
                }
                let next = waits.len();
                let wait = *waits.entry(wait).or_insert(next);
                let sighting = |&(at, seconds): &(i64, f64)| Sighting {
                    nanos: at.saturating_sub((seconds.max(0.0) * 1e9) as i64)..at,
                    wait,
                };
                let thread = threads.entry(id).or_default();
                thread.sightings.extend(series.points.iter().map(sighting));
                thread.is_elsewhere = series.process != process;
                continue;
            }
            let mut words = name.splitn(3, ' ');
            let measure =
                words.next().and_then(|word| OF_THREADS.iter().chain(&[SLEEPS]).position(|&known| known == word));
            let Some((measure, id)) = measure.zip(words.next().and_then(|id| id.parse().ok())) else { continue };
            let thread = threads.entry(id).or_default();
            thread.name = words.next().unwrap_or_default().into();
            thread.is_elsewhere = series.process != process;
            thread.is_profilers = OWN_THREADS.contains(&&*thread.name);
            *[&mut thread.cpu, &mut thread.user, &mut thread.runnable, &mut thread.sleeps][measure] =
                Curve::of_rates(&series.points);
        }
        threads.values_mut().for_each(ThreadVitals::finish);
        let mut waits = Vec::from_iter(waits);
        waits.sort_unstable_by_key(|&(_, index)| index);
        let waits = waits.into_iter().map(|(wait, _)| wait).collect();
        let series: BTreeMap<_, _> = read(&of_process, |line_process| line_process == process)
            .into_iter()
            .map(|(name, series)| (name.to_owned(), series))
            .collect();
        let totals = series.iter().map(|(name, series)| (name.clone(), Curve::of_rates(&series.points))).collect();
        Self { series, threads, waits, totals }
    }

    /// The threads of the process itself, with their ids.
    pub fn own_threads(&self) -> impl Iterator<Item = (&i64, &ThreadVitals)> {
        self.threads.iter().filter(|(_, thread)| !thread.is_elsewhere)
    }

    /// `None` unless the process's CPU time was sampled, without which the rest says nothing of a cause.
    pub fn if_sampled(&self) -> Option<&Self> {
        if self.process(CPU).is_empty() { None } else { Some(self) }
    }

    /// The running total of one of the [series](Self::series). It is empty if the profile lacks that one.
    pub fn process(&self, name: &str) -> &Curve {
        static EMPTY: Curve = Curve::EMPTY;
        self.totals.get(name).unwrap_or(&EMPTY)
    }
}

fn read<'a>(planes: &[&'a Plane], is_wanted: impl Fn(u32) -> bool) -> HashMap<&'a str, Series> {
    let mut all = HashMap::default();
    for line in planes.iter().flat_map(|plane| vitals_lines(plane)).filter(|line| is_wanted(process_of(line))) {
        for event in line.events_by_start() {
            let Some((units, value)) = event.arguments().next() else { continue };
            let series = all.entry(event.name()).or_insert_with(|| Series {
                units: units.into(),
                points: Vec::new(),
                process: process_of(&line),
            });
            if let Some(value) = number(&value).filter(|value| value.is_finite()) {
                series.points.push((line.timestamp_ns().saturating_add(event.offset_ps() / 1000), value));
            }
        }
    }
    all
}
