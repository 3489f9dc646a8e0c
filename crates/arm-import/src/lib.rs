//! Turns what an Arm NN program sends, or a capture file of it, into a profile.
//!
//! [`read`] takes a capture file, and an [`Importer`] takes a stream as it comes.
//!
//! ```
//! use tracewright_arm_pipe::{ByteOrder, ClientPacket, CounterCapture, Metadata};
//!
//! let mut file = Vec::new(); // as a program would have written it
//! ClientPacket::Metadata(Metadata::new(4242, "server")).encode(ByteOrder::Little, &mut file)?;
//! let sample = CounterCapture { time_ns: 1_000, values: vec![(4, 25)] };
//! ClientPacket::PeriodicCapture(sample).encode(ByteOrder::Little, &mut file)?;
//!
//! let space = tracewright_arm_import::read(&file[..])?;
//! let tracks = space.planes()[0].lines().flat_map(|line| line.events()).map(|sample| sample.name());
//! assert_eq!((space.host_name(), tracks.collect::<Vec<_>>()), (Some("server"), vec!["counter 4"]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | in the stream | in the profile |
//! |---|---|
//! | an inference | a step, named after its network if that has a name |
//! | a workload's execution | a span named after its layer, with its `backend` |
//! | a network's start and end | the instants `load` and `unload` |
//! | any other entity with a start and an end | a span with its name, or else its type |
//! | any other event | an instant with its class's name |
//! | a delta counter | a track of its total |
//! | an absolute counter | a track of its value |
//!
//! Declarations may come in any order, and more than once. Whatever cannot be
//! used is skipped, and the profile's warnings say what it was.

mod error;
mod graph;
mod importer;
mod layers;
mod spans;
mod tracks;

pub use error::{ImportError, MAX_STREAM_BYTES};
pub use importer::{Importer, read};

/// Texts are copied for each event or core that has them, so a peer's are cut to 1 KiB.
fn shorten(text: &mut String) {
    if let Some((end, _)) = text.char_indices().find(|&(at, _)| at >= 1024) {
        text.replace_range(end.., "…");
    }
}
