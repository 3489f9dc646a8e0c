//! What is said of the threads of a made-up process that died 10 s after its start.

mod common;

use std::ops::Range;
use std::time::{Duration, Instant, UNIX_EPOCH};

use common::*;
use tracewright_analysis::summary::LastMoments;
use tracewright_record::internal::vitals::CPU;
use tracewright_record::internal::{Sample, Subject};
use tracewright_xplane::internal::{add_vital, set_thread_id, tally};
use tracewright_xplane::{SpaceBuilder, Value};

const END: u64 = 10_000;
const OPEN: (&str, Value<'_>) = ("open_at_stop", Value::Int(1));

struct Process(SpaceBuilder);

impl Process {
    fn new() -> Self {
        let mut process = Self(SpaceBuilder::new(Instant::now()));
        process.rate(Subject::Process, CPU, 0..END, 1.0);
        process
    }

    fn rate(&mut self, subject: Subject, track: &str, stretch: Range<u64>, value: f64) {
        for at in [stretch.start, stretch.end] {
            add_vital(&mut self.0, &Sample { track, units: "CPUs", nanos: at * MILLI, value, subject });
        }
    }

    /// A thread with these spans open since those milliseconds. It had these shares of running and of being runnable.
    fn thread(&mut self, id: u64, spans: &[(&str, u64)], sampled: Range<u64>, [cpu, runnable]: [f64; 2]) {
        let mut line = self.0.host_plane().line(id, format!("t{id}"));
        set_thread_id(&mut line, Some(id));
        spans.iter().for_each(|&(name, since)| line.add_event(name, millis(since..END), [OPEN]));
        self.rate(Subject::Thread, &format!("cpu {id} t"), sampled.clone(), cpu);
        self.rate(Subject::Thread, &format!("runnable {id} t"), sampled, runnable);
    }

    fn lines(mut self) -> Vec<String> {
        tally(&mut self.0).is_recovered = true;
        let space = self.0.finish_imported(Some(UNIX_EPOCH..UNIX_EPOCH + Duration::from_millis(END)));
        LastMoments::of(&space)
            .to_string()
            .lines()
            .skip(1)
            .take_while(|line| !line.is_empty())
            .map(String::from)
            .collect()
    }
}

#[test]
fn a_thread_is_judged_by_the_last_second_of_its_innermost_span() {
    let mut process = Process::new();
    process.thread(1, &[("starved", 1000)], 0..END, [0.1, 0.9]);
    process.thread(2, &[("polls", 2000)], 0..END, [0.2, 0.0]);
    process.thread(3, &[("serve", 9000), ("lock", 9700)], 0..9700, [1.0, 0.0]);
    process.thread(4, &[("request", 3000), ("retry", 9995)], 0..END, [0.01, 0.0]);
    process.0.host_plane().line(5, "t5").add_event("done", millis(100..4000), []);
    let expected = [
        "t1: in starved for 9.00 s, computing (10.0% of a CPU)",
        "t2: in polls for 8.00 s, mostly asleep (20.0% of a CPU)",
        "t3: in serve > lock for 300 ms (serve for 1.00 s), asleep",
        "t4: in request > retry for 5.00 ms (request for 7.00 s)",
        "t5: in no span for 6.00 s, since done ended",
    ];
    assert_eq!(process.lines(), expected);
}

#[test]
fn in_a_crowd_a_thread_that_waits_for_its_turn_to_be_sampled_is_not_called_asleep() {
    let mut process = Process::new();
    process.thread(1, &[("stuck", 500)], 0..500, [1.0, 0.0]);
    (10..38).for_each(|id| process.thread(id, &[("spins", 1000)], 0..9200, [0.1, 0.9]));
    let lines = process.lines();
    assert_eq!(lines[..2], ["t1: in stuck for 9.50 s, asleep", "t10: in spins for 9.00 s"]);
    assert_eq!(lines[4..], ["(25 more in spins)"]);
}

#[test]
fn an_open_step_has_its_number_and_a_span_that_began_at_the_end_has_no_age() {
    let mut process = Process::new();
    let mut line = process.0.host_plane().line(1, "t1");
    line.add_event("request", millis(9000..END), step(5).into_iter().chain([("tokens", Value::Int(400)), OPEN]));
    line.add_event("matmul", millis(END..END), [OPEN]);
    assert_eq!(
        process.lines(),
        ["t1: in request > matmul for a moment (request for 1.00 s); step_num = 5; tokens = 400"]
    );
}

#[test]
fn a_span_with_very_many_arguments_shows_its_first_and_last() {
    let mut process = Process::new();
    let tokens = (0..1000).map(|token| ("n", Value::Int(token)));
    process.0.host_plane().activity_line(1, "t1").add_event("stream", millis(0..END), tokens.chain([OPEN]));
    let [line] = &process.lines()[..] else { panic!("not one line") };
    assert!(line.starts_with("activity stream: open for 10.0 s; n = 0; ") && line.ends_with("; n = 999"), "{line}");
    assert!(line.contains("; n = 5; (988 more); n = 994; "), "{line}");
}
