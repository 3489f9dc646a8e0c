//! ONNX Runtime's nodes. A kernel names the node that launched it, where other producers give both an id.

use foldhash::HashMap;

/// ONNX Runtime drops every event after so many.
const MOST_EVENTS: u64 = 1_000_000;

/// One run of a node, by its track and its place there.
#[derive(Clone, Copy)]
pub(crate) struct Node {
    pub(crate) track: usize,
    pub(crate) place: usize,
    start_ns: i64,
    /// Stands for it among all runs of nodes, from 1.
    pub(crate) id: u64,
    has_kernels: bool,
}

#[derive(Default)]
pub(crate) struct Nodes {
    /// By the id of their name, in the order of the file.
    runs: HashMap<u64, Vec<Node>>,
    /// How many events ONNX Runtime has written, apart from kernels.
    count: u64,
}

impl Nodes {
    pub(crate) fn add(&mut self, name_id: u64, track: usize, place: usize, start_ns: i64) {
        self.count += 1;
        self.runs.entry(name_id).or_default().push(Node { track, place, start_ns, id: self.count, has_kernels: false });
    }

    /// The run that launched a kernel, and whether this is the first kernel of that run. A kernel follows its node in
    /// the file as a rule. Otherwise it goes to the last run that had begun by its start.
    pub(crate) fn launch_of(&mut self, name_id: u64, start_ns: i64) -> Option<(Node, bool)> {
        let runs = self.runs.get_mut(&name_id)?;
        let begun = if runs.last()?.id == self.count {
            runs.len()
        } else {
            runs.partition_point(|run| run.start_ns <= start_ns)
        };
        let run = &mut runs[begun.saturating_sub(1)];
        let is_first = !std::mem::replace(&mut run.has_kernels, true);
        Some((*run, is_first))
    }

    pub(crate) fn warning(&self) -> Option<String> {
        let warning = "ONNX Runtime stops recording at a million events, and this trace has that many. \
                       It is not complete: the rest of the run is in no figure.";
        (self.count >= MOST_EVENTS).then(|| warning.into())
    }
}
