//! What a ring file, and looking for hangs, add to a span.
//!
//! The differences are far smaller than the machine's drift. So the three kinds of ring take short turns in one
//! process, in an order that rotates, and each ring turns over once before its spans are timed.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tracewright::{FlightRecorder, Triggers};

use crate::measure::{Job, Measurements, millis_since, nanos_each};
use crate::ours::{plain_span, span_with_arguments};
use crate::ring::verify;

const SPANS_IN_A_TURN: u64 = 2_000_000;
const SPANS_TO_TURN_OVER: u64 = 1_200_000;
/// With this limit, the recorder looks for hangs as often as it ever does.
const LIMIT: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
enum Kind {
    Ordinary,
    InFile,
    LookingForHangs,
}

impl Kind {
    const ALL: [(Self, &str); 3] =
        [(Self::Ordinary, "ordinary"), (Self::InFile, "in a file"), (Self::LookingForHangs, "looking for hangs")];

    fn start(self, job: &Job<'_>, rings: &Path) -> Result<FlightRecorder> {
        let triggers = Triggers::saving_in(job.scratch).slow_span("request", LIMIT);
        let recorder = FlightRecorder::builder();
        let recorder = match self {
            Self::Ordinary => recorder.triggers(triggers.hang_factor(0)),
            Self::InFile => recorder.triggers(triggers.hang_factor(0)).ring_file_in(rings),
            Self::LookingForHangs => recorder.triggers(triggers),
        };
        let recorder = recorder.start()?;
        let files = rings.read_dir()?.count();
        ensure!(files == usize::from(matches!(self, Self::InFile)), "{} has {files} ring files", rings.display());
        Ok(recorder)
    }
}

pub fn plain(job: &Job<'_>) -> Result<Measurements> {
    in_turns(job, plain_span)
}

pub fn arguments(job: &Job<'_>) -> Result<Measurements> {
    in_turns(job, span_with_arguments())
}

fn in_turns(job: &Job<'_>, mut span: impl FnMut(u64)) -> Result<Measurements> {
    let (rings, turns) = (tempfile::tempdir_in("/dev/shm")?, job.spans / SPANS_IN_A_TURN);
    let (mut measured, mut kinds) = (Measurements::new(), Kind::ALL);
    for _ in 0..turns {
        for (kind, name) in kinds {
            let starting = Instant::now();
            let recorder = kind.start(job, rings.path())?;
            *measured.entry(format!("{name}, start ms")).or_default() += millis_since(starting) / turns as f64;
            let [_, each] = [SPANS_TO_TURN_OVER, SPANS_IN_A_TURN].map(|spans| nanos_each(spans, &mut span));
            verify(&recorder, SPANS_TO_TURN_OVER + SPANS_IN_A_TURN)?;
            *measured.entry(format!("{name}, ns")).or_default() += each / turns as f64;
        }
        kinds.rotate_left(1);
    }
    let ordinary = measured["ordinary, ns"];
    for (_, name) in &Kind::ALL[1..] {
        measured.insert(format!("{name}, % more"), 100.0 * (measured[&format!("{name}, ns")] / ordinary - 1.0));
    }
    Ok(measured)
}
