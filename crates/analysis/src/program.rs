//! What a profile says of the program that made it.

use std::collections::BTreeMap;

use tracewright_record::internal::keys::program::{COMMAND_LINE, CORES, CPU, IS_DEBUG_BUILD, LABEL, NAME};
use tracewright_xplane::Space;
use tracewright_xplane::internal::{is_screened, program};

use crate::sharing::shown_label;
use crate::text::{self, MAX_ARGUMENT_CHARS, Page, shortened};

pub(crate) const DEBUG_BUILD: &str = "This is a debug build, whose times say little. Build with --release.";

/// The program that was profiled, and the machine that it ran on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Program {
    /// The name of its executable, without the folder.
    pub name: String,
    /// The CPU's model. Only Linux says.
    pub cpu_model: Option<String>,
    /// How many cores it could use, given its affinity and its cgroup's quota.
    pub cores: Option<u32>,
    /// Whether it was built with debug assertions, as it is without `--release`.
    pub is_debug_build: bool,
    /// From `set_label` and `TRACEWRIGHT_LABELS`.
    pub labels: BTreeMap<String, String>,
    /// As a shell would take it, if `TRACEWRIGHT_COMMAND_LINE` asked for it.
    pub command_line: Option<String>,
}

impl Program {
    /// `None` for the files of other producers, and for our older ones.
    pub fn of(space: &Space) -> Option<Self> {
        let mut facts: BTreeMap<_, _> = program(space).collect();
        if is_screened(space) {
            facts.remove(COMMAND_LINE);
            for (key, value) in &mut facts {
                *value = shown_label(key, value);
            }
        }
        Some(Self {
            name: facts.remove(NAME)?,
            cpu_model: facts.remove(CPU),
            cores: facts.remove(CORES).and_then(|cores| cores.parse().ok()),
            is_debug_build: facts.remove(IS_DEBUG_BUILD).is_some_and(|is_debug| is_debug == "true"),
            command_line: facts.remove(COMMAND_LINE),
            labels: facts
                .into_iter()
                .filter_map(|(key, value)| Some((key.strip_prefix(LABEL)?.into(), value)))
                .collect(),
        })
    }

    /// The program's name, with its labels in brackets.
    pub(crate) fn title(&self) -> String {
        let label = |(key, value): (&String, &String)| format!("{key} = {}", shortened(value, MAX_ARGUMENT_CHARS));
        let labels: Vec<_> = self.labels.iter().map(label).collect();
        if labels.is_empty() { self.name.clone() } else { format!("{} ({})", self.name, labels.join(", ")) }
    }

    pub(crate) fn write(&self, page: &mut Page) {
        let cpu = self.cpu_model.as_ref().map(|model| format!("; CPU: {model}")).unwrap_or_default();
        let cores = self.cores.map(|cores| format!("; cores: {cores}")).unwrap_or_default();
        page.line(text::PLAIN, &format!("program: {}{cpu}{cores}", self.title()));
        if let Some(line) = &self.command_line {
            page.line(text::PLAIN, &format!("command line: {line}"));
        }
    }
}
