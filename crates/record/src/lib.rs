//! The layout of everything that Tracewright records, and the decoder that turns it into events.
//!
//! Spans, device work, samples and threads' CPU times are all *records* in *chunks* of 64-bit
//! words. So are the call sites, threads and clock readings that give them meaning, which is why the
//! decoder needs the chunks and no running recorder.
//!
//! That part serves Tracewright's other crates. A program meets only [`Value`] and [`Thread`], which
//! those crates re-export:
//!
//! ```
//! use tracewright_record::Value;
//!
//! assert_eq!(Value::from(512), Value::Int(512));
//! assert_eq!(Value::from("007"), Value::Text("007".into()));
//! ```

mod decoder;
mod durations;
mod filter;
mod gpu;
mod integers;
mod layout;
mod sampled;
mod selector;
mod thread;
mod tree;
mod value;
mod wait;
mod word;

pub use thread::Thread;
pub use value::Value;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub mod frames;
    pub mod keys;
    pub mod vitals;

    pub use crate::decoder::{
        Decoder, DeviceWork, Event, Findings, RawValue, RecordReader, Sample, SimpleSpan, SimpleSpans, Sink, Window,
        split_text_form,
    };
    pub use crate::durations::Durations;
    pub use crate::filter::{DEFAULT_DEVICE_LEVEL, DEFAULT_MEMORY_BUDGET, Filter};
    pub use crate::gpu::{GpuLosses, GpuWork, Gpus, Operation, Shape};
    pub use crate::integers::Integers;
    pub use crate::layout::block::{FORK_MARK, FileCount, LINE_WORDS, Prefix, checksum};
    pub use crate::layout::body::{Body, BodyWriter, EncodedBody, first_short_text};
    pub use crate::layout::gpu::GpuBatch;
    pub use crate::layout::header::{Anchor, Header};
    pub use crate::layout::note::{DeviceAnchor, Drawing, Note, Piece, SiteNote, Subject, ThreadCpu, Track};
    pub use crate::layout::sampled::{AllocationBatch, HolderNote, StackBatch};
    pub use crate::layout::values::owned_values;
    pub use crate::layout::{
        Address, BodyValue, Head, Kind, MAX_SITE, NO_SITE, OFFSET_BITS, Record, SITE_BITS, WITHDRAWN, Word, records,
        split_ended_span,
    };
    pub use crate::level_and_mask_options;
    pub use crate::sampled::{
        Allocation, CUT_STACK, HEAP_TRACK, Heap, HeapTotals, Holder, Holding, MAX_STACK_DEPTH, MODULE_MARK, NO_STACKS,
        OFFSET_MARK, SAMPLED_BY_ANOTHER_LIBRARY, StackSample, Stacks,
    };
    pub use crate::selector::Selector;
    pub use crate::thread::thread;
    pub use crate::tree::{Node, Tree};
    pub use crate::value::{SHORT_TEXT_BYTES, prefix, value_as_text};
    pub use crate::wait::{Wait, WaitKind};
}
