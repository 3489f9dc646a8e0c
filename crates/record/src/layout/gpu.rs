//! The note that holds a batch of work from GPUs.
//!
//! Like [stack samples](super::sampled), batches are written in *pages*. A page numbers its texts and its operations
//! afresh, and a batch brings those that it is the first to use. A piece of work then takes four words:
//!
//! ```text
//!  63                        32 31                         0
//! | the stamp of its start                                  |
//! | its nanoseconds, or all ones if it had not finished     |
//! | operation                  | correlation id             |
//! | annotation                 | ticks since launch / 1024  |
//! ```

use super::BodyValue;
use super::rows::{Rows, join, split};
use super::values::Values;
use crate::gpu::{GpuLosses, GpuWork, Operation, Shape};

const TICKS_IN_A_UNIT_OF_WAITING: u64 = 1024;
const UNFINISHED: u64 = u64::MAX;

// The kinds of operation.
const KERNEL: u32 = 0;
const COPY: u32 = 1;
const FILL: u32 = 2;
const GRAPH: u32 = 3;

impl Operation {
    /// The words that a batch keeps. They are also quicker to hash than its fields.
    #[inline]
    pub fn to_row(&self) -> [u64; 7] {
        let (kind, [x, y, z, shared, registers]) = match self.shape {
            Shape::Kernel { grid, block, registers, shared_bytes: [fixed, added] } => {
                let axis = |axis: usize| join(grid[axis], block[axis]);
                (KERNEL, [axis(0), axis(1), axis(2), join(fixed, added), registers.into()])
            }
            Shape::Copy(bytes) => (COPY, [bytes, 0, 0, 0, 0]),
            Shape::Fill(bytes) => (FILL, [bytes, 0, 0, 0, 0]),
            Shape::Graph => (GRAPH, [0; 5]),
        };
        [join(kind, self.name), join(self.device, self.stream), x, y, z, shared, registers]
    }

    fn of_row([what, place, x, y, z, shared, registers]: [u64; 7]) -> Option<Self> {
        let ((kind, name), (device, stream), axes) = (split(what), split(place), [x, y, z].map(split));
        let shape = match kind {
            KERNEL => Shape::Kernel {
                grid: axes.map(|(grid, _)| grid),
                block: axes.map(|(_, block)| block),
                registers: registers as u32,
                shared_bytes: split(shared).into(),
            },
            COPY => Shape::Copy(x),
            FILL => Shape::Fill(x),
            GRAPH => Shape::Graph,
            _ => return None,
        };
        Some(Self { name, device, stream, shape })
    }
}

/// Work from GPUs, with the texts and operations that it is the first of its page to use.
#[derive(Clone, Debug, Default)]
pub struct GpuBatch {
    /// What has been lost since the batch before.
    pub losses: GpuLosses,
    /// The stamp at which that was found.
    pub collected: u64,
    /// No other page of the recording has this number. A batch that has only losses has 0.
    pub(crate) page: u64,
    /// The stamp of the latest launch that has work on an earlier page, or 0.
    pub(crate) last_earlier_launch: u64,
    /// How many texts and operations the page had before, which shows whether a batch is missing.
    pub(crate) earlier: [u64; 2],
    /// A page's text 0 is empty, and is in no batch.
    pub(crate) texts: Vec<String>,
    operations: Rows<7>,
    work: Rows<4>,
}

impl GpuBatch {
    /// The empty first batch of a page.
    pub fn first_of(page: u64, last_earlier_launch: u64) -> Self {
        Self { page, last_earlier_launch, ..Self::default() }
    }

    /// The empty batch that follows this one on its page.
    #[must_use]
    pub fn successor(&self) -> Self {
        let earlier = [self.earlier[0] + self.texts.len() as u64, self.earlier[1] + self.operations.len() as u64];
        Self { earlier, ..Self::first_of(self.page, self.last_earlier_launch) }
    }

    /// Returns the text's number on the page.
    pub fn add_text(&mut self, text: String) -> u32 {
        self.texts.push(text);
        (self.earlier[0] + self.texts.len() as u64) as u32
    }

    /// Takes an operation's [row](Operation::to_row), and returns its number on the page.
    pub fn add_operation(&mut self, row: [u64; 7]) -> u32 {
        self.operations.push(row);
        (self.earlier[1] + self.operations.len() as u64 - 1) as u32
    }

    /// Adds work that was launched at this stamp.
    #[inline]
    pub fn add_work(&mut self, work: &GpuWork, launched: u64) {
        let waited = work.start.saturating_sub(launched).div_ceil(TICKS_IN_A_UNIT_OF_WAITING);
        self.work.push([
            work.start,
            work.nanos.unwrap_or(UNFINISHED),
            join(work.operation, work.correlation_id),
            join(work.annotation, waited.try_into().unwrap_or(u32::MAX)),
        ]);
    }

    /// How many pieces of work it has.
    #[inline]
    pub fn work_count(&self) -> usize {
        self.work.len()
    }

    /// `None` for one of an unknown kind.
    pub(crate) fn operations(&self) -> impl Iterator<Item = Option<Operation>> {
        self.operations.iter().map(Operation::of_row)
    }

    /// Each piece of work, with a stamp from just before its launch.
    pub(crate) fn work(&self) -> impl Iterator<Item = (GpuWork, u64)> {
        self.work.iter().map(|[start, nanos, what, launch]| {
            let ((operation, correlation_id), (annotation, waited)) = (split(what), split(launch));
            let nanos = (nanos != UNFINISHED).then_some(nanos);
            let launched = start.saturating_sub(u64::from(waited) * TICKS_IN_A_UNIT_OF_WAITING);
            (GpuWork { start, nanos, operation, annotation, correlation_id }, launched)
        })
    }

    pub(super) fn encode(&self) -> Vec<BodyValue<'_>> {
        let (GpuLosses { dropped, mistimed, unstored }, [texts, operations]) = (self.losses, self.earlier);
        let numbers =
            [self.page, self.last_earlier_launch, texts, operations, self.collected, dropped, mistimed, unstored]
                .map(BodyValue::Uint);
        let rows = [self.operations.encode(), self.work.encode()];
        numbers.into_iter().chain(rows).chain(self.texts.iter().map(|text| text.as_str().into())).collect()
    }

    pub(super) fn decode(values: &Values) -> Option<Self> {
        let [page, last_earlier_launch, texts, operations, collected, dropped, mistimed, unstored] = values.uints()?;
        Some(Self {
            losses: GpuLosses { dropped, mistimed, unstored },
            collected,
            page,
            last_earlier_launch,
            earlier: [texts, operations],
            operations: Rows::decode(values.get(8))?,
            work: Rows::decode(values.get(9))?,
            texts: (10..values.len()).map(|index| values.text(index).into()).collect(),
        })
    }
}
