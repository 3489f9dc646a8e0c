//! Splits the steps of one name into kinds, where one argument such as the route makes them unlike.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use foldhash::HashMap;
use tracewright_model::internal::{Model, Role, Step, StepId, StepKind};
use tracewright_process::internal::KeyList;
use tracewright_record::internal::keys::LOG_TARGET;
use tracewright_record::internal::value_as_text;
use tracewright_xplane::Value;

use super::typical::{self, Contrast};
use crate::arguments::program_arguments;
use crate::hint::Hint;

/// These say how a request went. Setting the failures against each other would hide them.
static OUTCOMES: LazyLock<KeyList> = LazyLock::new(|| {
    KeyList::of(
        "status code error err outcome result ok success failed timeout retry retries attempt attempts slow fault"
            .split(' '),
    )
});

const STEPS_ASKED_FOR_TARGET: usize = 200;

type KeyAndValue<'k> = (&'k str, &'k str);

/// The steps that each step is set against.
pub(super) struct Likeness<'m> {
    kinds: BTreeMap<StepKind, Kinds<'m>>,
}

/// The steps of one name, and of one group if a grouping was asked for.
struct Kinds<'m> {
    all: Peers<'m>,
    /// The argument that splits them, with the peers for each of its values, and each step's place among those.
    key: String,
    by_value: Vec<(String, Peers<'m>)>,
    places: HashMap<StepId, usize>,
}

struct Peers<'m> {
    steps: Vec<&'m Step>,
    device_cost: u64,
}

impl<'m> Peers<'m> {
    fn among(sorted: &[&'m Step], model: &Model<'_>) -> Self {
        let steps = typical::peers(sorted, model);
        Self { device_cost: typical::device_cost(&steps, model), steps }
    }
}

impl<'m> Likeness<'m> {
    /// Each kind's steps are in order of cost. They are split further only if `may_split`.
    pub(super) fn of(kinds: &BTreeMap<StepKind, Vec<&'m Step>>, may_split: bool, model: &Model<'_>) -> Self {
        let split = |steps: &Vec<&'m Step>| {
            let mut kinds = Kinds {
                all: Peers::among(steps, model),
                key: String::new(),
                by_value: Vec::new(),
                places: HashMap::default(),
            };
            if may_split && let Some(key) = splitting_key(steps, model) {
                let mut by_value = BTreeMap::<String, Vec<&Step>>::new();
                for &step in steps {
                    value_of(step, &key, model)
                        .into_iter()
                        .for_each(|value| by_value.entry(value).or_default().push(step));
                }
                // A step that is the only one of its kind is set against all.
                for (value, steps) in by_value.into_iter().filter(|(_, steps)| steps.len() > 1) {
                    kinds.places.extend(steps.iter().map(|step| (step.id, kinds.by_value.len())));
                    kinds.by_value.push((value, Peers::among(&steps, model)));
                }
                kinds.key = key;
            }
            kinds
        };
        Self { kinds: kinds.iter().map(|(&kind, steps)| (kind, split(steps))).collect() }
    }

    /// A step against its peers, with their device time for each unit.
    pub(super) fn contrast(&'m self, step: &'m Step) -> (Contrast<'m>, u64) {
        let Some(kinds) = self.kinds.get(&step.kind()) else { return (Contrast::new(step, &[]), 0) };
        let own = kinds.places.get(&step.id).map(|&place| &kinds.by_value[place]);
        let peers = own.map_or(&kinds.all, |(_, peers)| peers);
        (
            Contrast { likeness: own.map(|(value, _)| (&*kinds.key, &**value)), ..Contrast::new(step, &peers.steps) },
            peers.device_cost,
        )
    }

    /// For a step of another profile of the same run: the key and the value of its kind if it has one, and its peers here.
    pub(super) fn peers_for(
        &self,
        step: &Step,
        its_model: &Model<'_>,
        model: &Model<'_>,
    ) -> Option<(Option<KeyAndValue<'_>>, &[&'m Step])> {
        let labels = |kind: StepKind, model: &Model<'_>| {
            (model.steps.name(kind.series).to_owned(), model.group_name(kind.group))
        };
        let (_, kinds) = self.kinds.iter().find(|&(&kind, _)| labels(kind, model) == labels(step.kind(), its_model))?;
        let value = value_of(step, &kinds.key, its_model);
        Some(match kinds.by_value.iter().find(|(known, _)| Some(known) == value.as_ref()) {
            Some((value, peers)) => (Some((&kinds.key, value)), &peers.steps),
            None => (None, &kinds.all.steps),
        })
    }
}

/// Async spans of two `tracing` targets are different code, however alike their times are.
fn splitting_key(steps: &[&Step], model: &Model<'_>) -> Option<String> {
    let sample = steps.iter().step_by(steps.len().div_ceil(STEPS_ASKED_FOR_TARGET).max(1));
    let lifetimes = sample.filter(|step| model.span_of(step).role() == Role::Lifetime);
    if BTreeSet::from_iter(lifetimes.filter_map(|step| value_of(step, LOG_TARGET, model))).len() > 1 {
        return Some(LOG_TARGET.into());
    }
    let Hint::GroupBy(key) = Hint::with_labels(steps, kind_of, model)? else { return None };
    (!OUTCOMES.matches(&key)).then_some(key)
}

pub(super) fn value_of(step: &Step, key: &str, model: &Model<'_>) -> Option<String> {
    let (_, value) = program_arguments(model.span_of(step)).filter(|&(own, _)| own == key).last()?;
    Some(kind_of(value)?.into())
}

/// A value as text. A URI stands for its route, so it loses its query and its ids: `/items/7?full` is `/items/{id}`.
fn kind_of(value: Value<'_>) -> Option<Cow<'_, str>> {
    let text = value_as_text(value)?;
    if !text.starts_with('/') && !text.contains("://") {
        return Some(text);
    }
    let is_id = |part: &str| {
        part.contains(|c: char| c.is_ascii_digit()) && part.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
    };
    let parts = text.split('?').next()?.split('/').map(|part| if is_id(part) { "{id}" } else { part });
    Some(parts.collect::<Vec<_>>().join("/").into())
}
