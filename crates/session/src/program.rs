//! What a profile says of the program that made it, so that a comparison can tell whether it sets like against like.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::{env, process, thread};

use tracewright_process::internal::variables::{self, Refusal};
use tracewright_process::internal::{Lock, LockRank, Process, REDACTED, boot, is_secret};
use tracewright_record::internal::keys::program::{
    BOOT, COMMAND_LINE, CORES, CPU, IS_DEBUG_BUILD, LABEL, NAME, PROCESS,
};

use crate::rank::{self, RANK};

/// The variable that gives every profile labels.
pub const LABELS: &str = "TRACEWRIGHT_LABELS";
/// The variable that asks for the command line, which may hold secrets.
pub const RECORD_COMMAND_LINE: &str = "TRACEWRIGHT_COMMAND_LINE";

static LABELS_FROM_CODE: Lock<BTreeMap<String, String>> = Lock::new(LockRank::Source, BTreeMap::new());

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

/// The variables that describe the program wrongly.
pub fn wrong_description() -> Vec<Refusal> {
    let rank = variables::parsed(RANK, "give a number from 0, or none", |rank| rank.parse::<u32>().ok());
    let command_line = variables::parsed(RECORD_COMMAND_LINE, "give 1 or 0", variables::switch);
    labels_of_environment().into_iter().filter_map(Result::err).chain(rank.err()).chain(command_line.err()).collect()
}

/// Keys and values.
pub type Description = Vec<(String, String)>;

/// Those that matter most come first, since a ring file has room for only so many.
pub(crate) fn description() -> Description {
    let facts = [
        (NAME, Some(name())),
        (PROCESS, Some(Process::own().map_or_else(|| process::id().to_string(), |own| own.name))),
        (BOOT, boot()),
        (CPU, cpu_model()),
        (CORES, thread::available_parallelism().ok().map(|cores| cores.to_string())),
        (IS_DEBUG_BUILD, Some(cfg!(debug_assertions).to_string())),
    ];
    let mut labels = LABELS_FROM_CODE.lock().map(|labels| labels.clone()).unwrap_or_default();
    labels.extend(labels_of_environment().into_iter().flatten());
    let facts = facts.into_iter().filter_map(|(key, value)| Some((key.into(), value?)));
    let labels = labels
        .into_iter()
        .map(|(key, value)| (format!("{LABEL}{key}"), if is_secret(&key) { REDACTED.into() } else { value }));
    let command_line = variables::is_on(RECORD_COMMAND_LINE).then(|| (COMMAND_LINE.into(), command_line()));
    facts
        .chain(rank::facts(|name| variables::text(name).unwrap_or_default()))
        .chain(labels)
        .chain(command_line)
        .collect()
}

/// The name of the executable, without its folder.
pub(crate) fn name() -> String {
    let executable = env::current_exe().unwrap_or_default();
    // Linux adds this once a build or a deployment has replaced the file.
    executable.file_name().unwrap_or_default().to_string_lossy().trim_end_matches(" (deleted)").into()
}

fn labels_of_environment() -> Vec<Result<(String, String), Refusal>> {
    let label = |entry: &str| match entry.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().into(), value.trim().into())),
        _ => {
            let remedy = "give keys and values, such as commit=3f2a,model=bert";
            Err(Refusal { name: LABELS, value: entry.into(), remedy })
        }
    };
    variables::list(&variables::setting(LABELS).unwrap_or_default()).map(label).collect()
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
