//! The finding about a process that died.

use super::sentence::{Finding, Topic, name};
use crate::Summary;
use crate::open::OpenSpan;
use crate::text::{Tone, time};

pub(super) fn finding(summary: &Summary) -> Option<Finding> {
    let open = &summary.last_moments.as_ref()?.open_spans;
    let mut text = String::from("This profile was recovered from the ring of a process that had died.");
    let is_step = |span: &str| summary.steps.iter().any(|steps| steps.name == span);
    let place_of_step = |span: &OpenSpan| span.path.names().into_iter().position(is_step);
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
    Some(Finding::new(Topic::Death, Tone::Warning, text))
}
