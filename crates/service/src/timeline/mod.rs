mod inference;
mod network;
mod writer;

pub use inference::{Execution, Inference};
pub use network::{Layer, Network, NetworkBuilder, Workload};
pub use writer::TimelineWriter;
