//! What a trace's metadata events say of its processes and threads.

use foldhash::HashMap;
use tracewright_record::internal::keys::chrome_track::{HOLDS_ACTIVITIES, SIBLING_OF};

use crate::event::TraceEvent;

pub(crate) const HOST_PLANE: &str = "/host:CPU";

/// A `pid` or a `tid`, as text, since one trace may have both `7` and `"7"`.
pub(crate) type Id = String;

#[derive(Default)]
pub(crate) struct ThreadFacts {
    pub(crate) name: String,
    /// Only our own traces say these two.
    pub(crate) holds_activities: bool,
    pub(crate) sibling_of: Option<Id>,
}

#[derive(Default)]
pub(crate) struct Names {
    processes: HashMap<Id, String>,
    threads: HashMap<(Id, Id), ThreadFacts>,
}

impl Names {
    /// Takes the names from a metadata event, and nothing else.
    pub(crate) fn learn(&mut self, event: &TraceEvent<'_>) {
        let Some(name) = event.argument("name").map(|name| name.text().trim().to_owned()) else { return };
        let process = event.process.text().into_owned();
        match event.name.bytes {
            b"process_name" => _ = self.processes.insert(process, name),
            b"thread_name" => {
                let holds_activities = event.argument(HOLDS_ACTIVITIES).is_some();
                let sibling_of = event.argument(SIBLING_OF).map(|thread| thread.text().into());
                self.threads
                    .insert((process, event.thread.text().into()), ThreadFacts { name, holds_activities, sibling_of });
            }
            _ => {}
        }
    }

    pub(crate) fn thread(&self, process: &str, thread: &str) -> Option<&ThreadFacts> {
        self.threads.get(&(process.into(), thread.into()))
    }

    /// Whether the trace was made from XSpaces, as ours are.
    pub(crate) fn has_planes(&self) -> bool {
        self.processes.values().any(|name| name.contains("/host:") || name.contains("/device:"))
    }

    /// In a trace that was made from XSpaces, a process is a plane, and may have its host's name before it.
    pub(crate) fn plane_of(&self, process: &str) -> String {
        let name = self.processes.get(process).map_or("", String::as_str);
        let Some((host, plane)) = name.find("/device:").map(|at| name.split_at(at)) else { return HOST_PLANE.into() };
        match host.trim_end_matches([' ', ':']) {
            "" => plane.into(),
            host => format!("{plane} ({host})"),
        }
    }

    /// What tells a process's threads and counters from those of the other processes.
    pub(crate) fn process_title(&self, process: &str) -> String {
        let name = self.processes.get(process).map_or("process", String::as_str);
        match name.strip_suffix(HOST_PLANE) {
            Some(host) => host.trim_end_matches([' ', ':']).into(),
            None => format!("{name} {process}"),
        }
    }
}
