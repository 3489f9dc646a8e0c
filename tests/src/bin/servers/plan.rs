//! What one seed's server is like, and what goes wrong in it.

use std::time::Duration;

use fastrand::Rng;

/// How a request is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Step,
    Activity,
    Tracing,
    /// A span of `tracing`, with the manual's activity and link inside it.
    TracingAndActivity,
}

/// Where its work is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Inline,
    LinkedWorker,
    PoolWithoutSpans,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bystander {
    None,
    Spinning,
    SpinningInSpan,
    /// It computes for 6 ms of every 10.
    Periodic,
    /// The same in a span, and woken through a channel.
    WokenInSpan,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    // These happen where the work is done.
    Compute,
    TouchMemory,
    Sleep,
    Mutex { holder_computes: bool, holder_has_span: bool },
    Channel,
    Socket,
    File,
    // These happen in a task.
    AwaitTimer,
    AwaitSocket,
    HoldWorkers { computes: bool, has_span: bool },
    // These come from outside the request.
    LongJobAhead,
    Burst,
    Neighbours,
    Quota,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub seed: u64,
    /// 0 for a server of threads.
    pub async_workers: usize,
    pub style: Style,
    pub work: Work,
    /// The threads of its pool. A linked worker is alone.
    pub pool_threads: usize,
    pub clients: usize,
    pub bystander: Bystander,
    /// A request's usual CPU time, its usual sleep besides, and a client's longest pause.
    pub service: Duration,
    pub usual_sleep: Duration,
    pub longest_pause: Duration,
    /// Whether there are three health checks for each inference.
    pub has_health_checks: bool,
    pub has_inner_span: bool,
    pub is_flight_recorder: bool,
    pub faults: Vec<(Fault, Duration)>,
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

impl Plan {
    pub fn of(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let async_workers = pick(rng, &[0, 0, 0, 1, 2, 4]);
        let styles =
            [Style::Step, Style::Step, Style::Activity, Style::Tracing, Style::Tracing, Style::TracingAndActivity];
        let style = pick(rng, &styles[if async_workers == 0 { 0 } else { 2 }..]);
        let (work, clients) =
            (pick(rng, &[Work::Inline, Work::LinkedWorker, Work::PoolWithoutSpans]), pick(rng, &[1, 1, 3, 6]));
        let service = Duration::from_micros(rng.u64(1500..12_000));
        let bystanders = [
            Bystander::None,
            Bystander::Spinning,
            Bystander::SpinningInSpan,
            Bystander::Periodic,
            Bystander::WokenInSpan,
        ];
        let mut plan = Self {
            seed,
            async_workers,
            style,
            work,
            pool_threads: if work == Work::PoolWithoutSpans { rng.usize(1..=3) } else { 1 },
            clients,
            bystander: pick(rng, &bystanders),
            service,
            usual_sleep: Duration::from_millis(pick(rng, &[0, 0, 1, 4])),
            longest_pause: service
                * if clients == 1 { pick(rng, &[0, 1, 4]) } else { clients as u32 * pick(rng, &[2, 4]) },
            has_health_checks: rng.u8(..5) == 0,
            has_inner_span: rng.bool(),
            is_flight_recorder: rng.bool(),
            faults: Vec::new(),
        };
        let (first, second) = (plan.pick_fault(rng, true), plan.pick_fault(rng, false));
        let has_two = rng.u8(..4) == 0 && first.is_in_request() && first.name() != second.name();
        for fault in [first, second].into_iter().take(1 + usize::from(has_two)) {
            plan.faults.push((fault, Duration::from_secs_f64(0.04 * 10_f64.powf(rng.f64()))));
        }
        plan
    }

    fn pick_fault(&self, rng: &mut Rng, is_first: bool) -> Fault {
        let mutex = Fault::Mutex { holder_computes: rng.bool(), holder_has_span: rng.bool() };
        let mut faults = vec![
            Fault::Compute,
            Fault::Compute,
            Fault::TouchMemory,
            Fault::Sleep,
            mutex,
            Fault::Channel,
            Fault::Socket,
            Fault::File,
        ];
        if self.async_workers > 0 {
            faults.extend([Fault::AwaitTimer, Fault::AwaitSocket]);
        }
        if is_first {
            faults.extend([Fault::Neighbours, Fault::Quota]);
            let hold = Fault::HoldWorkers { computes: rng.bool(), has_span: rng.bool() };
            faults.extend([hold; 3].into_iter().filter(|_| self.async_workers > 0));
            faults.extend([Fault::LongJobAhead, Fault::Burst].into_iter().filter(|_| self.work != Work::Inline));
        }
        pick(rng, &faults)
    }

    /// What the score is broken down by.
    pub fn shapes(&self) -> [String; 7] {
        let either = |is_first: bool, [first, second]: [&str; 2]| String::from(if is_first { first } else { second });
        [
            format!("runtime: {}", either(self.async_workers == 0, ["threads", "tokio"])),
            format!("style: {:?}", self.style),
            format!("work: {:?}", self.work),
            format!("clients: {}", either(self.clients == 1, ["one", "many"])),
            format!("bystander: {}", either(self.bystander == Bystander::None, ["none", "some"])),
            format!("faults: {}", self.faults.len()),
            format!("first fault: {}", self.faults[0].0.name()),
        ]
    }
}

impl Fault {
    pub fn name(self) -> String {
        format!("{self:?}").chars().take_while(char::is_ascii_alphabetic).collect()
    }

    /// Whether the request that has it is the one that it slows down, for as long as it lasts.
    pub fn is_in_request(self) -> bool {
        !matches!(self, Self::HoldWorkers { .. } | Self::LongJobAhead | Self::Burst | Self::Neighbours | Self::Quota)
    }

    /// The right `cause`, and the right `waited_on`.
    pub fn truth(self) -> (&'static str, Option<&'static str>) {
        match self {
            Self::Compute => ("computing", None),
            Self::TouchMemory => ("faulting_pages", None),
            Self::Neighbours => ("descheduled", None),
            Self::Quota => ("throttled", None),
            Self::AwaitTimer | Self::AwaitSocket => ("waiting", None),
            Self::Sleep => ("waiting", Some("timer")),
            Self::Mutex { .. } | Self::Channel => ("waiting", Some("lock")),
            Self::Socket => ("waiting", Some("socket")),
            Self::File => ("waiting", Some("file")),
            Self::HoldWorkers { .. } => ("waiting", Some("worker")),
            Self::LongJobAhead | Self::Burst => ("waiting", Some("queue")),
        }
    }
}
