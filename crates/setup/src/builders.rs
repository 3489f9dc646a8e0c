//! The options of sessions and flight recorders, as the environment sets them.

use std::path::Path;

use tracewright_counter_tracks::CounterTracks;
use tracewright_session::{FlightRecorder, FlightRecorderBuilder, Session, SessionBuilder, Triggers};

use crate::variables::Asked;

pub(crate) fn session(asked: &Asked) -> SessionBuilder {
    let session = configured(Session::builder(), asked.memory_budget);
    if let Some(level) = asked.level { session.level(level) } else { session }
}

pub(crate) fn configured(mut session: SessionBuilder, memory_budget: Option<usize>) -> SessionBuilder {
    if let Some(bytes) = memory_budget {
        session = session.memory_budget(bytes);
    }
    session.profiler(CounterTracks::new())
}

pub(crate) fn flight_recorder(log_dir: Option<&Path>, asked: &Asked) -> FlightRecorderBuilder {
    let mut recorder = sized(FlightRecorder::builder(), asked);
    if let Some(log_dir) = log_dir {
        let watch = |triggers: Triggers, (name, limit): &(String, _)| triggers.slow_span(name, *limit);
        recorder = recorder.triggers(asked.slow_spans.iter().fold(Triggers::saving_in(log_dir), watch));
    }
    if let Some(folder) = &asked.ring_folder {
        recorder = recorder.ring_file_in(folder);
    }
    recorder
}

pub(crate) fn sized(mut recorder: FlightRecorderBuilder, asked: &Asked) -> FlightRecorderBuilder {
    if let Some(level) = asked.level {
        recorder = recorder.level(level);
    }
    if let Some(bytes) = asked.memory_budget {
        recorder = recorder.memory_budget(bytes);
    }
    recorder
}
