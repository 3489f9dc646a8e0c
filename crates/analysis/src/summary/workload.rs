//! What work a run was given, in enough detail to notice that two runs were given different work.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::fast::FixedState;
use tracewright_model::internal::stretch::{Coverage, picos};
use tracewright_model::internal::{Kind, Model, Phase, Span, Step, StepKind, Thread, number};
use tracewright_record::internal::keys::REQUEST_IDS;
use tracewright_record::internal::value_as_text;
use tracewright_xplane::Value;

use super::by_step::{StepKey, StepKeys, StepSums};
use super::{StepSummary, SummaryOptions};
use crate::arguments::program_arguments;
use crate::names::{is_profilers_own, is_wait};
use crate::percentile::rank;
use crate::text::{MAX_ARGUMENT_CHARS, shortened};

const MAX_ARGUMENTS: usize = 64;
const MAX_VALUES: usize = 64;

#[derive(Clone, Debug, Default)]
pub(crate) struct Workload {
    /// All the steps, whether they are selected or not.
    pub(crate) steps: usize,
    pub(crate) threads_with_spans: usize,
    /// The selected steps' arguments, by the step's name and the key.
    pub(crate) arguments: BTreeMap<(String, String), ValuesSeen>,
    /// The selected steps of each name and group, without those that are inside steps which repeat.
    pub(crate) step_calls: Vec<StepCalls>,
    /// In a profile without steps: the time in which any selected span was open.
    pub(crate) covered_ps: Option<u128>,
}

/// The steps of one name and group, as a comparison takes the calls of a row.
#[derive(Clone, Debug, Default)]
pub(crate) struct StepCalls {
    pub(crate) name: String,
    pub(crate) group: Option<String>,
    pub(crate) count: u64,
    pub(crate) total_ps: u128,
    pub(crate) p50_ps: u64,
    pub(crate) p1_ps: Option<u64>,
    /// The time for each unit of the argument that time is divided by, and the sum of those units.
    pub(crate) measured: Option<(f64, f64)>,
    pub(crate) device_ps: Option<u128>,
    pub(crate) by_step: Vec<(StepKey, f32)>,
}

/// The values that one argument has in the steps of one name.
#[derive(Clone, Debug, Default)]
pub(crate) struct ValuesSeen {
    /// By hash. Only those with the least hashes are kept, so the order of the steps does not decide which.
    pub(crate) examples: BTreeMap<u64, String>,
    sum: f64,
    numbers: u64,
}

impl Workload {
    /// `of_totals` are the steps of the whole run, if the summary is of that and not of the events.
    pub(super) fn of(
        model: &Model<'_>,
        selected: &[&Thread<'_>],
        options: &SummaryOptions,
        of_totals: Option<&[StepSummary]>,
    ) -> Self {
        let mut arguments = BTreeMap::<_, ValuesSeen>::new();
        for step in model.steps.all.iter().filter(|step| step.counts()) {
            let name = model.steps.name(step.series);
            // An id tells requests apart, and says nothing of their work.
            for (key, value) in program_arguments(model.span_of(step)).filter(|(key, _)| !REQUEST_IDS.contains(key)) {
                if arguments.len() < MAX_ARGUMENTS || arguments.contains_key(&(name, key)) {
                    arguments.entry((name, key)).or_default().add(value);
                }
            }
        }
        let threads = model.table.threads.iter().filter(|thread| thread.is_host() && thread.holds_spans());
        Self {
            step_calls: match of_totals {
                Some(steps) => steps.iter().map(StepCalls::of_totals).collect(),
                None => StepCalls::all(model, options),
            },
            // A summary that lacks rows is not for comparing.
            covered_ps: (model.steps.all.is_empty() && of_totals.is_none() && options.top.is_none())
                .then(|| covered_ps(model, selected)),
            steps: model.steps.all.len(),
            threads_with_spans: threads.count(),
            arguments: arguments.into_iter().map(|((name, key), values)| ((name.into(), key.into()), values)).collect(),
        }
    }
}

impl StepCalls {
    fn of_totals(steps: &StepSummary) -> Self {
        let StepSummary { count, total_ps, p50_ps, .. } = *steps;
        Self { name: steps.name.clone(), count, total_ps, p50_ps, ..Self::default() }
    }

    fn all(model: &Model<'_>, options: &SummaryOptions) -> Vec<Self> {
        let (kinds, keys) =
            (model.steps.by_kind(&[Phase::Steady]), options.keeps_each_step.then(|| StepKeys::of(&model.steps)));
        let repeats = |step: &Step| kinds.get(&step.kind()).is_some_and(|alike| alike.len() > 1);
        let is_inner = |step: &&Step| step.outer.is_some_and(|outer| repeats(&model.steps[outer]));
        let describe = |(kind, steps): (&StepKind, &Vec<&Step>)| {
            let measured = steps.iter().filter_map(|step| Some((step.duration_ps as f64, step.answer.units?.amount)));
            let mut by_step = StepSums::default();
            for step in steps.iter().filter(|_| keys.is_some()) {
                by_step.add(step.duration_ps, step, &step.answer, options.question.per.is_some());
            }
            Self {
                name: model.steps.name(kind.series).into(),
                group: model.group_name(kind.group),
                count: steps.len() as u64,
                total_ps: steps.iter().map(|step| u128::from(step.duration_ps)).sum(),
                p50_ps: steps[rank(steps.len(), 50)].duration_ps,
                p1_ps: Some(steps[rank(steps.len(), 1)].duration_ps),
                measured: measured.reduce(|a, b| (a.0 + b.0, a.1 + b.1)).map(|(picos, units)| (picos / units, units)),
                device_ps: steps.iter().map(|step| model.device_ps(step)).sum(),
                by_step: keys.as_ref().map(|keys| by_step.finish(keys)).unwrap_or_default(),
            }
        };
        kinds.iter().filter(|(_, steps)| !steps.iter().all(is_inner)).map(describe).collect()
    }
}

/// Time in which several threads or devices worked counts once. Outermost spans that only wait do not count.
fn covered_ps(model: &Model<'_>, selected: &[&Thread<'_>]) -> u128 {
    let selected: HashSet<_> = selected.iter().map(|thread| thread.id).collect();
    let verdicts = vec![OnceCell::new(); model.table.names.all().len()];
    let is_chosen = |span: Span<'_>| {
        let is_work = || !is_profilers_own(span.name()) && !is_wait(span.name());
        model.answer(span, &model.ownership(span.id)).is_matched
            && *verdicts[span.name_id().index()].get_or_init(is_work)
    };
    let is_outermost = |span: &Span<'_>| {
        let is_candidate = span.parent().is_none() || model.has_question() && !span.parent().is_some_and(is_chosen);
        is_candidate && span.kind() == Kind::Nested && selected.contains(&span.thread.id) && is_chosen(*span)
    };
    let mut coverage = Coverage::default();
    model.table.by_start(&is_outermost).map(|(nanos, _)| picos(&coverage.add(&nanos))).sum()
}

impl ValuesSeen {
    fn add(&mut self, value: Value<'_>) {
        if let Some(number) = number(&value).filter(|number| number.is_finite()) {
            (self.sum, self.numbers) = (self.sum + number, self.numbers + 1);
        }
        let Some(text) = value_as_text(value) else { return };
        let hash = FixedState::default().hash_one(&text);
        if self.examples.len() < MAX_VALUES || self.examples.last_key_value().is_some_and(|(&last, _)| hash < last) {
            self.examples.entry(hash).or_insert_with(|| shortened(&text, MAX_ARGUMENT_CHARS));
            if self.examples.len() > MAX_VALUES {
                self.examples.pop_last();
            }
        }
    }

    /// Whether no step had the value with this hash. Beyond the examples, that is not known.
    pub(crate) fn lacks(&self, hash: u64) -> bool {
        let is_known = self.examples.len() < MAX_VALUES || self.examples.range(hash..).next().is_some();
        is_known && !self.examples.contains_key(&hash)
    }

    /// `None` unless some of the values are numbers.
    pub(crate) fn mean(&self) -> Option<f64> {
        (self.numbers > 0).then(|| self.sum / self.numbers as f64)
    }
}
