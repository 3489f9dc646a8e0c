//! What the trials of one change came to.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

/// The operation with the extra work, after the spans around it.
const PLANTED: [&str; 4] = ["embed", "layer", "feed-forward", "gelu"];

#[derive(Default)]
pub struct Score {
    trials: u32,
    failed: u32,
    /// Those that failed the gate with the planted row first.
    found: u32,
    /// Those in which a row that had not changed failed the gate, and those in which one was called slower.
    blamed: u32,
    called_slower: u32,
    /// Sums over the trials.
    planted_percent: f64,
    runs_a_side: u64,
    time: Duration,
}

impl Score {
    pub const TITLES: [&str; 8] = [
        "trials",
        "failed the gate",
        "found",
        "an unchanged row failed it",
        "an unchanged row was called slower",
        "gelu's mean change",
        "runs a side",
        "seconds",
    ];

    pub fn add(&mut self, diff: &Value, is_planted: bool, has_failed: bool, time: Duration) -> Result<()> {
        let [rows, regressions] = ["rows", "regressions"].map(|key| diff[key].as_array().context(key));
        let (rows, regressions) = (rows?, regressions?);
        let is_gelu = |row: &Value| row["path"] == Value::from(PLANTED.as_slice());
        let has_changed =
            |row: &Value| is_planted && (1..=PLANTED.len()).any(|depth| row["path"] == Value::from(&PLANTED[..depth]));
        let gelu = rows.iter().find(|row| is_gelu(row)).context("no row is gelu's")?;
        self.trials += 1;
        self.failed += u32::from(has_failed);
        self.found += u32::from(is_planted && has_failed && is_gelu(&rows[0]) && is_gelu(&regressions[0]));
        self.blamed += u32::from(!regressions.iter().all(has_changed));
        self.called_slower += u32::from(rows.iter().any(|row| row["verdict"] == "slower" && !has_changed(row)));
        self.planted_percent +=
            gelu[gelu["measure"].as_str().context("measure")?]["percent"].as_f64().context("percent")?;
        self.runs_a_side += diff["base_runs"].as_u64().context("base_runs")?;
        self.time += time;
        Ok(())
    }

    pub fn cells(&self) -> Vec<String> {
        let counts = [self.trials, self.failed, self.found, self.blamed, self.called_slower];
        let [percent, runs, seconds] = [self.planted_percent, self.runs_a_side as f64, self.time.as_secs_f64()]
            .map(|sum| sum / f64::from(self.trials));
        let means = [format!("{percent:+.1}%"), format!("{runs:.0}"), format!("{seconds:.1}")];
        counts.map(|count| count.to_string()).into_iter().chain(means).collect()
    }
}
