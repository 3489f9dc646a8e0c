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
    /// By process. Kineto names every process after the program, and says in a label which are devices.
    labels: HashMap<Id, String>,
    threads: HashMap<(Id, Id), ThreadFacts>,
}

impl Names {
    /// Takes the names from a metadata event, and nothing else.
    pub(crate) fn learn(&mut self, event: &TraceEvent<'_>) {
        let Some(name) = event.argument("name").or(event.argument("labels")) else { return };
        let name = name.text().trim().to_owned();
        let process = event.process.text().into_owned();
        match event.name.bytes {
            b"process_name" => _ = self.processes.insert(process, name),
            b"process_labels" => _ = self.labels.insert(process, name),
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

    /// A process's name, which is its id if it has no other, and its label.
    pub(crate) fn process<'a>(&'a self, process: &'a str) -> [&'a str; 2] {
        [
            self.processes.get(process).map_or(process, String::as_str),
            self.labels.get(process).map_or("", String::as_str),
        ]
    }

    /// Each process that has a name.
    pub(crate) fn named_processes(&self) -> impl Iterator<Item = &str> {
        self.processes.keys().map(String::as_str)
    }

    /// Whether the trace was made from XSpaces, as ours are.
    pub(crate) fn has_planes(&self) -> bool {
        self.processes
            .values()
            .any(|name| (name.contains("/host:") || name.contains("/device:")) && !is_tensorflow_1s(name))
    }

    /// In a trace that was made from XSpaces, a process is a plane, and may have its host's name before it.
    pub(crate) fn plane_of(&self, process: &str) -> String {
        let name = self.processes.get(process).map_or("", String::as_str);
        let Some(at) = name.find("/device:") else { return HOST_PLANE.into() };
        if is_tensorflow_1s(name) {
            return HOST_PLANE.into();
        }
        let (host, plane) = name.split_at(at);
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

/// Whether a process has a name from the timelines of TensorFlow 1, such as `/device:GPU:0/stream:13 Compute`.
pub(crate) fn is_tensorflow_1s(name: &str) -> bool {
    name.starts_with('/') && (name.ends_with(" Compute") || name.ends_with(" Tensors"))
}
