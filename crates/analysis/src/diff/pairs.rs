//! The pairs of runs that `tracewright compare` has made so far.

use tracewright_xplane::Space;

use super::change::LUCK_OF_A_BUILD_PERCENT;
use super::gate::Gate;
use super::{Diff, RISK, paired};
use crate::summary::SummaryOptions;
use crate::{RunSummary, SelectionError, Summary};

/// Fewer pairs say too little about the luck of a process.
const FIRST_LOOK: usize = 5;
/// Each look is another chance to be fooled, so an answer that ends the comparison early must hold at a lower risk.
const RISK_OF_A_LOOK: f64 = RISK / 10.0;

/// Runs that took turns, step by step.
#[derive(Debug)]
pub struct Pairs {
    options: SummaryOptions,
    base: Vec<RunSummary>,
    new: Vec<RunSummary>,
    next_look: usize,
}

/// One run of a pair, summed up.
#[derive(Debug)]
pub struct PairedRun(Summary);

impl PairedRun {
    /// How many steps it has, selected or not.
    pub fn steps(&self) -> usize {
        self.0.workload.steps
    }
}

impl Pairs {
    /// None yet. The options select their rows.
    pub fn new(options: SummaryOptions) -> Self {
        let options = SummaryOptions { keeps_each_step: true, ..options };
        Self { options, base: Vec::new(), new: Vec::new(), next_look: FIRST_LOOK }
    }

    /// Sums up one run.
    ///
    /// # Errors
    ///
    /// If it has no steps, or the options select nothing.
    pub fn read(&self, space: &Space) -> Result<PairedRun, SelectionError> {
        let run = PairedRun(Summary::with_options(space, &self.options)?);
        if run.steps() > 0 { Ok(run) } else { Err(SelectionError::NoSteps) }
    }

    /// Takes the base's run and the new one.
    pub fn add(&mut self, [PairedRun(base), PairedRun(new)]: [PairedRun; 2]) {
        self.base.push(base.into());
        self.new.push(new.into());
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.base.len()
    }

    /// Whether more pairs are unlikely to change the gate's answer. It looks only each time that they have grown by a
    /// fifth, which keeps the looks few and their cost in proportion.
    pub fn settle(&mut self, gate: &Gate) -> bool {
        let is_due = self.count() >= self.next_look;
        if is_due {
            self.next_look = self.count() + self.count().div_ceil(5);
        }
        is_due && gate.is_settled(&Diff::by_test(paired::changes, [&self.base, &self.new], RISK_OF_A_LOOK))
    }

    /// The comparison of all of them, with a warning if the gate asks for more than it can give.
    pub fn diff(&self, gate: &Gate) -> Diff {
        let mut diff = Diff::by_test(paired::changes, [&self.base, &self.new], RISK);
        if self.count() < FIRST_LOOK {
            diff.warnings.push("With so few pairs of runs, the noise is not known well enough. Raise --time.".into());
        }
        if gate.fail_above.is_some_and(|percent| percent < LUCK_OF_A_BUILD_PERCENT) {
            diff.warnings.push(format!(
                "A change of up to {LUCK_OF_A_BUILD_PERCENT}% does not fail the gate, since two builds of the same \
                 source can differ by that much."
            ));
        }
        diff
    }
}
