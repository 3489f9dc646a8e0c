//! Finds each span's values for the keys of a question.
//!
//! A span takes a value from the first of these that has one: its own arguments, the spans around it, the request
//! or the links that lead to it, and the step that was running when it began. Work that several requests lead to,
//! such as a batch, inherits only the values that they agree on.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;
use tracewright_record::internal::value_as_text;
use tracewright_xplane::Value;

use super::{Question, amount_of};
use crate::error::{MAX_GROUPS, SelectionError};
use crate::timeline::{Answer, Kind, Nesting, Ownership, Role, Span, Survey, Thread, Units, program_arguments};

const MAX_EXAMPLES: usize = 12;

/// For each key of the question, its value and the span that has it.
type Values<'a> = Arc<[Option<(Value<'a>, u64)>]>;

pub(crate) struct Answers<'a> {
    question: &'a Question,
    /// The conditions' keys, and then any key to group by and any to divide by.
    keys: Vec<&'a str>,
    none: Values<'a>,
    by_anchor: Vec<Values<'a>>,
    groups: HashMap<Cow<'a, str>, u32>,
    /// By group, from 1.
    group_names: Vec<Cow<'a, str>>,
}

impl<'a> Answers<'a> {
    /// Also gives each step its answer. `None` if nothing is asked.
    pub(crate) fn find<'p: 'a>(
        survey: &mut Survey<'p>,
        question: &'a Question,
    ) -> Result<Option<Self>, SelectionError> {
        let conditions = question.conditions.iter().map(|condition| &*condition.key);
        let keys: Vec<_> = conditions.chain(question.group_by.as_deref()).chain(question.per.as_deref()).collect();
        if keys.is_empty() {
            return Ok(None);
        }
        let none = vec![None; keys.len()].into();
        let mut answers =
            Self { question, keys, none, by_anchor: Vec::new(), groups: HashMap::default(), group_names: Vec::new() };
        answers.read_own_values(survey)?;
        answers.hand_values_on(survey);
        survey
            .steps
            .all
            .iter_mut()
            .for_each(|step| step.answer = answers.answer(&answers.by_anchor[step.anchor as usize]));
        Ok(Some(answers))
    }

    /// The value that the spans of a group share, as text.
    pub(crate) fn group_name(&self, group: u32) -> Option<String> {
        self.group_names.get(group.checked_sub(1)? as usize).map(|name| name.to_string())
    }

    /// Follows one thread's walk. It must be asked about every span.
    pub(crate) fn finder<'t>(&'t self, thread: &'t Thread<'_>) -> impl FnMut(&Span<'a>, &Ownership<'_>) -> Answer {
        let mut nesting = Nesting::<Values<'a>>::new();
        move |span, ownership| {
            let around = nesting.parent_of(span).map_or(&self.none, |values| values);
            let values = match ownership.anchor {
                Some(anchor) => Arc::clone(&self.by_anchor[anchor as usize]),
                None => self.with_own_values(span, thread, around),
            };
            // An activity that merely began during a step is none of that step's work.
            let step = ownership.step.filter(|_| ownership.is_tied || span.kind != Kind::Activity);
            let answer =
                self.answer(&filled(&values, step.map_or(&self.none, |step| &self.by_anchor[step.anchor as usize])));
            nesting.enter(span, values);
            answer
        }
    }

    /// Gives each anchor the values that it and the spans around it have, and numbers the groups.
    fn read_own_values(&mut self, survey: &Survey<'a>) -> Result<(), SelectionError> {
        let (mut is_seen, mut has_units) = (vec![false; self.keys.len()], false);
        for thread in survey.threads.iter().filter(|thread| !thread.holds_vitals()) {
            let (mut anchor_of, mut nesting) = (survey.anchors.finder(thread), Nesting::<Values<'a>>::new());
            thread.walk(|span| {
                let anchor = anchor_of(span);
                let around =
                    nesting.parent_of(span).filter(|_| anchor.is_none_or(|anchor| !survey.anchors[anchor].is_stolen));
                let values = self.with_own_values(span, thread, around.map_or(&self.none, |values| values));
                is_seen.iter_mut().zip(&*values).for_each(|(is_seen, value)| *is_seen |= value.is_some());
                has_units |= self.units(&values).is_some();
                if let Some(name) = self.group_value(&values).filter(|name| !self.groups.contains_key(name))
                    && self.group_names.len() <= MAX_GROUPS
                {
                    self.group_names.push(name.clone());
                    self.groups.insert(name, 0);
                }
                self.by_anchor.extend(anchor.map(|_| Arc::clone(&values)));
                nesting.enter(span, values);
            });
        }
        if let Some((&key, _)) = self.keys.iter().zip(is_seen).find(|&(_, is_seen)| !is_seen) {
            return Err(SelectionError::NoSuchArgument { key: key.into(), examples: first_keys(survey) });
        }
        if let Some(key) = self.question.per.clone().filter(|_| !has_units) {
            return Err(SelectionError::NotAnAmount(key));
        }
        if let Some(key) = self.question.group_by.clone().filter(|_| self.group_names.len() > MAX_GROUPS) {
            return Err(SelectionError::TooManyGroups(key));
        }
        let number = |name: &str| name.parse().unwrap_or(f64::INFINITY);
        self.group_names.sort_by(|a, b| number(a).total_cmp(&number(b)).then(a.cmp(b)));
        self.groups = self.group_names.iter().cloned().zip(1..).collect();
        Ok(())
    }

    fn hand_values_on(&mut self, survey: &Survey<'a>) {
        let sources = survey.sources();
        for index in survey.anchors.by_start() {
            let values_of = |anchor: u32| &self.by_anchor[anchor as usize];
            let agreed = |key: usize| {
                let mut values = sources.of(index).filter_map(|source| values_of(source)[key].as_ref());
                values.next().filter(|(first, _)| values.all(|(other, _)| other == first)).cloned()
            };
            let (anchor, led) = (&survey.anchors[index], (0..self.keys.len()).map(agreed).collect());
            // Every poll repeats its lifetime's fields, and an amount must count once.
            let values =
                if anchor.role == Role::Poll { filled(&led, values_of(index)) } else { filled(values_of(index), &led) };
            self.by_anchor[index as usize] = filled(&values, anchor.parent().map_or(&self.none, values_of));
        }
    }

    fn with_own_values(&self, span: &Span<'a>, thread: &Thread<'_>, around: &Values<'a>) -> Values<'a> {
        let (mut values, source) = (Arc::clone(around), (thread.index as u64) << 32 | u64::from(span.index));
        for (key, value) in
            span.event.shared_arguments().chain(span.event.arguments()).filter(|_| span.kind != Kind::Sample)
        {
            for (index, _) in self.keys.iter().enumerate().filter(|&(_, &wanted)| wanted == key) {
                Arc::make_mut(&mut values)[index] = Some((value.clone(), source));
            }
        }
        values
    }

    fn answer(&self, values: &Values<'a>) -> Answer {
        let mut conditions = self.question.conditions.iter().zip(&**values);
        Answer {
            is_matched: conditions
                .all(|(condition, value)| value.as_ref().is_some_and(|(value, _)| condition.is_met_by(value))),
            group: self.group_value(values).and_then(|name| self.groups.get(&name).copied()).unwrap_or(0),
            units: self.units(values),
        }
    }

    fn group_value(&self, values: &Values<'a>) -> Option<Cow<'a, str>> {
        self.question.group_by.as_ref()?;
        value_as_text(values[self.question.conditions.len()].clone()?.0)
    }

    fn units(&self, values: &Values<'a>) -> Option<Units> {
        let (value, source) = self.question.per.as_ref().and(values.last()?.as_ref())?;
        amount_of(value)
            .filter(|amount| amount.is_finite() && *amount > 0.0)
            .map(|amount| Units { amount, source: *source })
    }
}

/// `values`, with those that it lacks taken from `fallback`.
fn filled<'a>(values: &Values<'a>, fallback: &Values<'a>) -> Values<'a> {
    let pairs = || values.iter().zip(&**fallback);
    if pairs().all(|(own, other)| own.is_some() || other.is_none()) {
        return Arc::clone(values);
    }
    pairs().map(|(own, other)| own.as_ref().or(other.as_ref()).cloned()).collect()
}

fn first_keys(survey: &Survey<'_>) -> Vec<String> {
    let mut keys = Vec::<String>::new();
    for thread in &survey.threads {
        thread.walk(|span| {
            for (key, _) in program_arguments(&span.event).filter(|_| span.kind != Kind::Sample) {
                if keys.len() < MAX_EXAMPLES && keys.iter().all(|known| known != key) {
                    keys.push(key.into());
                }
            }
        });
    }
    keys
}
