//! The profile format of Go's `pprof`.
//!
//! CPU samples have functions as their frames, and their span as a label. Memory has spans as its frames, and so has
//! the time of spans, which stands in for the CPU's where no host has stack samples.

use std::collections::BTreeMap;
use std::io::{self, Write};

use foldhash::HashMap;
use tracewright_model::internal::{Model, Samples};
use tracewright_record::internal::Stacks;
use tracewright_xplane::Space;
use tracewright_xplane::internal::{
    has_heap, has_stacks, lasted_nanos, put_bytes, put_integer, put_message, put_packed, thread_cpu,
};

use crate::summary::{Row, SummaryOptions};
use crate::text::Inert;
use crate::{SpanPath, Summary};

/// Each sample spells out its frames, so depth costs its square.
const MAX_SPAN_DEPTH: usize = 200;

/// The numbers of the format's fields.
mod field {
    pub(super) const SAMPLE_TYPE: u64 = 1;
    pub(super) const SAMPLE: u64 = 2;
    pub(super) const MAPPING: u64 = 3;
    pub(super) const LOCATION: u64 = 4;
    pub(super) const FUNCTION: u64 = 5;
    pub(super) const STRING: u64 = 6;
    pub(super) const DURATION: u64 = 10;
    pub(super) const COMMENT: u64 = 13;
    pub(super) const DEFAULT_SAMPLE_TYPE: u64 = 14;

    /// Of a mapping, a location and a function.
    pub(super) const ID: u64 = 1;
    pub(super) const MAPPING_HAS_FUNCTIONS: u64 = 7;
    pub(super) const LOCATION_MAPPING: u64 = 2;
    pub(super) const LOCATION_LINE: u64 = 4;
    pub(super) const LINE_FUNCTION: u64 = 1;
    pub(super) const FUNCTION_NAME: u64 = 2;
    pub(super) const SAMPLE_LOCATIONS: u64 = 1;
    pub(super) const SAMPLE_VALUES: u64 = 2;
    pub(super) const SAMPLE_LABEL: u64 = 3;
}

/// What a sample's values may measure.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Measure {
    Samples,
    Cpu,
    Wall,
    Allocated,
    Live,
}

impl Measure {
    fn name_and_unit(self) -> [&'static str; 2] {
        match self {
            Self::Samples => ["samples", "count"],
            Self::Cpu => ["cpu", "nanoseconds"],
            Self::Wall => ["wall", "nanoseconds"],
            Self::Allocated => ["alloc_space", "bytes"],
            Self::Live => ["inuse_space", "bytes"],
        }
    }
}

/// Writes the format without compression, which `pprof` reads as well as the usual gzip.
///
/// The default measure is CPU time by function, with the labels `span`, `thread` and `inferred`. Without stack samples
/// it is self time by span. A counting allocator adds `alloc_space` and `inuse_space` by span.
///
/// # Errors
///
/// The errors of `out`, which needs no buffer.
pub fn pprof<'a>(hosts: impl IntoIterator<Item = &'a Space>, mut out: impl Write) -> io::Result<Vec<String>> {
    let hosts = Vec::from_iter(hosts);
    let has_stacks = hosts.iter().copied().any(has_stacks);
    let mut measures = if has_stacks { vec![Measure::Samples, Measure::Cpu] } else { vec![Measure::Wall] };
    let default = measures[measures.len() - 1];
    if hosts.iter().copied().any(has_heap) {
        measures.extend([Measure::Allocated, Measure::Live]);
    }

    let (mut file, mut notes) = (File::new(measures), Vec::new());
    for (prefix, space) in super::host_prefixes(&hosts).zip(&hosts) {
        let (model, memory) = (Model::of(space), has_heap(space));
        let summary = Summary::of_model(&model, &SummaryOptions { memory, ..SummaryOptions::default() }, true)
            .map_err(io::Error::other)?;
        notes.extend(super::notes(&prefix, &summary.health));
        let host = prefix.trim_end_matches(": ");
        file.add_spans(&summary, host);
        if let Some(samples @ Samples { stacks: Some(stacks), .. }) = model.samples() {
            file.add_stacks(stacks, samples, &model, host);
        }
    }
    if !has_stacks {
        notes.push("There are no stack samples, so the frames are spans and the time is theirs.".into());
    }
    let lasted = hosts.iter().filter_map(|space| lasted_nanos(space)).max().unwrap_or(0);
    out.write_all(&file.finish(default, lasted, &notes))?;
    out.flush()?;
    Ok(notes)
}

struct File {
    bytes: Vec<u8>,
    measures: Vec<Measure>,
    strings: HashMap<String, u64>,
    /// By the index of its name: the id of a function, which is also that of its one location.
    functions: HashMap<u64, u64>,
}

impl File {
    fn new(measures: Vec<Measure>) -> Self {
        let mut file = Self { bytes: Vec::new(), measures, strings: HashMap::default(), functions: HashMap::default() };
        file.string("");
        for measure in file.measures.clone() {
            let pair = measure.name_and_unit().map(|text| file.string(text));
            put_pair(&mut file.bytes, field::SAMPLE_TYPE, pair);
        }
        // This tells `pprof` not to look for the program's file.
        put_message(&mut file.bytes, field::MAPPING, |out| {
            for field in [field::ID, field::MAPPING_HAS_FUNCTIONS] {
                put_integer(out, field, 1);
            }
        });
        file
    }

    /// `pprof` prints names on a terminal as they are, so they are made harmless here.
    fn string(&mut self, text: &str) -> u64 {
        self.strings.get(text).copied().unwrap_or_else(|| {
            put_bytes(&mut self.bytes, field::STRING, Inert(text).to_string().as_bytes());
            let index = self.strings.len() as u64;
            self.strings.insert(text.into(), index);
            index
        })
    }

    fn location(&mut self, name: &str) -> u64 {
        let (name, id) = (self.string(name), self.functions.len() as u64 + 1);
        *self.functions.entry(name).or_insert_with(|| {
            put_message(&mut self.bytes, field::FUNCTION, |out| {
                put_integer(out, field::ID, id);
                put_integer(out, field::FUNCTION_NAME, name);
            });
            put_message(&mut self.bytes, field::LOCATION, |out| {
                put_integer(out, field::ID, id);
                put_integer(out, field::LOCATION_MAPPING, 1);
                put_message(out, field::LOCATION_LINE, |out| put_integer(out, field::LINE_FUNCTION, id));
            });
            id
        })
    }

    /// `frames` are innermost first. A sample without any value, and a label without text, are left out.
    fn add<F: AsRef<str>>(&mut self, frames: impl Iterator<Item = F>, values: &[(Measure, u64)], labels: &[[&str; 2]]) {
        let value =
            |measure: &Measure| values.iter().find(|(known, _)| known == measure).map_or(0, |&(_, value)| value);
        let values: Vec<_> = self.measures.iter().map(|measure| value(measure).min(i64::MAX as u64)).collect();
        if values.iter().all(|&value| value == 0) {
            return;
        }
        let locations: Vec<_> = frames.map(|name| self.location(name.as_ref())).collect();
        let labels = labels.iter().filter(|[_, text]| !text.is_empty());
        let labels: Vec<_> = labels.map(|label| label.map(|text| self.string(text))).collect();
        put_message(&mut self.bytes, field::SAMPLE, |out| {
            put_packed(out, field::SAMPLE_LOCATIONS, &locations);
            put_packed(out, field::SAMPLE_VALUES, &values);
            for &label in &labels {
                put_pair(out, field::SAMPLE_LABEL, label);
            }
        });
    }

    fn add_spans(&mut self, summary: &Summary, host: &str) {
        for plane in &summary.planes {
            for Row { path, self_ps, allocated_bytes, live_bytes, .. } in &plane.rows {
                let values = [
                    (Measure::Wall, (self_ps / 1000).try_into().unwrap_or(u64::MAX)),
                    (Measure::Allocated, allocated_bytes.unwrap_or(0)),
                    (Measure::Live, live_bytes.unwrap_or(0)),
                ];
                let outwards = std::iter::successors(Some(path.clone()), SpanPath::parent).take(MAX_SPAN_DEPTH);
                self.add(outwards.map(|path| path.label()), &values, &[["host", host], ["plane", &plane.name]]);
            }
        }
        if let Some(memory) = &summary.memory {
            let values = [
                (Measure::Allocated, memory.unassigned_allocated_bytes),
                (Measure::Live, memory.unassigned_live_bytes),
            ];
            self.add(["(in no span)"].into_iter(), &values, &[["host", host]]);
        }
    }

    fn add_stacks(&mut self, stacks: &Stacks, samples: &Samples, model: &Model<'_>, host: &str) {
        let mut sums = BTreeMap::<_, [u64; 2]>::new();
        for (sample, charge) in stacks.samples.iter().zip(samples.stack_charges()) {
            let span = charge.map(|charge| (charge.path, charge.is_inferred));
            let [count, nanos] = sums.entry((sample.thread, span, sample.stack)).or_default();
            (*count, *nanos) = (*count + 1, nanos.saturating_add(sample.cpu_nanos));
        }
        let names: HashMap<_, _> = thread_cpu(model.space).map(|thread| (thread.id, thread.name)).collect();
        for ((thread, span, stack), [count, nanos]) in sums {
            let thread = names.get(&thread.into()).cloned().unwrap_or_else(|| format!("thread {thread}"));
            let path = span.map(|(path, _)| model.paths().table.get(path).to_string()).unwrap_or_default();
            let inferred = if span.is_some_and(|(_, is_inferred)| is_inferred) { "true" } else { "" };
            let frames = stacks.frames.upwards(stack).map(|node| stacks.frames.name(node));
            let labels = [["host", host], ["thread", &thread], ["span", &path], ["inferred", inferred]];
            self.add(frames, &[(Measure::Samples, count), (Measure::Cpu, nanos)], &labels);
        }
    }

    fn finish(mut self, default: Measure, lasted_nanos: u64, notes: &[String]) -> Vec<u8> {
        let default = self.string(default.name_and_unit()[0]);
        put_integer(&mut self.bytes, field::DEFAULT_SAMPLE_TYPE, default);
        put_integer(&mut self.bytes, field::DURATION, lasted_nanos);
        let comments: Vec<_> = notes.iter().map(|note| self.string(note)).collect();
        put_packed(&mut self.bytes, field::COMMENT, &comments);
        self.bytes
    }
}

/// A type with its unit, or a label's key with its text. Both have their strings in fields 1 and 2.
fn put_pair(out: &mut Vec<u8>, field: u64, strings: [u64; 2]) {
    put_message(out, field, |out| {
        put_integer(out, 1, strings[0]);
        put_integer(out, 2, strings[1]);
    });
}
