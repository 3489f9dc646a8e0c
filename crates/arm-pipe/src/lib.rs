//! The packets of Arm NN's external profiling protocol, in both directions and with no I/O.
//!
//! The *client* is the profiled program. The *server* is the tool: gatord, which feeds
//! Arm Streamline, or `tracewright listen`. A capture file is one side's packets, back to back.
//!
//! ```
//! use tracewright_arm_pipe::{ByteOrder, ClientDecoder, ClientPacket, Metadata};
//!
//! let (hello, mut bytes) = (ClientPacket::Metadata(Metadata::new(4242, "server")), Vec::new());
//! hello.encode(ByteOrder::Little, &mut bytes)?;
//!
//! let mut decoder = ClientDecoder::new();
//! decoder.push(&bytes[..20]);
//! assert_eq!(decoder.next_packet()?, None);
//! decoder.push(&bytes[20..]);
//! assert_eq!(decoder.next_packet()?, Some(hello));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A decoder's memory follows the bytes that it is given, never a length that they claim.

mod bytes;
mod client;
mod declarations;
mod directory;
mod error;
mod frame;
mod kind;
mod metadata;
mod server;
mod socket;
mod text;
mod timeline;
mod values;
pub mod well_known;

pub use bytes::ByteOrder;
pub use client::{ClientDecoder, ClientPacket};
pub use declarations::{Declaration, TimelineDirectory};
pub use error::{DecodeError, EncodeError};
pub use kind::{MAX_BODY_BYTES, PacketKind, USUAL_PACKET_BYTES};
pub use metadata::Metadata;
pub use server::{ServerDecoder, ServerPacket};
pub use socket::{DEFAULT_SOCKET_NAME, padded_socket_name};
pub use text::{escape, unescape};
pub use timeline::{Message, RelationshipKind};
pub use tracewright_counters::{CounterClass, CounterInfo, CounterSet, Device, Directory, Interpolation};
pub use tracewright_guid::{Guid, StaticGuid};
pub use values::{CounterCapture, JobCapture, JobSelection, Selection};
