//! What the environment asks for.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use tracewright_session::internal::{
    JOB, LABELS, RANK, RECORD_COMMAND_LINE, SAMPLE_HZ, local_path, lockstep, sample_hz_of_environment, switch, tell,
    wrong_description,
};

use crate::InitError;

pub(crate) const DIR: &str = "TRACEWRIGHT_DIR";
pub(crate) const RING: &str = "TRACEWRIGHT_RING";
const LISTEN: &str = "TRACEWRIGHT_LISTEN";
pub(crate) const METRICS: &str = "TRACEWRIGHT_METRICS";
pub(crate) const METRICS_SPANS: &str = "TRACEWRIGHT_METRICS_SPANS";
const SKIP_STEPS: &str = "TRACEWRIGHT_SKIP_STEPS";
const STEPS: &str = "TRACEWRIGHT_STEPS";
const SLOW: &str = "TRACEWRIGHT_SLOW";
const LEVEL: &str = "TRACEWRIGHT_LEVEL";
const MEMORY_BUDGET: &str = "TRACEWRIGHT_MEMORY_BUDGET_MIB";
const SIGNALS: &str = "TRACEWRIGHT_SIGNALS";
/// The controller reads it.
const DISABLE: &str = "TRACEWRIGHT_DISABLE";
const ALL: [&str; 17] = [
    DIR,
    RING,
    LISTEN,
    METRICS,
    METRICS_SPANS,
    SKIP_STEPS,
    STEPS,
    SLOW,
    LEVEL,
    MEMORY_BUDGET,
    SAMPLE_HZ,
    LABELS,
    JOB,
    RANK,
    RECORD_COMMAND_LINE,
    SIGNALS,
    DISABLE,
];

#[derive(Default)]
pub(crate) struct Asked {
    /// The folder of the `tracewright compare` that runs this program.
    pub(crate) comparison: Option<PathBuf>,
    pub(crate) log_dir: Option<PathBuf>,
    pub(crate) ring_folder: Option<PathBuf>,
    /// As `host:port`.
    pub(crate) address: Option<String>,
    /// Where to serve the scrape page, in the same form, and the spans that it has histograms of.
    pub(crate) metrics_address: Option<String>,
    pub(crate) timed_spans: Vec<String>,
    /// How many to skip, and how many to capture.
    pub(crate) steps: Option<(u64, u64)>,
    pub(crate) slow_spans: Vec<(String, Duration)>,
    pub(crate) level: Option<u8>,
    /// In bytes.
    pub(crate) memory_budget: Option<usize>,
    pub(crate) saves_on_signals: bool,
}

impl Asked {
    pub(crate) fn read() -> Result<Self, InitError> {
        // Each recording reads these for itself, and can only warn.
        sample_hz_of_environment().map_err(|remedy| refusal(SAMPLE_HZ, remedy))?;
        wrong_description().map_or(Ok(()), |(name, remedy)| Err(refusal(name, remedy)))?;
        let tuning = Self {
            comparison: env::var_os(lockstep::FOLDER).filter(|folder| cfg!(unix) && !folder.is_empty()).map(Into::into),
            level: parsed(LEVEL, "give a level from 0 to 255, such as 3", |text| text.parse().ok())?,
            memory_budget: parsed(MEMORY_BUDGET, "give a number of MiB, from 1", mebibytes)?,
            ..Self::default()
        };
        // A comparison decides for itself what is captured, and where that goes.
        if tuning.comparison.is_some() {
            return Ok(tuning);
        }
        let skip = parsed(SKIP_STEPS, "give a number of steps", |text| text.parse().ok())?;
        let count =
            parsed(STEPS, "give a number of steps, from 1", |text| text.parse().ok().filter(|&count| count > 0))?;
        let slow_spans =
            parsed(SLOW, "give names and durations with their units, such as request=250ms,batch=1s", limits)?
                .unwrap_or_default();
        let timed_spans = parsed(METRICS_SPANS, "give spans' names, such as request,decode", names)?;
        let asked = Self {
            log_dir: folder(
                DIR,
                "profiles cannot be saved at a URL; name a local or mounted folder, and copy them from there",
            )?,
            ring_folder: folder(RING, "a ring cannot be kept at a URL; name a local folder, such as /dev/shm/myapp")?,
            address: parsed(LISTEN, "give a port, or an address such as 127.0.0.1:9012", address)?,
            metrics_address: parsed(METRICS, "give a port, or an address such as 127.0.0.1:9464", address)?,
            timed_spans: timed_spans.unwrap_or_else(|| slow_spans.iter().map(|(name, _)| name.clone()).collect()),
            steps: skip.or(count).map(|_| (skip.unwrap_or(0), count.unwrap_or(u64::MAX))),
            slow_spans,
            saves_on_signals: parsed(SIGNALS, "give 1 or 0", switch)? == Some(true),
            ..tuning
        };
        if asked.log_dir.is_none() && (asked.steps.is_some() || !asked.slow_spans.is_empty()) {
            let name = [SLOW, STEPS, SKIP_STEPS].into_iter().find(|name| text(name).is_some()).unwrap_or(SLOW);
            return Err(refusal(name, "also set TRACEWRIGHT_DIR to the folder to save in"));
        }
        if asked.address.is_some() && asked.is_whole_run() {
            return Err(refusal(
                LISTEN,
                "TRACEWRIGHT_DIR alone captures the whole run, and a process runs one session at a time; \
                 unset one of them, or add TRACEWRIGHT_RING, TRACEWRIGHT_SLOW or TRACEWRIGHT_STEPS",
            ));
        }
        if asked.address.is_some() && skip.is_some() && count.is_none() {
            return Err(refusal(
                LISTEN,
                "TRACEWRIGHT_SKIP_STEPS alone captures until the end, and a process runs one session at a time; \
                 unset one of them, or add TRACEWRIGHT_STEPS",
            ));
        }
        Ok(asked)
    }

    pub(crate) fn is_anything(&self) -> bool {
        self.variable_that_records().is_some() || self.metrics_address.is_some()
    }

    /// The variable that asks for spans to be recorded, if any does.
    pub(crate) fn variable_that_records(&self) -> Option<&'static str> {
        let asking = [
            (lockstep::FOLDER, self.comparison.is_some()),
            (DIR, self.log_dir.is_some()),
            (RING, self.ring_folder.is_some()),
            (LISTEN, self.address.is_some()),
            (METRICS_SPANS, self.metrics_address.is_some() && !self.timed_spans.is_empty()),
        ];
        asking.into_iter().find(|&(_, is_set)| is_set).map(|(name, _)| name)
    }

    pub(crate) fn is_whole_run(&self) -> bool {
        self.log_dir.is_some() && self.steps.is_none() && self.slow_spans.is_empty() && self.ring_folder.is_none()
    }
}

/// Says which variables do nothing: those that are misspelt, and those that only tune a capture when there is none.
pub(crate) fn report_ineffective() {
    let is_capturing = text(DIR).or(text(RING)).or(text(LISTEN)).or(text(lockstep::FOLDER)).is_some();
    let is_timing = text(METRICS).and(text(METRICS_SPANS)).is_some();
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    for name in names.filter(|name| name.starts_with("TRACEWRIGHT_") && text(name).is_some()) {
        if !ALL.contains(&name.as_str()) && ![lockstep::FOLDER, lockstep::ROOT].contains(&name.as_str()) {
            tell(format_args!("{name} is unknown, and is ignored; the variables are {}", ALL.join(", ")));
        } else if name == METRICS_SPANS && text(METRICS).is_none() {
            tell(format_args!("{name} has no effect without {METRICS}"));
        } else if !is_capturing && ([MEMORY_BUDGET, SIGNALS].contains(&name.as_str()) || name == LEVEL && !is_timing) {
            tell(format_args!("{name} has no effect without {DIR}, {RING} or {LISTEN}"));
        } else if !is_capturing && name == SAMPLE_HZ {
            tell(format_args!(
                "without {DIR}, {RING} or {LISTEN}, {name} applies only to what the program records itself"
            ));
        }
    }
}

fn folder(name: &'static str, remedy_for_url: &'static str) -> Result<Option<PathBuf>, InitError> {
    let Some(value) = env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from) else { return Ok(None) };
    let remedy = if value.starts_with("~") {
        "there is no home folder for ~ to stand for; set HOME or give the full path"
    } else {
        remedy_for_url
    };
    local_path(&value).map(Some).map_err(|_| refusal(name, remedy))
}

fn text(name: &str) -> Option<String> {
    env::var_os(name).map(|value| value.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

fn parsed<T>(name: &'static str, remedy: &'static str, parse: fn(&str) -> Option<T>) -> Result<Option<T>, InitError> {
    text(name).map(|value| parse(&value).ok_or_else(|| refusal(name, remedy))).transpose()
}

pub(crate) fn refusal(name: &'static str, remedy: &'static str) -> InitError {
    InitError::Variable { name, value: text(name).unwrap_or_default(), remedy }
}

/// Loopback, unless a host is given.
fn address(text: &str) -> Option<String> {
    let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
    Some(format!("{}:{}", if host.is_empty() { "127.0.0.1" } else { host }, port.parse::<u16>().ok()?))
}

fn names(text: &str) -> Option<Vec<String>> {
    let names: Vec<_> = text.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect();
    (!names.is_empty()).then_some(names)
}

fn limits(text: &str) -> Option<Vec<(String, Duration)>> {
    let limit = |entry: &str| {
        let (name, duration) = entry.rsplit_once('=').filter(|(name, _)| !name.trim().is_empty())?;
        Some((name.trim().into(), humantime::parse_duration(duration.trim()).ok()?))
    };
    text.split(',').map(limit).collect()
}

fn mebibytes(text: &str) -> Option<usize> {
    text.parse::<usize>().ok().filter(|&count| count > 0)?.checked_mul(1 << 20)
}
