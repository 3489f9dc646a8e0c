//! Finds out whether a file is a trace, when it began and which rank wrote it, without importing it.

use std::io::Read;
use std::ops::ControlFlow::{Break, Continue};
use std::time::Instant;

use tracewright_xplane::{Space, SpaceBuilder};

use crate::event::TraceEvent;
use crate::header::Header;
use crate::{ImportError, document, time};

/// A bare array is no trace if none of its first so many elements is an event.
const MAX_STRANGERS: usize = 100;

/// How much to find out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Only whether it is a trace.
    Format,
    /// The trace's start and its rank too. They may come after the events, which are then passed over.
    StartAndRank,
}

/// A profile without events, which starts at the trace's first event, and is of the first process that the trace names.
///
/// # Errors
///
/// If reading `input` fails, or if the input is not a trace or is damaged.
pub fn skim(input: impl Read, depth: Depth) -> Result<Space, ImportError> {
    let (mut header, mut start, mut has_event, mut strangers) = (Header::default(), None, false, 0);
    let mut process = None;
    document::walk(input, &mut header, |scanner, header| {
        if start.is_some() {
            return scanner.value().map(|_| Continue(()));
        }
        let event = TraceEvent::scan(scanner)?;
        has_event |= event.phase.is_present();
        process = process.or_else(|| event.process.text().parse().ok());
        strangers += usize::from(!has_event);
        start = time::nanos(event.time.bytes).filter(|&nanos| nanos > 0 && event.phase.bytes != b"M");
        let knows_all = |start| header.is_bare_array || (header.rank.is_some() && header.knows_wall_clock_at(start));
        let is_done =
            (has_event && depth == Depth::Format) || start.is_some_and(knows_all) || strangers > MAX_STRANGERS;
        Ok(if is_done { Break(()) } else { Continue(()) })
    })?;
    if !has_event && !header.has_event_list {
        return Err(header.not_a_trace());
    }
    let start = start.unwrap_or(0);
    header.process = process;
    Ok(header.finish(SpaceBuilder::new(Instant::now()), start..start))
}
