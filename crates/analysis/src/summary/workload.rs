//! What work a run was given, in enough detail to notice that two runs were given different work.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use tracewright_model::internal::{Model, number};
use tracewright_record::internal::keys::REQUEST_IDS;
use tracewright_record::internal::value_as_text;
use tracewright_xplane::Value;

use crate::arguments::program_arguments;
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
    pub(super) fn of(model: &Model<'_>) -> Self {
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
            steps: model.steps.all.len(),
            threads_with_spans: threads.count(),
            arguments: arguments.into_iter().map(|((name, key), values)| ((name.into(), key.into()), values)).collect(),
        }
    }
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
