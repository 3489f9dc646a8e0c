//! How far the ratio of two sets of runs can be trusted.
//!
//! Each run gives one figure, since calls within a run share its luck. Noise
//! scales with the figure, so the t-test is on logarithms.

use distrs::StudentsT;

/// The figures of one side's runs.
pub(super) struct Sample {
    runs: f64,
    mean_log: f64,
    /// `None` for one run.
    variance: Option<f64>,
}

impl Sample {
    pub(super) fn new(picos: impl Iterator<Item = f64>) -> Option<Self> {
        let logs: Vec<_> = picos.map(f64::ln_1p).collect();
        let (first, runs) = (*logs.first()?, logs.len() as f64);
        // From the first, so that equal figures have exactly that mean and no variance.
        let mean_log = first + logs.iter().map(|log| log - first).sum::<f64>() / runs;
        let squares: f64 = logs.iter().map(|log| (log - mean_log).powi(2)).sum();
        Some(Self { runs, mean_log, variance: (logs.len() > 1).then(|| squares / (runs - 1.0)) })
    }

    /// The geometric mean.
    pub(super) fn picos(&self) -> u64 {
        self.mean_log.exp_m1().round() as u64
    }

    /// The change from `base` in percent, and an interval that misses the truth with chance `risk`.
    pub(super) fn change_from(&self, base: &Self, risk: f64) -> (f64, Option<(f64, f64)>) {
        let (percent, shift) = (|log: f64| 100.0 * log.exp_m1(), self.mean_log - base.mean_log);
        let margin =
            self.error_and_freedom(base).map(|(error, freedom)| error * StudentsT::ppf(1.0 - risk / 2.0, freedom));
        (percent(shift), margin.map(|margin| (percent(shift - margin), percent(shift + margin).min(f64::MAX))))
    }

    fn error_and_freedom(&self, other: &Self) -> Option<(f64, f64)> {
        // A single run is taken to be as noisy as the other side's.
        let own = self.variance.or(other.variance)? / self.runs;
        let theirs = other.variance.or(self.variance)? / other.runs;
        // Student's test holds for equal numbers of runs whatever their spreads. Otherwise it takes Welch's.
        let freedom = if self.runs == other.runs || self.runs.min(other.runs) == 1.0 || own + theirs == 0.0 {
            self.runs + other.runs - 2.0
        } else {
            (own + theirs).powi(2) / (own.powi(2) / (self.runs - 1.0) + theirs.powi(2) / (other.runs - 1.0))
        };
        Some(((own + theirs).sqrt(), freedom.max(1.0)))
    }
}
