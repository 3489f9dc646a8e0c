//! Whether a thread was computing or asleep just before a profile's end.

use tracewright_model::internal::stretch::length;
use tracewright_model::internal::{Thread, Vitals};
use tracewright_record::internal::vitals::{CPU, MAX_BUSY_IN_A_ROUND};

/// A thread is judged over the time of its innermost open span, within these bounds. The shorter is two samples.
const SHORTEST_NS: i64 = 40_000_000;
const LONGEST_NS: i64 = 1_000_000_000;
/// Among hundreds of busy threads, each is sampled at least this often.
const LONGEST_TURN_NS: i64 = 5_000_000_000;

/// What a thread mostly did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum ThreadState {
    /// The thread ran, or was ready to run and had no CPU.
    Computing,
    /// The thread waited for something, such as a lock, a channel or I/O.
    Asleep,
    /// The thread was in a call that waits for a GPU, where it may spin or sleep.
    WaitingForGpu,
}

pub(super) struct States<'a> {
    vitals: &'a Vitals,
    /// Whether a busy thread's last sample may be well before the end. The busy threads of a crowded process take
    /// turns, and a process that died had no last round for them all.
    is_sampled_in_turns: bool,
}

impl<'a> States<'a> {
    pub(super) fn of(vitals: &'a Vitals, is_recovered: bool) -> Self {
        let lately = vitals.process(CPU).extent().end.saturating_sub(LONGEST_NS);
        let busy = vitals.threads.values().filter(|thread| thread.cpu.extent().end > lately).count();
        Self { is_sampled_in_turns: is_recovered && busy > MAX_BUSY_IN_A_ROUND, vitals }
    }

    /// The state of a thread whose innermost span had been open for `open_ps` at `end_ns`, and its share of a CPU.
    pub(super) fn before(&self, end_ns: i64, open_ps: u64, thread: &Thread<'_>) -> Option<(ThreadState, f64)> {
        // A process that died took no last sample.
        let sampled = self.vitals.process(CPU).extent();
        let (end, began) = (end_ns.min(sampled.end), end_ns.saturating_sub((open_ps / 1000) as i64));
        let start = began.clamp(end.saturating_sub(LONGEST_NS), end.saturating_sub(SHORTEST_NS)).max(sampled.start);
        let stretch = Some(start..end).filter(|stretch| !stretch.is_empty())?;

        let own = self.vitals.threads.get(&thread.os_id());
        let [cpu, runnable] = own.map_or([0.0; 2], |own| [&own.cpu, &own.runnable].map(|curve| curve.during(&stretch)));
        let [cpu, ready] = [cpu, cpu + runnable].map(|nanos| (nanos / length(&stretch)).min(1.0));
        if ready >= 0.5 {
            return Some((ThreadState::Computing, cpu));
        }
        // A thread that began its span only just now was awake then, and may not have been sampled since.
        let (awake_at, least_ns) = if self.is_sampled_in_turns {
            (own.map_or(began, |own| own.cpu.extent().end.max(began)), LONGEST_TURN_NS)
        } else {
            (began, SHORTEST_NS)
        };
        (end.saturating_sub(awake_at) >= least_ns).then_some((ThreadState::Asleep, cpu))
    }
}
