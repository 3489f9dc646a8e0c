//! Each span's answer to a question. A span that has no [value](super::values) for a key takes that of its step.

use std::collections::BTreeSet;

use foldhash::HashMap;
use tracewright_record::internal::value_as_text;
use tracewright_xplane::Value;

use super::values::{Given, Values};
use super::{Answer, Group, Question, Units};
use crate::arguments::{amount_of, recorded_arguments};
use crate::error::{MAX_GROUPS, SelectionError};
use crate::ids::SpanId;
use crate::table::{Kind, SpanTable};
use crate::ties::Graph;

const MAX_EXAMPLES: usize = 12;

/// Each span's value for one key, and what each distinct value means for the question.
struct Column<T> {
    by_span: Vec<Option<Given>>,
    meanings: Vec<T>,
}

pub(crate) struct Answers {
    conditions: Vec<Column<bool>>,
    groups: Option<Column<Group>>,
    amounts: Option<Column<Option<f64>>>,
    /// By group, from 1.
    group_names: Vec<String>,
}

impl Answers {
    /// `None` if nothing is asked.
    pub(crate) fn find(
        table: &SpanTable<'_>,
        graph: &Graph,
        question: &Question,
    ) -> Result<Option<Self>, SelectionError> {
        if *question == Question::default() {
            return Ok(None);
        }
        let values = |key: &String| match Values::of(table, graph, key) {
            values if values.distinct.is_empty() => {
                Err(SelectionError::NoSuchArgument { key: key.clone(), examples: first_keys(table) })
            }
            values => Ok(values),
        };
        let mut answers = Self { conditions: Vec::new(), groups: None, amounts: None, group_names: Vec::new() };
        for condition in &question.conditions {
            answers.conditions.push(Column::of(values(&condition.key)?, |value| condition.is_met_by(value)));
        }
        let groups = question.group_by.as_ref().map(values).transpose()?;
        if let Some(key) = &question.per {
            let amount = |value: &Value<'_>| amount_of(value).filter(|amount| amount.is_finite() && *amount > 0.0);
            let amounts = answers.amounts.insert(Column::of(values(key)?, amount));
            if amounts.meanings.iter().all(Option::is_none) {
                return Err(SelectionError::NotAnAmount(key.clone()));
            }
        }
        if let Some((key, values)) = question.group_by.as_ref().zip(groups) {
            answers.group_names = sorted_texts(&values.distinct).ok_or(SelectionError::TooManyGroups(key.clone()))?;
            let numbers: HashMap<_, _> = answers.group_names.iter().map(String::as_str).zip((1..).map(Group)).collect();
            let group =
                |value: &Value<'_>| value_as_text(value.clone()).map(|text| numbers[&*text]).unwrap_or_default();
            answers.groups = Some(Column::of(values, group));
        }
        Ok(Some(answers))
    }

    pub(crate) fn group_name(&self, Group(number): Group) -> Option<&str> {
        self.group_names.get(usize::from(number).checked_sub(1)?).map(String::as_str)
    }

    /// `step` is the span whose values stand in for those that this one lacks.
    #[inline]
    pub(crate) fn of(&self, span: SpanId, step: Option<SpanId>) -> Answer {
        let units = |(source, amount): (SpanId, Option<f64>)| Some(Units { amount: amount?, source });
        Answer {
            is_matched: self.conditions.iter().all(|column| column.get(span, step).is_some_and(|(_, is_met)| is_met)),
            group: self.groups.as_ref().and_then(|column| column.get(span, step)).map_or(Group(0), |(_, group)| group),
            units: self.amounts.as_ref().and_then(|column| column.get(span, step)).and_then(units),
        }
    }
}

impl<T: Copy> Column<T> {
    fn of(values: Values<'_>, meaning: impl Fn(&Value<'_>) -> T) -> Self {
        Self { by_span: values.by_span, meanings: values.distinct.iter().map(meaning).collect() }
    }

    /// The span that has the value, and what the value means.
    #[inline]
    fn get(&self, span: SpanId, step: Option<SpanId>) -> Option<(SpanId, T)> {
        let given = self.by_span[span.index()].or_else(|| self.by_span[step?.index()])?;
        Some((given.source, self.meanings[given.value as usize]))
    }
}

/// Numbers come first, by their size. `None` if there are too many texts to be groups.
fn sorted_texts(values: &[Value<'_>]) -> Option<Vec<String>> {
    let mut texts = BTreeSet::new();
    for text in values.iter().cloned().filter_map(value_as_text) {
        texts.insert(text.into_owned());
        if texts.len() > MAX_GROUPS {
            return None;
        }
    }
    let number = |text: &str| text.parse().unwrap_or(f64::INFINITY);
    let mut texts = Vec::from_iter(texts);
    texts.sort_by(|a, b| number(a).total_cmp(&number(b)));
    Some(texts)
}

fn first_keys(table: &SpanTable<'_>) -> Vec<String> {
    let mut keys = Vec::<String>::new();
    for span in table.spans().filter(|span| span.kind() != Kind::Reading) {
        for (key, _) in recorded_arguments(&span.event()) {
            if keys.len() < MAX_EXAMPLES && keys.iter().all(|known| known != key) {
                keys.push(key.into());
            }
        }
    }
    keys
}
