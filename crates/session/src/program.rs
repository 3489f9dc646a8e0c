//! What a profile says of the program that made it, so that a comparison can tell whether it sets like against like.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::{env, thread};

use tracewright_process::internal::{Lock, Rank};
use tracewright_record::internal::keys::program::{COMMAND_LINE, CORES, CPU, IS_DEBUG_BUILD, LABEL, NAME};

use crate::rank::{self, RANK};

/// The variable that gives every profile labels.
pub const LABELS: &str = "TRACEWRIGHT_LABELS";
/// The variable that asks for the command line, which may hold secrets.
pub const RECORD_COMMAND_LINE: &str = "TRACEWRIGHT_COMMAND_LINE";

static LABELS_FROM_CODE: Lock<BTreeMap<String, String>> = Lock::new(Rank::Source, BTreeMap::new());

/// Labels every profile that this process makes from now on, as with its commit or its model. `summary`, `diff` and
/// `compare` show the labels.
///
/// A later value for a key replaces the earlier one, and `TRACEWRIGHT_LABELS=commit=3f2a,model=bert` overrides both. A
/// ring file has only the labels from before its recorder started.
///
/// ```
/// tracewright_session::set_label("model", "bert-base");
/// let summary = tracewright_session::Session::start()?.stop()?.summary();
/// assert_eq!(summary.program.unwrap().labels["model"], "bert-base");
/// # Ok::<(), tracewright_session::SessionError>(())
/// ```
pub fn set_label(key: impl Into<String>, value: impl Into<String>) {
    let (key, value) = (key.into(), value.into());
    LABELS_FROM_CODE.lock().map(|mut labels| labels.insert(key, value));
}

/// The variable that describes the program wrongly, if one does, and its remedy.
pub fn wrong_description() -> Option<(&'static str, &'static str)> {
    let labels =
        labels_of_environment().is_none().then_some((LABELS, "give keys and values, such as commit=3f2a,model=bert"));
    let rank = (!rank::is_valid(&variable(RANK))).then_some((RANK, "give a number from 0, or none"));
    labels.or(rank).or(wants_command_line().is_none().then_some((RECORD_COMMAND_LINE, "give 1 or 0")))
}

/// Reads a variable's value that is on or off.
pub fn switch(text: &str) -> Option<bool> {
    match &*text.to_ascii_lowercase() {
        "1" | "true" | "yes" | "on" => Some(true),
        "" | "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// Keys and values, with those that matter most first, since a ring file has room for only so many.
pub(crate) fn description() -> Vec<(String, String)> {
    let facts = [
        (NAME, Some(name())),
        (CPU, cpu_model()),
        (CORES, thread::available_parallelism().ok().map(|cores| cores.to_string())),
        (IS_DEBUG_BUILD, Some(cfg!(debug_assertions).to_string())),
    ];
    let mut labels = LABELS_FROM_CODE.lock().map(|labels| labels.clone()).unwrap_or_default();
    labels.extend(labels_of_environment().unwrap_or_default());
    let facts = facts.into_iter().filter_map(|(key, value)| Some((key.into(), value?)));
    let labels = labels.into_iter().map(|(key, value)| (format!("{LABEL}{key}"), value));
    let command_line = (wants_command_line() == Some(true)).then(|| (COMMAND_LINE.into(), command_line()));
    facts.chain(rank::facts(variable)).chain(labels).chain(command_line).collect()
}

/// The name of the executable, without its folder.
pub(crate) fn name() -> String {
    let executable = env::current_exe().unwrap_or_default();
    // Linux adds this once a build or a deployment has replaced the file.
    executable.file_name().unwrap_or_default().to_string_lossy().trim_end_matches(" (deleted)").into()
}

fn variable(name: &str) -> String {
    env::var_os(name).unwrap_or_default().to_string_lossy().trim().into()
}

fn labels_of_environment() -> Option<Vec<(String, String)>> {
    let label = |entry: &str| {
        let (key, value) = entry.split_once('=').filter(|(key, _)| !key.trim().is_empty())?;
        Some((key.trim().into(), value.trim().into()))
    };
    variable(LABELS).split(',').filter(|entry| !entry.trim().is_empty()).map(label).collect()
}

fn wants_command_line() -> Option<bool> {
    switch(&variable(RECORD_COMMAND_LINE))
}

fn command_line() -> String {
    let words: Vec<_> = env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

/// Only Linux says. It names most Arm cores by two numbers alone.
fn cpu_model() -> Option<String> {
    let lines = BufReader::new(File::open("/proc/cpuinfo").ok()?).lines().map_while(Result::ok);
    let first_core: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let field = |wanted: &str| {
        let mut fields = first_core.iter().filter_map(|line| line.split_once(':'));
        fields.find(|(key, _)| key.trim() == wanted).map(|(_, value)| value.trim())
    };
    let model = match field("model name") {
        // A hypervisor may give every generation one name.
        Some(name) => field("cpu family")
            .zip(field("model"))
            .map_or(name.into(), |(family, model)| format!("{name} (family {family}, model {model})")),
        None => format!("Arm implementer {}, part {}", field("CPU implementer")?, field("CPU part")?),
    };
    Some(model)
}
