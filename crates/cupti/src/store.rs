//! Writes work into one recording's allowance, in batches.

use std::mem;
use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashMap;
use tracewright_record::internal::{GpuBatch, GpuLosses, GpuWork, Note, Operation};
use tracewright_sampler::internal::{Arena, History};
use tracewright_traceme::internal::{Records, clock};

use crate::annotations::{self, AnnotationId};
use crate::launches;
use crate::layout::{Name, WorkRecord};

/// Small batches leave little of a chunk unused.
const WORK_IN_A_BATCH: usize = 128;
/// A longer name or annotation is cut, and a batch ends once its new texts take this much.
const MAX_TEXT_BYTES: usize = 32 << 10;

/// A record, with what the tracer has found out about it.
pub(crate) struct Placed<'a> {
    pub(crate) record: &'a WorkRecord,
    /// Reads the text of the record's name.
    pub(crate) read_name: &'a dyn Fn() -> &'a [u8],
    pub(crate) annotation: Option<AnnotationId>,
    /// The stamp of its launch.
    pub(crate) launched: u64,
    pub(crate) timing: Timing,
}

#[derive(Clone, Copy)]
pub(crate) enum Timing {
    /// At this stamp.
    Started(u64),
    Unfinished,
    Impossible,
}

#[derive(Debug)]
pub(crate) struct Store {
    history: History,
    bytes: usize,
    /// A ring keeps its latest work. A session keeps its first, as it does its spans.
    is_ring: bool,
    /// The stamps of the launches whose work it takes.
    launches: RangeInclusive<u64>,
    /// The stamp of the latest launch that it has had work of.
    last_launch: u64,
    /// The current page's number, and the numbers of its texts, annotations and operations.
    page: u64,
    texts: HashMap<Box<[u8]>, u32>,
    annotations: HashMap<AnnotationId, u32>,
    operations: HashMap<[u64; 7], u32>,
    /// A name is read once for each buffer, since its address is sure to mean the same only for that long.
    names_in_buffer: HashMap<Name, u32>,
    batch: GpuBatch,
    text_bytes_in_batch: usize,
    /// Those that are in no batch yet.
    pub(crate) losses: GpuLosses,
    /// A ring may have dropped the page that these were written on.
    warnings: Vec<String>,
}

impl Store {
    pub(crate) fn new(bytes: usize, is_ring: bool, file: Option<Arc<Arena>>) -> Self {
        Self {
            history: History::new(bytes, file),
            bytes,
            is_ring,
            launches: clock::now()..=u64::MAX,
            last_launch: 0,
            page: 0,
            texts: HashMap::default(),
            annotations: HashMap::default(),
            operations: HashMap::default(),
            names_in_buffer: HashMap::default(),
            batch: GpuBatch::default(),
            text_bytes_in_batch: 0,
            losses: GpuLosses::default(),
            warnings: Vec::new(),
        }
    }

    pub(crate) fn is_ring(&self) -> bool {
        self.is_ring
    }

    /// Takes no work that is launched after this stamp.
    pub(crate) fn stop_at(&mut self, stamp: u64) {
        self.launches = *self.launches.start()..=stamp;
    }

    /// An empty store for the work that this one is yet to get, of launches up to `stop`. Nothing is pushed out of it.
    pub(crate) fn sequel(&self, stop: u64) -> Self {
        let (launches, last_launch, page) = (*self.launches.start()..=stop, self.last_launch, self.page);
        Self { launches, last_launch, page, ..Self::new(self.bytes, false, None) }
    }

    /// Writes an empty batch, which tells the reader of a ring's file that GPUs were traced.
    pub(crate) fn note_start(&mut self) {
        self.write_beside_work(&Note::Gpu(GpuBatch::default()));
    }

    /// Leaves a warning in each profile, and in a ring's file.
    pub(crate) fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.write_beside_work(&Note::Warning(warning.clone()));
            self.warnings.push(warning);
        }
    }

    fn write_beside_work(&mut self, note: &Note) {
        if self.make_room() {
            self.history.add(note, 0);
        }
    }

    #[inline]
    pub(crate) fn add(&mut self, work: &Placed<'_>) {
        if !self.launches.contains(&work.launched) {
            return;
        }
        let &WorkRecord { shape, device, stream, start, end, .. } = work.record;
        let (start, nanos) = match work.timing {
            Timing::Started(stamp) => (stamp, Some(end - start)),
            Timing::Unfinished => (work.launched, None),
            Timing::Impossible => return self.losses.mistimed += 1,
        };
        if self.batch.work_count() == 0 && !self.make_room() {
            return self.losses.unstored += 1;
        }
        let operation = Operation { name: self.number_of_name(work), device, stream, shape }.to_row();
        let operation = match self.operations.get(&operation) {
            Some(&number) => number,
            None => *self.operations.entry(operation).or_insert(self.batch.add_operation(operation)),
        };
        let annotation = work.annotation.map_or(0, |id| self.number_of_annotation(id));
        let correlation_id = launches::shown_id(work.record.correlation);
        self.batch.add_work(&GpuWork { start, nanos, operation, annotation, correlation_id }, work.launched);
        self.last_launch = self.last_launch.max(work.launched);
        if self.batch.work_count() == WORK_IN_A_BATCH || self.text_bytes_in_batch >= MAX_TEXT_BYTES {
            self.end_batch();
        }
    }

    fn make_room(&mut self) -> bool {
        if !self.is_ring && self.history.is_full() {
            return false;
        }
        if self.history.make_room() {
            self.begin_page();
        }
        true
    }

    fn begin_page(&mut self) {
        self.page += 1;
        self.texts.clear();
        self.annotations.clear();
        self.operations.clear();
        self.names_in_buffer.clear();
        self.batch = GpuBatch::first_of(self.page, self.last_launch);
    }

    #[inline]
    fn number_of_name(&mut self, work: &Placed<'_>) -> u32 {
        if let Some(&number) = self.names_in_buffer.get(&work.record.name) {
            return number;
        }
        let number = self.number_of((work.read_name)());
        self.names_in_buffer.insert(work.record.name, number);
        number
    }

    #[inline]
    fn number_of_annotation(&mut self, id: AnnotationId) -> u32 {
        if let Some(&number) = self.annotations.get(&id) {
            return number;
        }
        let number = self.number_of(annotations::text_of(id).unwrap_or_default().as_bytes());
        self.annotations.insert(id, number);
        number
    }

    fn number_of(&mut self, text: &[u8]) -> u32 {
        let text = &text[..text.len().min(MAX_TEXT_BYTES)];
        if text.is_empty() {
            return 0;
        }
        if let Some(&number) = self.texts.get(text) {
            return number;
        }
        let number = self.batch.add_text(String::from_utf8_lossy(text).into());
        self.text_bytes_in_batch += text.len();
        self.texts.insert(text.into(), number);
        number
    }

    /// Writes the work so far, so that a ring's file has it.
    pub(crate) fn end_buffer(&mut self) {
        self.end_batch();
        self.names_in_buffer.clear();
    }

    fn end_batch(&mut self) {
        let count = self.batch.work_count() as u64;
        if count == 0 {
            return;
        }
        let successor = self.batch.successor();
        let mut batch = mem::replace(&mut self.batch, successor);
        (batch.losses, batch.collected) = (self.losses, clock::now());
        self.text_bytes_in_batch = 0;
        if self.history.add(&Note::Gpu(batch), count).is_some() {
            self.losses = GpuLosses::default();
        } else {
            // Later batches cannot refer to this one's texts.
            self.begin_page();
            self.losses.unstored += count;
        }
    }

    pub(crate) fn add_to(&self, records: &mut Records) {
        self.history.add_to(records);
        let mut losses = GpuBatch::default();
        (losses.losses, losses.collected) = (self.losses, clock::now());
        records.add_notes(self.warnings.iter().cloned().map(Note::Warning).chain([Note::Gpu(losses)]));
    }
}
