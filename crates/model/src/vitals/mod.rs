//! A profile's vitals, as totals that can be asked about any stretch of time.

mod curve;

use std::collections::BTreeMap;

use foldhash::HashMap;
use tracewright_record::internal::vitals::{CPU, OF_THREADS, OWN_THREADS};
use tracewright_xplane::internal::{THREAD_VITALS_PLANE, vitals_lines};
use tracewright_xplane::{Plane, Space};

pub use self::curve::Curve;
use crate::arguments::number;

/// The readings of one vital.
pub struct Series {
    /// Such as `CPUs` or `bytes`.
    pub units: String,
    /// Each a time in nanoseconds, and the value that holds from then on.
    pub points: Vec<(i64, f64)>,
}

/// What the kernel said while a profile was recorded.
pub struct Vitals {
    /// The vitals of the process, its cgroup and the machine, by name.
    pub series: BTreeMap<String, Series>,
    /// By the system's id. A thread that never ran has no entry.
    pub threads: BTreeMap<i64, ThreadVitals>,
    totals: HashMap<String, Curve>,
}

/// One thread's totals.
#[derive(Default)]
pub struct ThreadVitals {
    /// The thread's time on a CPU.
    pub cpu: Curve,
    /// The part of that outside the kernel.
    pub user: Curve,
    /// The thread's time waiting for a CPU.
    pub runnable: Curve,
    /// Whether it is one of Tracewright's own.
    pub is_profilers: bool,
}

impl Vitals {
    pub(crate) fn of(space: &Space) -> Self {
        let (of_threads, of_process): (Vec<_>, _) =
            space.planes().iter().partition(|plane| plane.name() == THREAD_VITALS_PLANE);
        let mut threads = BTreeMap::<i64, ThreadVitals>::new();
        for (name, series) in read(&of_threads) {
            let mut words = name.split(' ');
            let measure = words.next().and_then(|word| OF_THREADS.iter().position(|&known| known == word));
            let Some((measure, id)) = measure.zip(words.next().and_then(|id| id.parse().ok())) else { continue };
            let (thread, curve) = (threads.entry(id).or_default(), Curve::of_rates(&series.points));
            thread.is_profilers = words.next().is_some_and(|name| OWN_THREADS.contains(&name));
            match measure {
                0 => thread.cpu = curve,
                1 => thread.user = curve,
                _ => thread.runnable = curve.spread_back(),
            }
        }
        let series: BTreeMap<_, _> =
            read(&of_process).into_iter().map(|(name, series)| (name.to_owned(), series)).collect();
        let totals = series.iter().map(|(name, series)| (name.clone(), Curve::of_rates(&series.points))).collect();
        Self { series, threads, totals }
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

fn read<'a>(planes: &[&'a Plane]) -> HashMap<&'a str, Series> {
    let mut all = HashMap::default();
    for line in planes.iter().flat_map(|plane| vitals_lines(plane)) {
        for event in line.events_by_start() {
            let Some((units, value)) = event.arguments().next() else { continue };
            let series = all.entry(event.name()).or_insert_with(|| Series { units: units.into(), points: Vec::new() });
            if let Some(value) = number(&value).filter(|value| value.is_finite()) {
                series.points.push((line.timestamp_ns().saturating_add(event.offset_ps() / 1000), value));
            }
        }
    }
    all
}
