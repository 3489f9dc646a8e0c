//! What the environment asks for.

use std::env;
use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use tracewright_process::internal::variables::{self, Refusal, number, parsed, setting, switch};
use tracewright_process::internal::{REDACT, SHARE, tell};
use tracewright_session::internal::{
    CUDA, JOB, LABELS, RANK, RECORD_COMMAND_LINE, SAMPLE_HZ, anchored, cuda_of_environment, lockstep,
    sample_hz_of_environment, wrong_description,
};

use crate::{nvtx, values};

pub(crate) const DIR: &str = "TRACEWRIGHT_DIR";
pub(crate) const RING: &str = "TRACEWRIGHT_RING";
pub(crate) const LISTEN: &str = "TRACEWRIGHT_LISTEN";
pub(crate) const METRICS: &str = "TRACEWRIGHT_METRICS";
const METRICS_SPANS: &str = "TRACEWRIGHT_METRICS_SPANS";
const METRICS_RANGE: &str = "TRACEWRIGHT_METRICS_RANGE";
const SKIP_STEPS: &str = "TRACEWRIGHT_SKIP_STEPS";
const STEPS: &str = "TRACEWRIGHT_STEPS";
pub(crate) const SLOW: &str = "TRACEWRIGHT_SLOW";
const LEVEL: &str = "TRACEWRIGHT_LEVEL";
const MEMORY_BUDGET: &str = "TRACEWRIGHT_MEMORY_BUDGET_MIB";
const SIGNALS: &str = "TRACEWRIGHT_SIGNALS";
/// The controller reads it.
const DISABLE: &str = "TRACEWRIGHT_DISABLE";
const ALL: [&str; 21] = [
    DIR,
    RING,
    LISTEN,
    METRICS,
    METRICS_SPANS,
    METRICS_RANGE,
    SKIP_STEPS,
    STEPS,
    SLOW,
    LEVEL,
    MEMORY_BUDGET,
    SAMPLE_HZ,
    CUDA,
    LABELS,
    JOB,
    RANK,
    RECORD_COMMAND_LINE,
    REDACT,
    SHARE,
    SIGNALS,
    DISABLE,
];

#[derive(Clone, Default)]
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
    /// The durations in which those histograms have fine bounds.
    pub(crate) fine_range: Option<RangeInclusive<Duration>>,
    /// How many to skip, and how many to capture.
    pub(crate) steps: Option<(u64, u64)>,
    /// Whether `TRACEWRIGHT_SLOW` is set. Even if no limit can be read, whoever set it expects a ring's small memory.
    pub(crate) watches_spans: bool,
    pub(crate) slow_spans: Vec<(String, Duration)>,
    pub(crate) level: Option<u8>,
    /// In bytes.
    pub(crate) memory_budget: Option<usize>,
    /// `None` leaves it to the default.
    pub(crate) saves_on_signals: Option<bool>,
    /// The library of the NVIDIA tool that runs this program.
    pub(crate) nvtx_library: Option<OsString>,
    /// What cannot be honoured, and has been left out of the fields above.
    pub(crate) refusals: Vec<Refusal>,
}

impl Asked {
    pub(crate) fn read() -> Self {
        // Each recording reads these for itself.
        let refusals = [sample_hz_of_environment().err(), cuda_of_environment().err()].into_iter().flatten();
        let refusals = refusals.chain(wrong_description()).collect();
        let mut asked = Self { refusals, nvtx_library: nvtx::library_of_tool(), ..Self::default() };
        asked.comparison =
            env::var_os(lockstep::FOLDER).filter(|folder| cfg!(unix) && !folder.is_empty()).map(Into::into);
        asked.level = asked.take(parsed(LEVEL, "give a level from 0 to 255, such as 3", |text| number(text, &[])));
        asked.memory_budget = asked.take(parsed(MEMORY_BUDGET, "give a number of MiB, from 1", values::mebibytes));
        // A comparison decides for itself what is captured, and where that goes.
        if asked.comparison.is_none() {
            asked.read_captures();
            asked.read_listeners();
        }
        asked
    }

    fn read_captures(&mut self) {
        let remedy = "profiles cannot be saved at a URL; name a local or mounted folder, and copy them from there";
        self.log_dir = self.take(folder(DIR, remedy));
        let remedy = "a ring cannot be kept at a URL; name a local folder, such as /dev/shm/myapp";
        self.ring_folder = self.take(folder(RING, remedy));
        self.saves_on_signals = match variables::text(SIGNALS) {
            // This is on by default, so `off` cannot count as unset.
            Some(text) if switch(&text) == Some(false) => Some(false),
            _ => self.take(parsed(SIGNALS, "give 1 or 0", switch)),
        };
        self.take(parsed(SHARE, "give 1 or 0", switch));

        let skip = self.take(parsed(SKIP_STEPS, "give a number of steps", |text| number(text, &[])));
        let from_one = |text: &str| number(text, &[]).filter(|&count| count > 0);
        let count = self.take(parsed(STEPS, "give a number of steps, from 1", from_one));
        self.steps = skip.or(count).map(|_| (skip.unwrap_or(0), count.unwrap_or(u64::MAX)));

        let slow = setting(SLOW).filter(|text| text != "0");
        self.watches_spans = slow.is_some();
        for entry in variables::list(&slow.unwrap_or_default()) {
            let remedy = "give names and durations with their units, such as request=250ms,batch=1s";
            match values::limits(entry) {
                Some(limits) => self.slow_spans.extend(limits),
                None => self.refusals.push(Refusal { name: SLOW, value: entry.into(), remedy }),
            }
        }
        if self.log_dir.is_none() && !self.refusals.iter().any(|refusal| refusal.name == DIR) {
            let in_need = [(SLOW, !self.slow_spans.is_empty()), (STEPS, count.is_some()), (SKIP_STEPS, skip.is_some())];
            if let Some((name, _)) = in_need.into_iter().find(|&(_, is_set)| is_set) {
                self.refusals.push(Refusal::of(name, "also set TRACEWRIGHT_DIR to the folder to save in"));
            }
        }
    }

    fn read_listeners(&mut self) {
        self.address = self.take(parsed(LISTEN, "give a port, or an address such as 127.0.0.1:9012", values::address));
        self.metrics_address =
            self.take(parsed(METRICS, "give a port, or an address such as 127.0.0.1:9464", values::address));
        self.fine_range = self.take(parsed(METRICS_RANGE, "give two durations, such as 5ms..2s", values::range));
        self.timed_spans = match variables::text(METRICS_SPANS) {
            Some(text) if switch(&text) == Some(false) => Vec::new(),
            Some(text) => variables::list(&text).map(String::from).collect(),
            None => self.slow_spans.iter().map(|(name, _)| name.clone()).collect(),
        };
        let remedy = if self.is_whole_run() {
            "TRACEWRIGHT_DIR alone captures the whole run, and a process runs one session at a time; \
             unset one of them, or add TRACEWRIGHT_RING, TRACEWRIGHT_SLOW or TRACEWRIGHT_STEPS"
        } else if self.log_dir.is_some() && matches!(self.steps, Some((_, u64::MAX))) {
            "TRACEWRIGHT_SKIP_STEPS alone captures until the end, and a process runs one session at a time; \
             unset one of them, or add TRACEWRIGHT_STEPS"
        } else {
            return;
        };
        if self.address.take().is_some() {
            self.refusals.push(Refusal::of(LISTEN, remedy));
        }
    }

    /// A value that cannot be read counts as unset.
    fn take<T>(&mut self, read: Result<Option<T>, Refusal>) -> Option<T> {
        read.unwrap_or_else(|refusal| {
            self.refusals.push(refusal);
            None
        })
    }

    pub(crate) fn is_anything(&self) -> bool {
        self.records_spans() || self.metrics_address.is_some()
    }

    pub(crate) fn records_spans(&self) -> bool {
        let times_spans = self.metrics_address.is_some() && !self.timed_spans.is_empty();
        let has_folder = self.comparison.is_some() || self.log_dir.is_some() || self.ring_folder.is_some();
        has_folder || self.address.is_some() || times_spans
    }

    pub(crate) fn is_whole_run(&self) -> bool {
        self.log_dir.is_some() && self.steps.is_none() && !self.watches_spans && self.ring_folder.is_none()
    }
}

pub(crate) fn is_log_dir_relative() -> bool {
    variables::value(DIR).map(PathBuf::from).is_some_and(|folder| folder.is_relative() && !folder.starts_with("~"))
}

/// Says which variables do nothing: those that are misspelt, and those that only tune a capture when there is none.
pub(crate) fn report_ineffective() {
    let is_set = |name: &str| setting(name).is_some();
    let is_capturing = [DIR, RING, LISTEN, lockstep::FOLDER].into_iter().any(is_set);
    let has_use_for_level = (is_set(METRICS) && is_set(METRICS_SPANS)) || nvtx::library_of_tool().is_some();
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    for name in names.filter(|name| name.starts_with("TRACEWRIGHT_") && variables::text(name).is_some()) {
        let name = name.as_str();
        if !ALL.contains(&name) && ![lockstep::FOLDER, lockstep::ROOT].contains(&name) {
            tell(format_args!("{name} is unknown, and is ignored; the variables are {}", ALL.join(", ")));
        } else if !is_set(name) {
            continue;
        } else if [METRICS_SPANS, METRICS_RANGE].contains(&name) && !is_set(METRICS) {
            tell(format_args!("{name} has no effect without {METRICS}"));
        } else if !is_capturing && ([MEMORY_BUDGET, SIGNALS].contains(&name) || name == LEVEL && !has_use_for_level) {
            tell(format_args!("{name} has no effect without {DIR}, {RING} or {LISTEN}"));
        } else if !is_capturing && asks_of_every_recording(name) {
            tell(format_args!(
                "without {DIR}, {RING} or {LISTEN}, {name} applies only to what the program records itself"
            ));
        }
    }
}

fn asks_of_every_recording(name: &str) -> bool {
    match name {
        SAMPLE_HZ => sample_hz_of_environment().is_ok_and(|hz| hz > 0),
        CUDA => cuda_of_environment() == Ok(true),
        _ => false,
    }
}

fn folder(name: &'static str, remedy_for_url: &'static str) -> Result<Option<PathBuf>, Refusal> {
    let is_off = variables::text(name).is_some_and(|text| switch(&text) == Some(false));
    let (Some(value), false) = (variables::value(name).map(PathBuf::from), is_off) else { return Ok(None) };
    let remedy = if value.starts_with("~") {
        "there is no home folder for ~ to stand for; set HOME or give the full path"
    } else {
        remedy_for_url
    };
    // A daemon changes its working directory before its child starts recording.
    anchored(&value).map(Some).map_err(|_| Refusal::of(name, remedy))
}
