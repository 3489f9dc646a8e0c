//! The columns of each table. They are a format that users' queries depend on, and `docs/sql.md` lists them.

use std::borrow::Cow;
use std::ops::Range;

use parquet::errors::Result;
use tracewright_analysis::{Program, Rank};
use tracewright_model::internal::{Kind, Role, Span, SpanId, Step, amount_of, is_clipped, recorded_arguments};
use tracewright_record::internal::keys::REQUEST_IDS;
use tracewright_record::internal::value_as_text;
use tracewright_xplane::Value;

use super::file::{RowGroup, encode};
use super::profile::Profile;

pub fn span_number(span: SpanId) -> i64 {
    span.index() as i64
}

fn nanos(picos: impl Into<u128>) -> i64 {
    ((picos.into() + 500) / 1000).try_into().unwrap_or(i64::MAX)
}

impl<'p> Profile<'p> {
    /// Begins a table with the column that says which profile a row is of.
    pub fn with_id<'r, R>(&self, group: RowGroup<'r, R>) -> RowGroup<'r, R> {
        group.text("profile", |_| Some(()), |()| &self.id)
    }

    /// One row.
    pub fn profiles(&self) -> Result<Vec<u8>> {
        let space = self.model.space;
        let (program, rank, covered) = (Program::of(space), Rank::of(space), self.covered());
        encode([()].into_iter(), |group| {
            self.with_id(group)
                .text("host", |_| Some(self.host), |host| host)
                .text("file", |_| Some(self.file), |file| file.display().to_string())
                .text("program", |_| program.as_ref().map(|program| &program.name), |name| name)
                .text("job", |_| rank.as_ref()?.job.as_ref(), |job| job)
                .integer("rank", |_| rank.as_ref().map(|rank| i64::from(rank.rank)))
                .integer("start_ns", |_| covered.as_ref().map(|covered| covered.start))
                .integer("end_ns", |_| covered.as_ref().map(|covered| covered.end))
                .integer("events", |_| self.model.table.census.events as i64)
                .integer("lost_events", |_| i64::try_from(space.lost_events()).ok())
                .flag("is_recovered", |_| space.is_recovered())
        })
    }

    pub fn labels(&self) -> Result<Vec<u8>> {
        let labels = Program::of(self.model.space).map(|program| program.labels).unwrap_or_default();
        encode(labels.iter(), |group| {
            self.with_id(group).text("key", |&(key, _)| Some(key), |key| key).text(
                "value",
                |&(_, value)| Some(value),
                |value| value,
            )
        })
    }

    /// The program's spans and instants, among those that have these indices.
    fn spans_in(&self, indices: Range<usize>) -> impl DoubleEndedIterator<Item = Span<'_>> {
        let table = &self.model.table;
        let spans = table.threads.iter().flat_map(move |thread| {
            let own = thread.indices();
            table.spans_at(thread, own.start.max(indices.start)..own.end.min(indices.end))
        });
        spans.filter(|span| span.kind() != Kind::Reading && !span.thread.holds_vitals())
    }

    /// `children_ps` has, by span, the time that its children take from it.
    pub fn spans(&self, indices: Range<usize>, children_ps: &[u64]) -> Result<Vec<u8>> {
        let (model, paths, launched_ps) = (&self.model, self.model.paths(), self.model.launched_ps());
        let kind = |span: Span<'_>| match (span.kind(), span.role()) {
            (Kind::Aggregate, _) => "sum",
            (_, Role::Lifetime) => "lifetime",
            (_, Role::Activity) => "activity",
            (_, Role::Poll) => "poll",
            _ if span.duration_ps() == 0 => "instant",
            _ => "span",
        };
        let request = |span: Span<'_>| {
            let ownership = model.ownership(span.id);
            if ownership.is_tied { ownership.step.map(|step| span_number(step.span)) } else { None }
        };
        let self_ns = |span: Span<'_>| match span.kind() {
            Kind::Activity => 0,
            _ => nanos(span.duration_ps() - children_ps[span.id.index()]),
        };
        let may_be_clipped = model.space.clipped_spans() > 0;
        let is_cut_off = |span: &Span<'_>| may_be_clipped && is_clipped(&span.event());
        encode(self.spans_in(indices).map(|span| (span, span.nanos())), |group| {
            self.with_id(group)
                .integer("span", |(span, _)| span_number(span.id))
                .integer("parent", |(span, _)| span.parent_id().map(span_number))
                .integer("request", |&(span, _)| request(span))
                .text("name", |(span, _)| Some(span.name_id()), |name| model.table.names.all()[name.index()])
                .text("path", |(span, _)| Some(paths.of_span(span.id)), |path| paths.table.get(path).to_string())
                .text("kind", |&(span, _)| Some(kind(span)), |kind| kind)
                .text("plane", |(span, _)| Some(span.thread.id), |thread| model.table.thread(thread).plane.name())
                .text("thread", |(span, _)| Some(span.thread.id), |thread| model.table.thread(thread).name())
                .integer("start_ns", |(span, stretch)| {
                    (span.kind() != Kind::Aggregate).then(|| self.time(stretch.start))
                })
                .integer("duration_ns", |(span, _)| nanos(span.duration_ps()))
                .integer("self_ns", |&(span, _)| self_ns(span))
                .integer("device_ns", |(span, _)| launched_ps.map(|launched| nanos(launched[span.id.index()])))
                .integer("calls", |(span, _)| span.calls() as i64)
                .flag("is_clipped", |(span, _)| is_cut_off(span))
                .flag("is_repeat", |(span, stretch)| {
                    self.is_repeat(stretch.end) || self.is_continued && is_cut_off(span)
                })
        })
    }

    pub fn arguments(&self, indices: Range<usize>) -> Result<Vec<u8>> {
        let rows = self.spans_in(indices).flat_map(|span| {
            let event = span.event();
            let arguments = recorded_arguments(&event).chain(event.shared_arguments());
            arguments.map(move |(key, value)| (span.id, key, text_of(&value), value))
        });
        encode(rows, |group| {
            self.with_id(group)
                .integer("span", |&(span, ..)| span_number(span))
                .text("key", |&(_, key, ..)| Some(key), |key| key)
                .text("value", |(_, _, text, _)| Some(&**text), |text| text)
                .number("number", |(.., value)| amount_of(value))
        })
    }

    pub fn requests(&self) -> Result<Vec<u8>> {
        let model = &self.model;
        let is_cut_off = |step: &Step| is_clipped(&model.span_of(step).event());
        let with_id = |step| {
            let arguments = model.span_of(step).event().arguments();
            let id =
                arguments.filter(|(key, _)| REQUEST_IDS.contains(key)).max_by_key(|&(key, _)| key != REQUEST_IDS[0]);
            (step, id.and_then(|(_, id)| value_as_text(id)))
        };
        encode(model.steps.all.iter().map(with_id), |group: RowGroup<'_, (&Step, Option<Cow<'_, str>>)>| {
            self.with_id(group)
                .integer("span", |(step, _)| span_number(step.span))
                .text("name", |(step, _)| Some(step.series), |series| model.steps.name(series))
                .integer("number", |(step, _)| step.number)
                .text("id", |(_, id)| id.as_deref(), |id| id)
                .integer("start_ns", |(step, _)| self.time(step.start_ns))
                .integer("duration_ns", |(step, _)| nanos(step.duration_ps))
                .integer("device_ns", |(step, _)| model.device_ps(step).map(nanos))
                .flag("is_trigger", |(step, _)| step.is_trigger)
                .flag("is_clipped", |(step, _)| is_cut_off(step))
                .flag("is_repeat", |(step, _)| self.is_repeat(step.end_ns()) || self.is_continued && is_cut_off(step))
        })
    }
}

/// Parquet's strings are UTF-8, so bytes are escaped.
fn text_of<'a>(value: &Value<'a>) -> Cow<'a, str> {
    match value {
        Value::Bytes(bytes) => bytes.escape_ascii().to_string().into(),
        _ => value_as_text(value.clone()).unwrap_or_default(),
    }
}
