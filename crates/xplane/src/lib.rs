//! XSpace, the profile format of XProf, JAX and TensorFlow.
//!
//! A [`Space`] has a plane for the host and for each device, a plane has a line
//! for each thread or stream, and a line has events. An event has arguments, which
//! the format calls stats. Events stay encoded in memory: the builder encodes them
//! as they come, and the reader visits them in place, so a profile takes about as
//! much memory as its file.
//!
//! ```
//! use std::time::Instant;
//! use tracewright_xplane::{Space, SpaceBuilder, Value};
//!
//! let mut builder = SpaceBuilder::new(Instant::now());
//! let mut line = builder.host_plane().line(1, "main");
//! line.add_event("matmul", 1_000..5_000, [("m", Value::from(512))]);
//!
//! let mut file = Vec::new();
//! builder.finish(Instant::now()).write_to(&mut file)?;
//!
//! let space = Space::decode(file)?;
//! let line = space.planes()[0].lines().next().unwrap();
//! let event = line.events().next().unwrap();
//! assert_eq!((line.name(), event.name(), event.duration_ps()), ("main", "matmul", 4_000_000));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod builder;
mod by_id;
mod catalog;
mod check;
mod environment;
mod error;
mod event;
mod join;
mod line;
mod marks;
mod other_formats;
mod plane;
#[allow(missing_docs)]
#[rustfmt::skip]
mod proto;
mod requests;
mod reserved;
mod role;
mod sampled;
mod screen;
mod skim;
mod sorted_events;
mod space;
mod stat;
mod trim;
mod whole_run;
mod wire;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::builder::gpu::GpuGaps;
    pub use crate::builder::lanes::Lanes;
    pub use crate::builder::op_name::display_name as operation_type;
    pub use crate::builder::plane::COUNTERS_LINE;
    pub use crate::builder::prepared::{
        add_prepared, move_prepared, name_id, name_of_id, plane_at, plane_index, prepare_argument,
    };
    pub use crate::builder::records::{Added, DeviceTally, EventWriter, MAX_DISTINCT_NAMES, add_records};
    pub use crate::builder::sampled::{add_heap, add_stacks};
    pub use crate::builder::{HOST_PLANE, THREAD_VITALS_PLANE, add_vital, set_thread_id, tally};
    pub use crate::by_id::ById;
    pub use crate::environment::{
        CaptureFacts, LastSnapshot, add_fact, add_warning, counts_losses, fact, has_environment, has_uneven_counters,
        is_snapshot, last_snapshot, lasted_nanos, process_id, program, thread_cpu, worst_incident_nanos,
    };
    pub use crate::event::{may_have_arguments, visit_arguments, visit_texts};
    pub use crate::join::{Joiner, NO_SPAN_NAMED, NOTHING_RECORDED, Part, join_own, own_title, system_ids};
    pub use crate::line::{
        estimated_events, holds_vitals, line_id, may_have_text, process_of, sections, thread_of_activities,
    };
    pub use crate::marks::{LinkKey, MarkKeys, Marks};
    pub use crate::plane::{argument_keys, event_names, has_event_named, has_shared_arguments, vitals_lines};
    pub use crate::requests::{Identified, RequestId, Requests};
    pub use crate::sampled::heap::{has_heap, heap};
    pub use crate::sampled::stacks::{has_stacks, stacks};
    pub use crate::screen::{Screen, is_screened, screened, shown_texts};
    pub use crate::skim::skim;
    pub use crate::sorted_events::SortedEvents;
    pub use crate::space::{ENVIRONMENT_PLANE, check_start};
    pub use crate::wire::{put_bytes, put_fixed, put_integer, put_message, put_packed};

    /// What a profile says of its whole run.
    pub mod whole_run {
        pub use crate::whole_run::*;
    }

    /// The types that prost generates from the schema.
    pub mod proto {
        pub use crate::proto::*;
    }
}

pub use builder::{LineBuilder, PlaneBuilder, SpaceBuilder};
pub use error::DecodeError;
pub use event::Event;
pub use line::Line;
pub use plane::Plane;
pub use space::Space;
pub use tracewright_record::Value;
