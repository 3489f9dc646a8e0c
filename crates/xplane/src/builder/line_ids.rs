//! Gives finished lines their ids, and their form in the file.

use foldhash::HashSet;
use prost::Message;

use super::line::{FinishedLane, FinishedLine};
use crate::line::EncodedLine;
use crate::proto::XLine;
use crate::role::Role;

pub(super) fn encode_lines(lines: Vec<FinishedLine>) -> Vec<EncodedLine> {
    let mut ids = LineIds::new(&lines);
    let mut encoded = Vec::with_capacity(lines.len());
    for FinishedLine { name, role, os_id, lanes, .. } in lines {
        for (FinishedLane { mut pieces, mut rest }, lane) in lanes.into_iter().zip(1..) {
            let name = if lane == 1 { name.clone() } else { format!("{name} ({lane})") };
            let role = if lane > 1 && role == Role::Own { Role::Sibling } else { role };
            // XProf reads only the low half of an id, so the high half can say whose activities a line has.
            let id = match role {
                Role::Activities => i64::from(os_id.unwrap_or(0) & i32::MAX as u32) << 32 | i64::from(ids.next(None)),
                _ => ids.next(os_id.filter(|_| lane == 1)).into(),
            };
            let description = XLine { id, name: name.clone(), ..XLine::default() };
            rest.reserve_exact(description.encoded_len());
            rest.extend(description.encode_to_vec());
            pieces.push(rest.into_boxed_slice().into());
            encoded.push(EncodedLine::sorted(id, name, role, pieces.into()));
        }
    }
    encoded
}

/// XProf shows a line's id as its thread's id. It also orders rows by id, and merges rows whose ids are equal.
struct LineIds {
    os_ids_in_use: HashSet<u32>,
    last_other: u32,
}

impl LineIds {
    /// Linux's thread ids are below 2²², and the lines that are not a thread's own are numbered from above that.
    const BEYOND_OS_IDS: u32 = 10_000_000;

    fn new(lines: &[FinishedLine]) -> Self {
        let has_threads = lines.iter().any(|line| line.os_id.is_some() && line.role != Role::Activities);
        Self { os_ids_in_use: HashSet::default(), last_other: if has_threads { Self::BEYOND_OS_IDS } else { 0 } }
    }

    /// The system reuses the ids of threads that have exited, so a line may find its own taken.
    fn next(&mut self, os_id: Option<u32>) -> u32 {
        os_id.filter(|&id| id < Self::BEYOND_OS_IDS && self.os_ids_in_use.insert(id)).unwrap_or_else(|| {
            self.last_other += 1;
            self.last_other
        })
    }
}
