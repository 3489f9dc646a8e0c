//! How far a ratio of times can be trusted.
//!
//! Each run, or each pair of runs, gives one figure, since the calls within a run share its luck. Noise scales with the
//! figure, so the t-tests are on logarithms.
//!
//! A sample may leave out its extremes, which on a shared machine are mostly another program's doing. What is left
//! looks steadier than it is, so the error then comes from the winsorized variance, as in Yuen's test.

use distrs::StudentsT;

/// The chance that an ordinary interval, which is about one row alone, misses the truth.
const ORDINARY_RISK: f64 = 0.05;

/// Logarithms, summed up.
pub(crate) struct Sample {
    /// How many are kept.
    count: f64,
    mean: f64,
    /// The square of the mean's standard error. `None` for a sample of one.
    squared_error: Option<f64>,
}

/// The logarithm of a ratio, and how far from it the truth may be.
#[derive(Clone, Copy)]
pub(crate) struct Shift {
    pub(crate) log: f64,
    pub(crate) margin: Option<f64>,
    /// The narrower margin of an ordinary 95% interval.
    pub(crate) ordinary_margin: Option<f64>,
}

impl Shift {
    /// Takes the square of the standard error, with its degrees of freedom.
    fn new(log: f64, error: Option<(f64, f64)>, risk: f64) -> Self {
        let [margin, ordinary_margin] = [risk, ORDINARY_RISK]
            .map(|risk| error.map(|(square, freedom)| square.sqrt() * StudentsT::ppf(1.0 - risk / 2.0, freedom)));
        Self { log, margin, ordinary_margin }
    }
}

impl Sample {
    /// Leaves out so many of the least and of the greatest. `None` if that leaves nothing.
    pub(crate) fn new(mut logs: Vec<f64>, [least, greatest]: [usize; 2]) -> Option<Self> {
        logs.sort_unstable_by(f64::total_cmp);
        let kept = logs.get(least..logs.len().checked_sub(greatest)?)?;
        let (first, last, count) = (*kept.first()?, *kept.last()?, kept.len() as f64);
        // From the first, so that equal figures have exactly that mean and no variance.
        let mean_of = |logs: &[f64]| first + logs.iter().map(|log| log - first).sum::<f64>() / logs.len() as f64;
        let winsorized: Vec<_> = logs.iter().map(|log| log.clamp(first, last)).collect();
        let centre = mean_of(&winsorized);
        let squares: f64 = winsorized.iter().map(|log| (log - centre).powi(2)).sum();
        Some(Self { count, mean: mean_of(kept), squared_error: (count > 1.0).then(|| squares / count / (count - 1.0)) })
    }

    /// The time that the mean stands for, if these are the `ln_1p` of picoseconds.
    pub(crate) fn picos(&self) -> u64 {
        self.mean.exp_m1().round() as u64
    }

    /// For the logarithms of ratios. The margin misses the truth with chance `risk`.
    pub(crate) fn as_shift(&self, risk: f64) -> Shift {
        Shift::new(self.mean, self.squared_error.map(|square| (square, self.count - 1.0)), risk)
    }

    /// For two independent samples.
    pub(crate) fn shift_from(&self, base: &Self, risk: f64) -> Shift {
        Shift::new(self.mean - base.mean, self.error_and_freedom(base), risk)
    }

    fn error_and_freedom(&self, other: &Self) -> Option<(f64, f64)> {
        // A single run is taken to be as noisy as one of the other side's.
        let own = self.squared_error.or(other.squared_error.map(|square| square * other.count))?;
        let theirs = other.squared_error.or(self.squared_error.map(|square| square * self.count))?;
        // Student's test holds for equal numbers of runs whatever their spreads. Otherwise it takes Welch's.
        let freedom = if self.count == other.count || self.count.min(other.count) == 1.0 || own + theirs == 0.0 {
            self.count + other.count - 2.0
        } else {
            (own + theirs).powi(2) / (own.powi(2) / (self.count - 1.0) + theirs.powi(2) / (other.count - 1.0))
        };
        Some((own + theirs, freedom.max(1.0)))
    }
}
