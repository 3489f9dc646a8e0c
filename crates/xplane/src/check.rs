//! Reads every event of a file once, on all cores, so that later reads cannot fail.

use std::cmp::Reverse;

use tracewright_process::internal::parallel;

use crate::error::Cause;
use crate::event::Head;
use crate::line::EncodedLine;
use crate::wire::{self, number};

/// What the check of one section has found.
struct Findings {
    /// The places of its first and its last event in the order of start.
    ends: Option<[(i64, Reverse<i64>); 2]>,
    is_sorted: bool,
    has_text: bool,
}

/// Also notes which of the lines are sorted, and which have text.
pub(crate) fn events(lines: &mut [EncodedLine]) -> Result<(), Cause> {
    let count = lines.iter().map(|line| line.checked_events).sum();
    let sections =
        lines.iter().enumerate().flat_map(|(index, line)| line.sections().map(move |section| (index, section)));
    let mut previous = None;
    for (index, findings) in parallel::map(count, sections, |(index, section)| (index, check(section))) {
        let (line, findings) = (&mut lines[index], findings?);
        line.may_have_text |= findings.has_text;
        line.is_sorted &= findings.is_sorted;
        if let Some([first, last]) = findings.ends {
            line.is_sorted &= previous.is_none_or(|(line, before)| line != index || before <= first);
            previous = Some((index, last));
        }
    }
    Ok(())
}

fn check(section: &[u8]) -> Result<Findings, Cause> {
    let (mut first, mut last) = (None, (i64::MIN, Reverse(i64::MAX)));
    let (mut is_sorted, mut has_text) = (true, false);
    for event in wire::repeated(section, number::LINE_EVENT) {
        let place = Head::check(event, &mut has_text)?.order();
        is_sorted &= last <= place;
        last = place;
        first.get_or_insert(place);
    }
    Ok(Findings { ends: first.map(|first| [first, last]), is_sorted, has_text })
}
