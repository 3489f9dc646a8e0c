//! Turns what an Arm NN program sends, or a capture file of it, into a profile.
//!
//! ```no_run
//! let space = tracewright_arm_import::read(std::fs::File::open("capture.bin")?)?;
//! space.write_to(std::fs::File::create("capture.xplane.pb")?)?;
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

mod graph;
mod importer;
mod layers;
mod spans;
mod tracks;

pub use importer::{ImportError, Importer, MAX_STREAM_BYTES, read};

/// Texts are copied for each event or core that has them, so a peer's are cut to 1 KiB.
fn shorten(text: &mut String) {
    if let Some((end, _)) = text.char_indices().find(|&(at, _)| at >= 1024) {
        text.replace_range(end.., "…");
    }
}
