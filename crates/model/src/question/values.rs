//! Finds each span's value for one key.
//!
//! A span takes a value from the first of these that has one: its own arguments, the spans around it, and the request
//! or the links that lead to it. Work that several requests lead to, such as a batch, inherits only the values that
//! they agree on.

use foldhash::HashMap;
use tracewright_process::internal::parallel;
use tracewright_xplane::Value;
use tracewright_xplane::internal::{ById, argument_keys, has_shared_arguments, visit_arguments};

use crate::ids::SpanId;
use crate::table::{Kind, Role, SpanTable};
use crate::ties::Graph;

/// A value as one span has it among its own arguments.
#[derive(Clone, Copy)]
pub(super) struct Given {
    pub(super) source: SpanId,
    /// An index into the distinct values.
    pub(super) value: u32,
}

pub(super) struct Values<'a> {
    pub(super) distinct: Vec<Value<'a>>,
    pub(super) by_span: Vec<Option<Given>>,
}

/// A value in a form that can be hashed.
#[derive(PartialEq, Eq, Hash)]
enum Bits<'a> {
    Int(i64),
    Uint(u64),
    Float(u64),
    Text(std::borrow::Cow<'a, str>),
    Bytes(&'a [u8]),
}

impl<'a> Values<'a> {
    pub(super) fn of(table: &'a SpanTable<'a>, graph: &Graph, key: &str) -> Self {
        let mut values = Self::own(table, key);
        let column = &mut values.by_span;
        for span in table.spans() {
            if column[span.id.index()].is_none() && !span.is_stolen() {
                column[span.id.index()] = span.parent().and_then(|parent| column[parent.id.index()]);
            }
        }
        if !graph.is_empty() {
            hand_on(table, graph, column);
        }
        values
    }

    fn own(table: &'a SpanTable<'a>, key: &str) -> Self {
        let mut in_planes = HashMap::<usize, (ById<()>, bool)>::default();
        for thread in &table.threads {
            in_planes.entry(thread.plane_index).or_insert_with(|| {
                let ids = argument_keys(thread.plane).filter(|&(_, known)| known == key).map(|(id, _)| (id, ()));
                (ids.collect(), has_shared_arguments(thread.plane))
            });
        }
        let mut by_span = vec![None; table.count()];
        let mut rest = &mut by_span[..];
        let sections =
            table.sections().filter_map(|(thread, rows)| Some((thread, rest.split_off_mut(..rows.len())?, rows)));
        let sections = sections.filter(|(thread, ..)| !in_planes[&thread.plane_index].0.is_empty());
        let found = parallel::map(table.count(), sections, |(thread, column, rows)| {
            let ((ids, has_shared), mut distinct) = (&in_planes[&thread.plane_index], Distinct::default());
            for (span, given) in table.spans_at(thread, rows).zip(&mut *column) {
                let (event, mut own) = (span.event(), None);
                visit_arguments(&event, |id| ids.get(id), |_, value| own = Some(value));
                if own.is_none() && *has_shared {
                    own = event.shared_arguments().filter(|&(known, _)| known == key).last().map(|(_, value)| value);
                }
                if span.kind() != Kind::Reading {
                    *given = own.map(|value| Given { source: span.id, value: distinct.number(value) });
                }
            }
            (column, distinct.values)
        });
        // Each section has numbered its values by itself.
        let mut distinct = Distinct::default();
        for (column, values) in found {
            let numbers: Vec<_> = values.into_iter().map(|value| distinct.number(value)).collect();
            for given in column.iter_mut().flatten() {
                given.value = numbers[given.value as usize];
            }
        }
        Self { distinct: distinct.values, by_span }
    }
}

/// Hands values on along links and ties, and from there to the spans inside.
fn hand_on(table: &SpanTable<'_>, graph: &Graph, column: &mut [Option<Given>]) {
    let around = table.marked_spans_around();
    for (_, span) in table.by_start(|span| span.is_marked()) {
        let own = column[span.id.index()];
        // Every poll repeats its lifetime's fields, and an amount must count once.
        if own.is_none() || span.role() == Role::Poll {
            let mut led = graph.sources(span.id).filter_map(|source| column[source.index()]);
            let agreed = led.next().filter(|first| led.all(|other| other.value == first.value));
            column[span.id.index()] = agreed.or(own).or_else(|| column[around[span.id.index()]?.index()]);
        }
    }
    for span in table.spans().filter(|span| !span.is_marked()) {
        if column[span.id.index()].is_none_or(|given| given.source != span.id) {
            column[span.id.index()] = span.parent().and_then(|parent| column[parent.id.index()]);
        }
    }
}

#[derive(Default)]
struct Distinct<'a> {
    values: Vec<Value<'a>>,
    numbers: HashMap<Bits<'a>, u32>,
}

impl<'a> Distinct<'a> {
    fn number(&mut self, value: Value<'a>) -> u32 {
        let bits = match value.clone() {
            Value::Int(number) => Bits::Int(number),
            Value::Uint(number) => Bits::Uint(number),
            Value::Float(number) => Bits::Float(number.to_bits()),
            Value::Text(text) => Bits::Text(text),
            Value::Bytes(bytes) => Bits::Bytes(bytes),
            _ => Bits::Bytes(&[]),
        };
        *self.numbers.entry(bits).or_insert_with(|| {
            self.values.push(value);
            self.values.len() as u32 - 1
        })
    }
}
