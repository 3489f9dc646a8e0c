//! Steal and pressure, where the kernel has them.

use std::path::Path;
use std::time::Duration;

use tracewright_record::internal::vitals::{PRESSURES, STEAL};

use super::change::{Round, Watched};
use super::files::KernelFile;

#[derive(Debug)]
pub(super) struct Machine {
    stat: Option<KernelFile>,
    last_ticks: Option<Ticks>,
    steal: Watched,
    pressures: Vec<(KernelFile, Watched)>,
}

/// The time in which the machine's CPUs had work, and the part of that time which the hypervisor took.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Ticks {
    wanted: u64,
    stolen: u64,
}

impl Machine {
    /// Pressure is the cgroup's if `cgroup` has it, and otherwise the whole machine's.
    pub(super) fn open(cgroup: Option<&Path>) -> Self {
        let pressure = |(resource, track)| {
            let own = cgroup.and_then(|folder| KernelFile::find(folder.join(format!("{resource}.pressure"))));
            let file = own.or_else(|| KernelFile::find(format!("/proc/pressure/{resource}")))?;
            Some((file, Watched::total(track, "share")))
        };
        Self {
            stat: KernelFile::find("/proc/stat"),
            last_ticks: None,
            steal: Watched::total(STEAL, "share"),
            pressures: ["cpu", "memory", "io"].into_iter().zip(PRESSURES).filter_map(pressure).collect(),
        }
    }

    /// `pause` is the time since the last reading.
    pub(super) fn read(&mut self, pause: Duration, round: &mut Round) {
        if let Some(now) = self.stat.as_ref().and_then(|file| file.read(ticks)) {
            let before = self.last_ticks.replace(now).unwrap_or(now);
            let wanted = now.wanted.saturating_sub(before.wanted).max(1);
            let share = now.stolen.saturating_sub(before.stolen) as f64 / wanted as f64;
            self.steal.add(share * pause.as_secs_f64(), round);
        }
        for (file, pressure) in &mut self.pressures {
            if let Some(time) = file.read(time_stalled) {
                pressure.set(time.as_secs_f64(), round);
            }
        }
    }
}

fn ticks(stat: &str) -> Option<Ticks> {
    let mut figures = stat.split_ascii_whitespace().skip(1).map(|word| word.parse::<u64>().ok());
    let [user, nice, system, _idle, _io_wait, irq, soft_irq, stolen] =
        std::array::from_fn(|_| figures.next().flatten());
    Some(Ticks { wanted: [user, nice, system, irq, soft_irq, stolen].into_iter().sum::<Option<_>>()?, stolen: stolen? })
}

/// The first line is about the time in which at least one task was stalled.
fn time_stalled(pressure: &str) -> Option<Duration> {
    pressure.lines().next()?.rsplit_once("total=")?.1.parse().ok().map(Duration::from_micros)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernels_lines_are_read_and_others_are_not() {
        assert_eq!(ticks("cpu  10 1 5 900 7 0 2 6 0 0\ncpu0 1 1"), Some(Ticks { wanted: 24, stolen: 6 }));
        assert_eq!(ticks("cpu  10 1 5 900\ncpu0 1 1"), None);
        let pressure = "some avg10=3.27 avg60=2.99 avg300=4.42 total=1500\nfull avg10=0.00 total=7\n";
        assert_eq!([time_stalled(pressure), time_stalled("")], [Some(Duration::from_micros(1500)), None]);
    }
}
