//! Joins the spans and activities that are one request, written in two ways.
//!
//! ```text
//! a span of `tracing`, with the manual's activity made in it       [request  (request.......)  ]
//! an activity, with the spans that its thread runs meanwhile       (request  [parse] [forward] )
//! a handler, with its call of a backend under the same name        (request  (request....)     )
//! ```

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use tracewright_xplane::internal::Marks;

use super::Step;
use crate::ids::SpanId;
use crate::stretch::Intervals;
use crate::table::{Begun, Found, Kind, Role, Span, SpanTable, Thread};
use crate::ties::Link;

/// Takes out of `named` those that are parts of others, and gives the ties. `named` are in the order of their spans.
pub(super) fn join(table: &SpanTable<'_>, found: &[Found], named: &mut Vec<Step>) -> Vec<Link> {
    let lifetimes = || found.iter().flat_map(|found| &found.lifetimes).map(|&(span, id)| (id, span));
    let mut by_thread = BTreeMap::<i64, Vec<&Begun>>::new();
    for begun in found.iter().flat_map(|found| &found.begun) {
        by_thread.entry(begun.thread).or_default().push(begun);
        if let Ok(place) = named.binary_search_by_key(&begun.span, |step| step.span) {
            named[place].began_on = Some(begun.thread);
        }
    }
    let lifetimes = if by_thread.is_empty() && !has_nested_lifetimes(table, named) {
        HashMap::default()
    } else {
        lifetimes().collect()
    };
    let mut twins = Twins { table, lifetimes, named, parts: HashSet::default(), ties: Vec::new() };
    twins.set_calls_apart();
    for (os_id, begun) in by_thread {
        let thread =
            table.threads.iter().find(|thread| thread.is_host() && thread.holds_spans() && thread.os_id() == os_id);
        let alone = thread.map_or(begun.clone(), |thread| twins.tie_to_spans_around(thread, &begun));
        twins.tie_inline_work(thread, &alone);
    }
    let Twins { parts, ties, .. } = twins;
    named.retain(|step| !parts.contains(&step.span));
    ties
}

/// Whether one of these is a lifetime that was made in another.
fn has_nested_lifetimes(table: &SpanTable<'_>, named: &[Step]) -> bool {
    let mut marks = Marks::default();
    named.iter().map(|step| table.span(step.span)).filter(|span| span.role() == Role::Lifetime).any(|span| {
        span.read_marks(&mut marks);
        marks.part_of.is_some()
    })
}

struct Twins<'t> {
    table: &'t SpanTable<'t>,
    /// By id.
    lifetimes: HashMap<u64, SpanId>,
    named: &'t mut Vec<Step>,
    /// Those of `named` that are no steps.
    parts: HashSet<SpanId>,
    ties: Vec<Link>,
}

impl<'t> Twins<'t> {
    fn place(&self, span: SpanId) -> Option<usize> {
        self.named.binary_search_by_key(&span, |step| step.span).ok()
    }

    /// The lifetime that a span is a poll of, or that it was made in.
    fn whole_of(&self, span: Span<'_>) -> Option<Span<'t>> {
        let mut marks = Marks::default();
        span.read_marks(&mut marks);
        Some(self.table.span(*self.lifetimes.get(&marks.poll_of.or(marks.part_of)?)?))
    }

    /// The innermost lifetime with the root's name, from this one outwards.
    fn named_lifetime_from(&self, lifetime: Option<Span<'t>>) -> Option<Span<'t>> {
        const MAX_DEPTH: usize = 64;
        let outwards = std::iter::successors(lifetime, |&inner| self.whole_of(inner));
        outwards.take(MAX_DEPTH).find(|span| self.place(span.id).is_some())
    }

    /// Of a handler and its call, the handler is the request, unless a call is what the snapshot is about.
    fn set_calls_apart(&mut self) {
        if self.lifetimes.is_empty() {
            return;
        }
        let pair = |step: &Step| {
            let call = Some(self.table.span(step.span)).filter(|span| span.role() == Role::Lifetime)?;
            let handler = self.named_lifetime_from(self.whole_of(call)).filter(|handler| handler.id != call.id)?;
            (call.nanos().end <= handler.nanos().end).then_some((handler.id, call.id, step.is_trigger))
        };
        let pairs: Vec<_> = self.named.iter().filter_map(pair).collect();
        let is_about_calls = pairs.iter().any(|&(.., is_trigger)| is_trigger);
        self.parts.extend(pairs.into_iter().map(|(handler, call, _)| if is_about_calls { handler } else { call }));
    }

    /// Ties each activity to the request or the async span that it was begun in, and returns those that have none.
    fn tie_to_spans_around<'b>(&mut self, thread: &'t Thread<'t>, begun: &[&'b Begun]) -> Vec<&'b Begun> {
        // A task may move to another worker, so a line's thread is sure only for the activity's end.
        let moment = |begun: &&Begun| {
            let nanos = self.table.span(begun.span).nanos();
            if begun.has_stayed { nanos.end..nanos.end } else { nanos.start..nanos.start }
        };
        let moments: Intervals<usize> = begun.iter().map(moment).zip(0..).collect();
        let mut around = vec![None; begun.len()];
        for span in self.table.spans_near(thread, &moments) {
            if span.role() == Role::Poll || span.is_marked() && self.place(span.id).is_some() {
                moments.touching(&span.nanos()).for_each(|(_, index)| around[index] = Some(span));
            }
        }
        let (mut alone, mut hosted) = (Vec::new(), BTreeMap::<SpanId, Vec<SpanId>>::new());
        for (&begun, around) in begun.iter().zip(around) {
            let activity = self.table.span(begun.span);
            let lifetime = around.and_then(|span| self.whole_of(span));
            let named = self.named_lifetime_from(lifetime).or(around.filter(|span| span.role() != Role::Poll));
            match (
                named.filter(|whole| {
                    whole.nanos().start <= activity.nanos().start && activity.nanos().end <= whole.nanos().end
                }),
                lifetime,
            ) {
                (Some(whole), _) => self.make_part(activity.id, whole.id),
                (None, Some(lifetime)) => hosted.entry(lifetime.id).or_default().push(activity.id),
                (None, None) => alone.push(begun),
            }
        }
        // An async span of another name is the request's own, unless it serves many, as a connection's does.
        for (lifetime, activities) in hosted {
            if let [only] = *activities
                && self.place(only).is_some()
                && self.place(lifetime).is_none()
            {
                self.ties.push(Link { from: only, to: lifetime });
            }
        }
        alone
    }

    fn make_part(&mut self, part: SpanId, whole: SpanId) {
        self.ties.push(Link { from: whole, to: part });
        self.parts.insert(part);
        if let Some((part, whole)) = self.place(part).zip(self.place(whole)) {
            self.named[whole].is_trigger |= self.named[part].is_trigger;
        }
    }

    /// `thread` is the line of the thread that began these activities, if that has any spans.
    fn tie_inline_work(&mut self, thread: Option<&'t Thread<'t>>, begun: &[&Begun]) {
        let requests = begun.iter().filter_map(|begun| Some((self.place(begun.span)?, begun.has_stayed)));
        let mut requests: Vec<_> = requests.collect();
        requests.sort_by_key(|&(place, _)| self.named[place].start_ns);
        let take_turns =
            requests.windows(2).all(|pair| self.named[pair[0].0].end_ns() <= self.named[pair[1].0].start_ns);
        let is_async = |thread: &Thread<'_>| thread.name().starts_with("tokio");
        if !take_turns || requests.iter().any(|&(_, has_stayed)| !has_stayed) || thread.is_some_and(is_async) {
            return;
        }
        requests.iter().for_each(|&(place, _)| self.named[place].is_inline = true);
        let Some(thread) = thread else { return };
        let windows: Intervals<SpanId> =
            requests.iter().map(|&(place, _)| (self.named[place].nanos(), self.named[place].span)).collect();
        let request_around = |span: Span<'_>| windows.around(&span.nanos()).next().map(|(_, request)| request);
        for span in self
            .table
            .spans_near(thread, &windows)
            .filter(|span| span.kind() == Kind::Nested && span.role() == Role::Span)
        {
            if let Some(request) = request_around(span)
                && span.parent().and_then(request_around).is_none()
            {
                self.make_part(span.id, request);
            }
        }
    }
}
