//! The notes that hold samples of stacks and of the heap.
//!
//! Samples come in batches, as rows of three words in one value of bytes. Stacks are written in *pages*: a page numbers
//! its functions and frames afresh, so a ring can drop its oldest page and leave the others whole.

use super::BodyValue;
use super::rows::{Rows, join, split};
use super::values::Values;
use crate::sampled::{Allocation, HeapTotals, Holder, Holding, StackSample};
use crate::tree::{Node, Tree};

/// Stack samples, with the functions and frames that they are the first of their page to use.
#[derive(Clone, Debug, Default)]
pub struct StackBatch {
    /// Samples that were due since the batch before, and are in neither.
    pub lost: u64,
    /// No other page of the recording has this number.
    pub(crate) page: u64,
    /// How many functions and frames the page had before, which shows whether a batch is missing.
    pub(crate) earlier_functions: u64,
    pub(crate) earlier_frames: u64,
    /// The names of the new functions.
    pub(crate) functions: Vec<String>,
    frames: Rows<1>,
    samples: Rows<3>,
}

impl StackBatch {
    /// An empty batch for the page whose frames so far are `frames`.
    pub fn on_page(page: u64, frames: &Tree) -> Self {
        let [earlier_functions, earlier_frames] = [frames.names().len(), frames.nodes().len()].map(|len| len as u64);
        Self { page, earlier_functions, earlier_frames, ..Self::default() }
    }

    /// Gives it its samples, and what its page's `frames` have gained since it was begun.
    pub fn fill(&mut self, frames: &Tree, samples: &[StackSample]) {
        self.functions =
            frames.names()[self.earlier_functions as usize..].iter().map(|name| name.to_string()).collect();
        let nodes = &frames.nodes()[self.earlier_frames as usize..];
        self.frames = Rows::of(nodes.iter().map(|node| [join(node.parent, node.name)]));
        self.samples = Rows::of(samples.iter().map(|sample| {
            [sample.time, join(sample.thread, sample.stack), sample.cpu_nanos << 1 | u64::from(sample.has_waited)]
        }));
    }

    pub(crate) fn frames(&self) -> impl Iterator<Item = Node> {
        self.frames.iter().map(|[word]| split(word)).map(|(parent, name)| Node { parent, name, qualifier: () })
    }

    pub(crate) fn samples(&self) -> impl Iterator<Item = StackSample> {
        self.samples.iter().map(|[time, place, weight]| {
            let (thread, stack) = split(place);
            StackSample { time, thread, stack, cpu_nanos: weight >> 1, has_waited: weight & 1 != 0 }
        })
    }

    pub(super) fn encode(&self) -> Vec<BodyValue<'_>> {
        let numbers = [self.page, self.earlier_functions, self.earlier_frames, self.lost].map(BodyValue::Uint);
        let rows = [self.frames.encode(), self.samples.encode()];
        numbers.into_iter().chain(rows).chain(self.functions.iter().map(|name| name.as_str().into())).collect()
    }

    pub(super) fn decode(values: &Values) -> Option<Self> {
        Some(Self {
            page: values.uint(0)?,
            earlier_functions: values.uint(1)?,
            earlier_frames: values.uint(2)?,
            lost: values.uint(3)?,
            frames: Rows::decode(values.get(4))?,
            samples: Rows::decode(values.get(5))?,
            functions: (6..values.len()).map(|index| values.text(index).into()).collect(),
        })
    }
}

/// Sampled allocations, each with whom it was charged to.
#[derive(Clone, Debug)]
pub struct AllocationBatch(Rows<3>);

impl AllocationBatch {
    /// A batch of these.
    pub fn of(allocations: &[(Allocation, Holder)]) -> Self {
        Self(Rows::of(allocations.iter().map(|(allocation, holder)| {
            let size = allocation.bytes << 1 | u64::from(allocation.is_held);
            [allocation.time, join(allocation.thread, holder.number()), size]
        })))
    }

    pub(crate) fn allocations(&self) -> impl Iterator<Item = (Allocation, Holder)> {
        self.0.iter().map(|[time, who, size]| {
            let (thread, holder) = split(who);
            (Allocation { time, thread, bytes: size >> 1, is_held: size & 1 != 0 }, Holder::numbered(holder))
        })
    }

    pub(super) fn encode(&self) -> Vec<BodyValue<'_>> {
        vec![self.0.encode()]
    }

    pub(super) fn decode(values: &Values) -> Option<Self> {
        Rows::decode(values.get(0)).map(Self)
    }
}

impl Holder {
    fn number(self) -> u32 {
        self.path << 1 | u32::from(self.is_inferred)
    }

    fn numbered(number: u32) -> Self {
        Self { path: number >> 1, is_inferred: number & 1 != 0 }
    }
}

/// One holder's running totals. In a ring file, its first values are changed in place with each sample.
#[derive(Clone, Debug, Default)]
pub struct HolderNote {
    /// Its `peak_bytes` hold only for the peak that `peak_time` names.
    pub holding: Holding,
    /// The latest peak when the holder last changed. At any later peak it held its `live_bytes`, so a new peak need
    /// not visit every holder.
    pub peak_time: i64,
    /// The path that this holder's path adds one name to. An inferred holder leaves this and the name to the other.
    pub parent: u32,
    /// That name.
    pub name: String,
}

impl HolderNote {
    /// The values that change.
    pub fn numbers(&self) -> [u64; 4] {
        let Holding { allocated_bytes, live_bytes, peak_bytes, .. } = self.holding;
        [allocated_bytes, live_bytes, peak_bytes, self.peak_time as u64]
    }

    /// Makes its `peak_bytes` those of the latest peak. Call this before its `live_bytes` change.
    pub fn catch_up(&mut self, latest_peak_time: i64) {
        if std::mem::replace(&mut self.peak_time, latest_peak_time) != latest_peak_time {
            self.holding.peak_bytes = self.holding.live_bytes;
        }
    }

    pub(super) fn encode(&self) -> Vec<BodyValue<'_>> {
        let numbers = self.numbers().into_iter().chain([self.holding.holder.number().into(), self.parent.into()]);
        numbers.map(BodyValue::Uint).chain([self.name.as_str().into()]).collect()
    }

    pub(super) fn decode(values: &Values) -> Option<Self> {
        let [allocated_bytes, live_bytes, peak_bytes, peak_time, holder, parent] = values.uints()?;
        let holding = Holding { holder: Holder::numbered(holder as u32), allocated_bytes, live_bytes, peak_bytes };
        Some(Self { holding, peak_time: peak_time as i64, parent: parent as u32, name: values.text(6).into() })
    }
}

impl HeapTotals {
    /// The values of its note, all of which a ring file changes in place.
    pub fn numbers(&self) -> [u64; 6] {
        [self.peak_time as u64, self.peak_bytes, self.live_bytes, self.allocated_bytes, self.initial_bytes, self.lost]
    }

    /// The reverse of [`numbers`](Self::numbers).
    pub fn of_numbers([peak_time, peak_bytes, live_bytes, allocated_bytes, initial_bytes, lost]: [u64; 6]) -> Self {
        Self { peak_time: peak_time as i64, peak_bytes, live_bytes, allocated_bytes, initial_bytes, lost }
    }

    pub(super) fn decode(values: &Values) -> Option<Self> {
        values.uints().map(Self::of_numbers)
    }
}
