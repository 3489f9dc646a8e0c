//! One round of reading the kernel: the process every time, and the rest as often as it is worth its cost.

use std::time::Duration;

use tracewright_process::internal::{CpuClock, buffer_bytes, cpu_time, idle, page_bytes, process_usage};
use tracewright_record::internal::Anchor;
use tracewright_record::internal::vitals::{
    CPU, KERNEL_CPU, MAJOR_FAULTS, MINOR_FAULTS, PROGRAM_MEMORY, RESIDENT_MEMORY, THROTTLED,
};
use tracewright_traceme::internal::clock;

use super::cgroup::Cgroup;
use super::change::{Round, Watched};
use super::depth::Depth;
use super::files::{self, KernelFile};
use super::machine::Machine;
use super::pace::PERIOD;
use super::peers::Peers;
use super::threads::Threads;

/// How often the machine's figures are read, and whether the process is still in its cgroup.
const SLOW_PERIOD: Duration = Duration::from_millis(500);
/// Faults are counted in every second round. The kernel visits every thread for that, so one more round is skipped
/// for every so many threads.
const THREADS_FOR_EACH_SKIPPED_ROUND: usize = 32;
/// A round that comes later than this after the host's waking has too much of the host's new work in it to be backdated.
const MOST_BACKDATING: Duration = Duration::from_millis(10);
/// A span's end is stamped before it wakes anyone.
const BEFORE_WAKING: Duration = Duration::from_micros(20);

#[derive(Debug)]
pub(super) struct Kernel {
    threads: Threads,
    cgroup: Cgroup,
    machine: Machine,
    memory: Option<KernelFile>,
    cpu: Watched,
    kernel_cpu: Watched,
    minor_faults: Watched,
    major_faults: Watched,
    resident_memory: Watched,
    program_memory: Watched,
    throttled: Watched,
    rounds_since_faults: usize,
    last_slow_round: Anchor,
    round: Round,
}

impl Kernel {
    pub(super) fn open(peers: Option<Peers>) -> Self {
        let cgroup = Cgroup::find("/proc/self".as_ref());
        Self {
            threads: Threads::new(peers),
            machine: Machine::open(cgroup.unified_folder()),
            cgroup,
            memory: KernelFile::find("/proc/self/statm"),
            cpu: Watched::total(CPU, "CPUs"),
            kernel_cpu: Watched::total(KERNEL_CPU, "CPUs"),
            minor_faults: Watched::total(MINOR_FAULTS, "per second"),
            major_faults: Watched::total(MAJOR_FAULTS, "per second"),
            resident_memory: Watched::level(RESIDENT_MEMORY, "bytes"),
            program_memory: Watched::level(PROGRAM_MEMORY, "bytes"),
            throttled: Watched::total(THROTTLED, "CPUs"),
            rounds_since_faults: 0,
            last_slow_round: Anchor::default(),
            round: Round::default(),
        }
    }

    pub(super) fn read(&mut self, depth: Depth) -> &Round {
        let now = if depth == Depth::Everything { clock::anchor() } else { moment_of_round(self.round.at) };
        let since = |earlier: Anchor| Duration::from_nanos(now.nanos.saturating_sub(earlier.nanos));
        let (pause, is_slow) =
            (since(self.round.at), depth == Depth::Everything || since(self.last_slow_round) > SLOW_PERIOD);
        (self.round.at, self.round.pause) = (now, pause);
        self.round.lists_all = depth == Depth::Everything;
        self.round.changes.clear();
        self.round.sightings.clear();
        self.round.exited.clear();

        // The threads come first, since reading a running thread's clock brings the process's up to date.
        self.threads.read_busy(depth, &mut self.round);
        if depth != Depth::Everything {
            self.threads.visit_idle(&mut self.round);
        }
        if let Some(time) = cpu_time(CpuClock::Process) {
            self.cpu.set(time.as_secs_f64(), &mut self.round);
            self.threads.account_for(time, depth, &mut self.round);
        }
        self.read_memory(is_slow);
        // The first sign of a new quota is that it has stopped a thread for a while, perhaps the sampler's own.
        let may_have_new_quota = pause > 3 * PERIOD || self.threads.longest_wait() > pause.max(PERIOD);
        let throttled = if is_slow || may_have_new_quota { self.cgroup.review(pause) } else { self.cgroup.read() };
        if let Some(time) = throttled {
            self.throttled.add(time.as_secs_f64(), &mut self.round);
        }
        if is_slow {
            self.machine.read(since(self.last_slow_round), &mut self.round);
            self.last_slow_round = now;
            files::close_unused();
        }
        &self.round
    }

    fn read_memory(&mut self, is_slow: bool) {
        let round = &mut self.round;
        self.rounds_since_faults += 1;
        let mut has_faulted = false;
        if (round.lists_all || self.rounds_since_faults > 1 + self.threads.count() / THREADS_FOR_EACH_SKIPPED_ROUND)
            && let Some(counts) = process_usage()
        {
            self.rounds_since_faults = 0;
            self.kernel_cpu.set(counts.kernel_time.as_secs_f64(), round);
            has_faulted |= self.minor_faults.set(counts.minor_faults as f64, round);
            has_faulted |= self.major_faults.set(counts.major_faults as f64, round);
        }
        // Memory becomes resident only by a fault.
        if (has_faulted || is_slow)
            && let Some([resident, of_files]) = self.memory.as_ref().and_then(|file| file.read(resident_bytes))
        {
            self.resident_memory.set(resident, round);
            self.program_memory.set((resident - of_files - buffer_bytes() as f64).max(0.0), round);
        }
    }
}

/// All that is resident, and the part of it that files back.
fn resident_bytes(statm: &str) -> Option<[f64; 2]> {
    let mut bytes = statm.split(' ').skip(1).map(|pages| Some(pages.parse::<f64>().ok()? * page_bytes() as f64));
    Some([bytes.next()??, bytes.next()??])
}

/// The first round after an idle spell is dated just before the span's begin or end that woke the samplers. That edge
/// then lies between two samples that are close together, and not at the far end of the long pause.
fn moment_of_round(last: Anchor) -> Anchor {
    let now = clock::anchor();
    let Some(back) = idle::time_since_waking().map(|time| time + BEFORE_WAKING) else { return now };
    let (stamp, nanos) =
        (now.stamp.saturating_sub(clock::ticks_in(back)), now.nanos.saturating_sub(back.as_nanos() as u64));
    if back <= MOST_BACKDATING && stamp > last.stamp && nanos > last.nanos { Anchor { stamp, nanos } } else { now }
}
