//! Joining profiles that Tracewright recorded, which say what their processes, threads and clocks are.

use std::ops::Range;

use foldhash::HashMap;
use tracewright_record::internal::keys::family::LIBRARY;

use super::{Joiner, Part};
use crate::internal::{COUNTERS_LINE, HOST_PLANE, fact, line_id, process_id};
use crate::{DecodeError, Space};

/// Linux's ids of threads. JAX numbers its lines by a hash, and our other lines come after these.
const SYSTEM_IDS: Range<i64> = 1..1 << 22;

/// The lines of the host's plane whose ids are those of their threads.
pub fn system_ids(space: &Space) -> impl Iterator<Item = i64> {
    let lines = space.planes().iter().filter(|plane| plane.name() == HOST_PLANE).flat_map(|plane| plane.lines());
    let threads = lines.filter(|line| !line.holds_activities() && line.name() != COUNTERS_LINE);
    threads.map(|line| line_id(&line)).filter(|id| SYSTEM_IDS.contains(id))
}

/// What tells one of our profiles from those of its relatives.
pub fn own_title(space: &Space) -> Option<String> {
    let library = fact(space, LIBRARY).map(|library| format!(", {library}")).unwrap_or_default();
    process_id(space).map(|id| format!("process {id}{library}"))
}

/// One profile for those that a program's processes and libraries recorded at the same time. The first describes it.
///
/// # Errors
///
/// If one thread's events come to more than an XSpace can hold.
pub fn join_own(mut spaces: Vec<Space>) -> Result<Space, DecodeError> {
    if spaces.len() == 1 {
        return Ok(spaces.remove(0));
    }
    let mut places = HashMap::default();
    for space in &spaces {
        let next = places.len() as u32;
        places.entry(process_id(space)).or_insert(next);
    }
    let note = format!("This profile adds up {} recordings, of a program's processes and libraries.", spaces.len());
    let (started, mut joiner) = (spaces.iter().filter_map(Space::started).min(), Joiner::default());
    for space in spaces {
        let id = process_id(&space);
        let shift = space.started().zip(started).and_then(|(own, first)| own.duration_since(first).ok());
        joiner.add(Part {
            process: places[&id],
            process_title: id.filter(|_| places.len() > 1).map(|id| format!("process {id}")).unwrap_or_default(),
            title: own_title(&space).unwrap_or_default(),
            shift_ns: shift.unwrap_or_default().as_nanos() as i64,
            threads: system_ids(&space).map(|id| (id, id)).collect(),
            moves: HashMap::default(),
            space,
        });
    }
    joiner.finish(started, &[note])
}
