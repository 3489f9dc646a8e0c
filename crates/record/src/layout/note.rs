//! Records that describe what other records refer to by id, or the capture as a whole, or that hold a batch of samples.

use std::time::Duration;

use super::BodyValue;
use super::Record;
use super::gpu::GpuBatch;
use super::sampled::{AllocationBatch, HolderNote, StackBatch};
use super::values::Values;
use crate::sampled::HeapTotals;
use crate::thread::thread;
use crate::{Thread, Value};

// A note's head has one of these where an event's has its site. A chunk's header has 0.
const SITE: u32 = 1;
const THREAD: u32 = 2;
const TRACK: u32 = 3;
const DEVICE_ANCHOR: u32 = 4;
const THREAD_CPU: u32 = 5;
const STACKS: u32 = 6;
const ALLOCATIONS: u32 = 7;
const HOLDER: u32 = 8;
const HEAP_TOTALS: u32 = 9;
const WARNING: u32 = 10;
const GPU: u32 = 11;
const PIECE: u32 = 12;
const TARGET: u32 = 13;

/// A description.
#[derive(Debug)]
pub enum Note {
    /// A call site.
    Site(SiteNote),
    /// The id of a call site of `tracing`, and its target.
    Target(u32, String),
    /// A thread that ended an activity, and may have no chunk of its own.
    Thread(Thread),
    /// A counter track. A later note with the same id replaces an earlier one.
    Track(Track),
    /// A device, and a reading of its clock.
    DeviceAnchor(DeviceAnchor),
    /// A thread's CPU time.
    ThreadCpu(ThreadCpu),
    /// Some stack samples.
    Stacks(StackBatch),
    /// Some sampled allocations.
    Allocations(AllocationBatch),
    /// The sampled bytes of one path of spans.
    Holder(HolderNote),
    /// The heap's exact figures.
    HeapTotals(HeapTotals),
    /// What a sampler has to tell the profile's reader. Equal ones count as one.
    Warning(String),
    /// Some work from GPUs.
    Gpu(GpuBatch),
    /// A part of a message that the decoder only puts together.
    Piece(Piece),
}

/// A part of a message. A ring file has no room in one place for a long one.
#[derive(Debug)]
pub struct Piece {
    /// The number of its message. Later messages have higher ones.
    pub message: u64,
    /// The length of that message.
    pub message_bytes: u64,
    /// Where in the message it starts.
    pub offset: u64,
    /// Its part of the message.
    pub bytes: Vec<u8>,
}

/// What is the same on every call of one macro.
#[derive(Debug)]
pub struct SiteNote {
    /// What its records' heads hold.
    pub id: u32,
    /// Without a name here, each record's first value is its name.
    pub name: Option<Box<str>>,
    /// The keys of a record's first values, some of which may be absent. Further values are pairs of key and value.
    pub keys: Vec<Box<str>>,
    /// Whether a key that is added later replaces the one that a span began with.
    pub has_unique_keys: bool,
}

/// A series of samples.
#[derive(Clone, Debug)]
pub struct Track {
    /// What its samples' heads hold.
    pub id: u32,
    /// What the viewer calls it.
    pub name: String,
    /// Empty if they are unknown.
    pub units: String,
    /// How its samples become points.
    pub drawing: Drawing,
    /// What it measures, which decides where it goes in a profile.
    pub subject: Subject,
}

/// What a track measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// One of the program's counters or statistics.
    Counter = 0,
    /// A vital of the process, its cgroup or the machine.
    Process = 1,
    /// A vital of one thread.
    Thread = 2,
    /// The size of the heap, which is drawn among the counters.
    Heap = 3,
}

/// Samples are running totals or levels, so that leaving some out costs detail and nothing else.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Drawing {
    /// A point is the sample less this base.
    Above(f64),
    /// A point is the mean of the values since the sample before.
    Mean {
        /// The running sum before the first sample.
        sum: f64,
        /// The running count before the first sample.
        count: u64,
    },
    /// A point is the rise for each second from its own time to the next sample's.
    Rate,
}

/// One moment on a device's clock and on the recorder's.
#[derive(Clone, Debug)]
pub struct DeviceAnchor {
    /// What the device's work holds as its first value.
    pub device: u64,
    /// The device's name.
    pub name: String,
    /// The device's clock.
    pub ticks: u64,
    /// The recorder's clock.
    pub stamp: u64,
}

/// The CPU time that one thread of the process used during a capture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThreadCpu {
    /// The system's id. 0 stands for all the threads that exited unseen.
    pub id: u64,
    /// The name of its line, or else the system's name for it.
    pub name: String,
    /// In user code and in the kernel.
    pub time: Duration,
    /// Whether it recorded anything.
    pub has_spans: bool,
}

impl Note {
    /// What goes in the place of its head's site, and its values.
    pub fn encode(&self) -> (u32, Vec<BodyValue<'_>>) {
        let uint = BodyValue::Uint;
        match self {
            Self::Site(SiteNote { id, name, keys, has_unique_keys }) => {
                let flags = u64::from(name.is_some()) | u64::from(*has_unique_keys) << 1;
                let fixed = [uint((*id).into()), uint(flags), name.as_deref().unwrap_or_default().into()];
                (SITE, fixed.into_iter().chain(keys.iter().map(|key| BodyValue::from(&**key))).collect())
            }
            Self::Target(site, target) => (TARGET, vec![uint((*site).into()), target.as_str().into()]),
            Self::Thread(thread) => {
                (THREAD, vec![uint(thread.number()), uint(thread.os_id().unwrap_or(0)), thread.name().into()])
            }
            Self::Track(Track { id, name, units, drawing, subject }) => {
                let mut values =
                    vec![uint((*id).into()), name.as_str().into(), units.as_str().into(), uint(*subject as u64)];
                match *drawing {
                    Drawing::Above(base) => values.push(base.into()),
                    Drawing::Mean { sum, count } => values.extend([sum.into(), uint(count)]),
                    Drawing::Rate => {}
                }
                (TRACK, values)
            }
            Self::DeviceAnchor(DeviceAnchor { device, name, ticks, stamp }) => {
                (DEVICE_ANCHOR, vec![uint(*device), name.as_str().into(), uint(*ticks), uint(*stamp)])
            }
            Self::ThreadCpu(ThreadCpu { id, name, time, has_spans }) => {
                let nanos = time.as_nanos() as u64;
                (THREAD_CPU, vec![uint(*id), name.as_str().into(), uint(nanos), uint((*has_spans).into())])
            }
            Self::Stacks(batch) => (STACKS, batch.encode()),
            Self::Allocations(batch) => (ALLOCATIONS, batch.encode()),
            Self::Holder(holder) => (HOLDER, holder.encode()),
            Self::HeapTotals(totals) => (HEAP_TOTALS, totals.numbers().map(uint).into()),
            Self::Warning(text) => (WARNING, vec![text.as_str().into()]),
            Self::Gpu(batch) => (GPU, batch.encode()),
            Self::Piece(Piece { message, message_bytes, offset, bytes }) => {
                (PIECE, vec![uint(*message), uint(*message_bytes), uint(*offset), BodyValue::Bytes(bytes)])
            }
        }
    }

    /// `None` if the note is damaged, or of an unknown kind.
    pub(crate) fn decode(record: &Record<'_>, values: &mut Values) -> Option<Self> {
        values.read(record)?;
        let id = values.uint(0);
        Some(match record.head.site() {
            SITE => Self::Site(SiteNote {
                id: id?.try_into().ok()?,
                name: (values.uint(1)? & 1 != 0).then(|| values.text(2).into()),
                keys: (3..values.len()).map(|index| values.text(index).into()).collect(),
                has_unique_keys: values.uint(1)? & 2 != 0,
            }),
            TARGET => Self::Target(id?.try_into().ok()?, values.text(1).into()),
            THREAD => Self::Thread(thread(id?, values.uint(1)?, values.text(2))),
            TRACK => Self::Track(Track {
                id: id?.try_into().ok()?,
                name: values.text(1).into(),
                units: values.text(2).into(),
                subject: *[Subject::Counter, Subject::Process, Subject::Thread, Subject::Heap]
                    .get(values.uint(3)? as usize)?,
                drawing: match (values.float(4), values.uint(5)) {
                    (Some(sum), Some(count)) => Drawing::Mean { sum, count },
                    (Some(base), None) => Drawing::Above(base),
                    (None, _) => Drawing::Rate,
                },
            }),
            DEVICE_ANCHOR => Self::DeviceAnchor(DeviceAnchor {
                device: id?,
                name: values.text(1).into(),
                ticks: values.uint(2)?,
                stamp: values.uint(3)?,
            }),
            THREAD_CPU => Self::ThreadCpu(ThreadCpu {
                id: id?,
                name: values.text(1).into(),
                time: Duration::from_nanos(values.uint(2)?),
                has_spans: values.uint(3)? != 0,
            }),
            STACKS => Self::Stacks(StackBatch::decode(values)?),
            ALLOCATIONS => Self::Allocations(AllocationBatch::decode(values)?),
            HOLDER => Self::Holder(HolderNote::decode(values)?),
            HEAP_TOTALS => Self::HeapTotals(HeapTotals::decode(values)?),
            WARNING => Self::Warning(values.text(0).into()),
            GPU => Self::Gpu(GpuBatch::decode(values)?),
            PIECE => {
                let Value::Bytes(bytes) = values.get(3)? else { return None };
                let [message, message_bytes, offset] = values.uints()?;
                Self::Piece(Piece { message, message_bytes, offset, bytes: bytes.into() })
            }
            _ => return None,
        })
    }
}
