//! CUPTI's numbers, the byte offsets of the fields that the tracer reads, and the reading of one record.
//!
//! A record's size grows from release to release, but these offsets are the same from CUDA 11.8 to 13. The checks
//! against other people's tools compare each with NVIDIA's headers.

#![allow(missing_docs)]

use tracewright_record::internal::Shape;

pub const DRIVER_API: u32 = 1;
pub const API_ENTER: u32 = 0;
pub const FLUSH_FORCED: u32 = 1;
pub const MULTIPLE_SUBSCRIBERS: u32 = 39;

// In the data of a callback.
pub const CALLBACK_SITE: usize = 0;
pub const CALLBACK_CORRELATION: usize = 64;

/// Where one kind of record has the fields that all kinds have. The kind itself is a `u32` at 0.
#[derive(Clone, Copy, Debug)]
pub struct Fields {
    pub kind: u32,
    pub start: usize,
    pub end: usize,
    pub device: usize,
    pub stream: usize,
    pub correlation: usize,
}

/// CUPTI's other kind of record for kernels would have them run one at a time.
pub const KERNEL: Fields = Fields { kind: 10, start: 16, end: 24, device: 40, stream: 48, correlation: 92 };
pub const COPY: Fields = Fields { kind: 1, start: 16, end: 24, device: 32, stream: 40, correlation: 44 };
pub const PEER_COPY: Fields = Fields { kind: 22, correlation: 60, ..COPY };
pub const FILL: Fields = Fields { kind: 2, ..COPY };
/// It takes the place of the records of a graph's nodes, if other code in the process asks for it. The tracer never
/// does: asking after a graph has been launched crashes that graph's next launch.
pub const GRAPH: Fields = Fields { kind: 51, start: 8, end: 16, device: 24, stream: 36, correlation: 4 };

pub const TRACED_KINDS: [u32; 4] = [KERNEL.kind, COPY.kind, PEER_COPY.kind, FILL.kind];

pub const KERNEL_REGISTERS: usize = 6;
pub const KERNEL_GRID: usize = 52;
pub const KERNEL_BLOCK: usize = 64;
pub const KERNEL_STATIC_SHARED: usize = 76;
pub const KERNEL_DYNAMIC_SHARED: usize = 80;
pub const KERNEL_NAME: usize = 104;
pub const COPY_DIRECTION: usize = 4;
/// In a copy of either kind, and in a memset.
pub const BYTES: usize = 8;

/// What one record says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkRecord {
    pub name: Name,
    pub shape: Shape,
    pub device: u32,
    pub stream: u32,
    pub correlation: u32,
    /// By CUPTI's clock. Both are 0 if the work had not finished.
    pub start: u64,
    pub end: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    /// The address of a kernel's name, which CUPTI keeps, or 0.
    At(usize),
    Fixed(&'static str),
}

impl WorkRecord {
    /// `record` starts with a record. `None` if that is of another kind, or is cut short.
    #[inline]
    pub fn read(record: &[u8]) -> Option<Self> {
        let u32_at = |offset| bytes_at(record, offset).map(u32::from_ne_bytes);
        let u64_at = |offset| bytes_at(record, offset).map(u64::from_ne_bytes);
        let axes_at = |offset| Some([u32_at(offset)?, u32_at(offset + 4)?, u32_at(offset + 8)?]);
        let (fields, name, shape) = match u32_at(0)? {
            kind if kind == KERNEL.kind => {
                let name = Name::At(usize::from_ne_bytes(bytes_at(record, KERNEL_NAME)?));
                let shape = Shape::Kernel {
                    grid: axes_at(KERNEL_GRID)?,
                    block: axes_at(KERNEL_BLOCK)?,
                    registers: u16::from_ne_bytes(bytes_at(record, KERNEL_REGISTERS)?).into(),
                    shared_bytes: [u32_at(KERNEL_STATIC_SHARED)?, u32_at(KERNEL_DYNAMIC_SHARED)?],
                };
                (KERNEL, name, shape)
            }
            kind if kind == COPY.kind => {
                (COPY, name_of_copy(*record.get(COPY_DIRECTION)?), Shape::Copy(u64_at(BYTES)?))
            }
            kind if kind == PEER_COPY.kind => (PEER_COPY, Name::Fixed("MemcpyP2P"), Shape::Copy(u64_at(BYTES)?)),
            kind if kind == FILL.kind => (FILL, Name::Fixed("Memset"), Shape::Fill(u64_at(BYTES)?)),
            kind if kind == GRAPH.kind => (GRAPH, Name::Fixed("CUDA graph"), Shape::Graph),
            _ => return None,
        };
        Some(Self {
            name,
            shape,
            device: u32_at(fields.device)?,
            stream: u32_at(fields.stream)?,
            correlation: u32_at(fields.correlation)?,
            start: u64_at(fields.start)?,
            end: u64_at(fields.end)?,
        })
    }
}

#[inline]
fn bytes_at<const N: usize>(record: &[u8], offset: usize) -> Option<[u8; N]> {
    record.get(offset..)?.first_chunk().copied()
}

/// These are the names that XProf knows. A CUDA array counts as the device's memory.
fn name_of_copy(direction: u8) -> Name {
    Name::Fixed(match direction {
        1 | 3 => "MemcpyH2D",
        2 | 4 => "MemcpyD2H",
        5..=8 => "MemcpyD2D",
        9 => "MemcpyH2H",
        10 => "MemcpyP2P",
        _ => "Memcpy",
    })
}
