//! Finds the innermost span that a thread had open at each of many moments, in one walk.

use std::ops::Range;

use foldhash::HashSet;

use super::Charge;
use crate::path::{Paths, ROOT};
use crate::timeline::{Kind, Survey, Thread};

pub(super) struct Finder<'s, 'a> {
    pub(super) survey: &'s Survey<'a>,
    pub(super) paths: Paths<'a>,
    step_anchors: HashSet<u32>,
}

#[derive(Clone)]
pub(super) struct OpenSpan {
    pub(super) charge: Charge,
    pub(super) nanos: Range<i64>,
    /// The innermost step around it on its thread, which may be itself.
    pub(super) step: Option<Range<i64>>,
}

struct Around<'a> {
    span: OpenSpan,
    name: &'a str,
    is_stolen: bool,
    /// Few spans have a sample, so a path gets its number only when one does.
    has_path: bool,
}

impl<'s, 'a> Finder<'s, 'a> {
    pub(super) fn new(survey: &'s Survey<'a>) -> Self {
        Self {
            survey,
            paths: Paths::default(),
            step_anchors: survey.steps.all.iter().map(|step| step.anchor).collect(),
        }
    }

    /// Calls `each` with each run of `times` that has one innermost span, as indices. The times are in order.
    pub(super) fn visit(&mut self, thread: &Thread<'a>, times: &[i64], mut each: impl FnMut(Range<usize>, &OpenSpan)) {
        let (anchors, mut around, mut next) = (&self.survey.anchors, Vec::<Around<'a>>::new(), 0);
        let mut anchor_of = anchors.finder(thread);
        let mut advance = |around: &mut Vec<Around<'a>>, until: i64| loop {
            let end = around.last().map_or(until, |innermost| innermost.span.nanos.end.min(until));
            if times.get(next).is_some_and(|&time| time < end) {
                let covered = next..next + times[next..].partition_point(|&time| time < end);
                next = covered.end;
                number_paths(around, &mut self.paths);
                around.last().inspect(|innermost| each(covered, &innermost.span));
            }
            if around.pop_if(|innermost| innermost.span.nanos.end <= until).is_none() {
                break;
            }
        };
        thread.walk(|span| {
            let (anchor, nanos) = (anchor_of(span), thread.nanos(span.start)..thread.nanos(span.end));
            if span.kind != Kind::Nested || nanos.is_empty() {
                return;
            }
            advance(&mut around, nanos.start);
            let step = match anchor.filter(|anchor| self.step_anchors.contains(anchor)) {
                Some(_) => Some(nanos.clone()),
                None => around.last().and_then(|parent| parent.span.step.clone()),
            };
            let charge = Charge { thread: thread.index as u32, place: span.index, path: ROOT, is_inferred: false };
            let is_stolen = anchor.is_some_and(|anchor| anchors[anchor].is_stolen);
            around.push(Around {
                span: OpenSpan { charge, nanos, step },
                name: span.event.name(),
                is_stolen,
                has_path: false,
            });
        });
        advance(&mut around, i64::MAX);
    }
}

fn number_paths<'a>(around: &mut [Around<'a>], paths: &mut Paths<'a>) {
    let numbered = around.iter().rposition(|entry| entry.has_path);
    let mut path = numbered.map_or(ROOT, |index| around[index].span.charge.path);
    for entry in &mut around[numbered.map_or(0, |index| index + 1)..] {
        path = paths.child(if entry.is_stolen { ROOT } else { path }, entry.name, 0);
        (entry.span.charge.path, entry.has_path) = (path, true);
    }
}
