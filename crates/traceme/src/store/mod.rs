//! The recorder as Tracewright's other crates see it.
//!
//! | to | use |
//! |---|---|
//! | write a span or device work without a guard | [`Begun`] |
//! | write records that are no thread's | [`Log`] |
//! | follow each thread's own chunks | [`Follower`] |
//! | keep what is written until a stop | [`Capture`] |
//! | do anything else with what is written | [`Consumer`] |
//! | read what a consumer held | [`Records`], and its decoder |

mod begun;
mod capture;
mod records;

pub use self::begun::{Begun, Stamp, add_device_anchor, device_epoch};
pub use self::capture::{Capture, Room};
pub use self::records::Records;
pub use crate::recorder::chunk::{Chunk, ChunkId, Claim, Written};
pub use crate::recorder::consumer::{Consumer, Others, Reader};
pub use crate::recorder::follower::{Follower, follow_threads, unless_busy};
pub use crate::recorder::gate::listen_for_work;
pub use crate::recorder::heir::{record_in_children, record_in_no_children, start_if_due};
pub use crate::recorder::hub::{Hub, LULL, settle_losses, take_out, with_hub};
pub use crate::recorder::identity::Identity;
pub use crate::recorder::ledger::{Adopted, Holdings, LOST_IN_CAPTURES};
pub use crate::recorder::log::{Log, LogMemory};
pub use crate::recorder::losses::{Losses, Lost, Unsettled};
pub use crate::recorder::mirror::{Mirror, mirror_events};
pub use crate::recorder::plan::{ConsumerId, Plan};
pub use crate::recorder::scan::{OpenEvent, Scan};
pub use crate::recorder::site::Site;
pub use crate::recorder::writer::{mute_thread, on_first_record};
pub use crate::sync::Buffer;

/// Does what a first span must not have to do, since that span may come from an allocator or a signal's handler.
pub fn prepare_to_record() {
    tracewright_process::internal::learn_about_runtime();
    crate::clock::select();
    crate::secrets::prepare();
}
