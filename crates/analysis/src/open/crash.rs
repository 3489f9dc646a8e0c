//! The finding about a process that died.

use super::OpenSpan;
use crate::finding::{Finding, Topic, name};
use crate::text::time;

/// `open` are the spans that were open at the end. `is_step` says which names are those of steps or requests.
pub(crate) fn finding(open: &[OpenSpan], is_step: impl Fn(&str) -> bool) -> Finding {
    let mut text = String::from("This profile was recovered from the ring of a process that had died.");
    let place_of_step = |span: &OpenSpan| span.path.names().into_iter().position(&is_step);
    // A request in flight says more than a thread's main loop does.
    if let Some(span) = open.iter().find(|span| place_of_step(span).is_some()).or(open.first()) {
        let path = name(&span.path);
        let place = if span.is_activity { path } else { format!("{} was in {path}, which", name(&span.thread)) };
        let outer_step = place_of_step(span).and_then(|at| Some((span.path.names()[at], *span.outer_open_ps.get(at)?)));
        text += &match outer_step {
            Some((step, open_ps)) => {
                format!(" At the end, {place} is part of a {} that had been open for {}.", name(step), time(open_ps))
            }
            None => format!(" At the end, {place} had been open for {}.", time(span.open_ps)),
        };
    }
    if open.len() > 1 {
        text += &format!(" It was one of {} threads and activities with an open span.", open.len());
    }
    Finding::new(Topic::Crash, text)
}
