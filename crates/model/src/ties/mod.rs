//! What leads from one span to another, and so which step each span belongs to.
//!
//! A *link* goes from a producer to a consumer, and viewers draw it as an arrow. A *tie* goes from a request to one of
//! its parts, and has no arrow and no wait.

mod graph;
mod id_map;
mod links;
mod owners;
mod parts;
mod stolen;
mod trail;

pub use self::graph::Link;
pub(crate) use self::graph::{Graph, Lead};
pub(crate) use self::owners::Owners;
pub use self::owners::Ownership;
pub use self::trail::Trail;
pub(crate) use self::trail::trail_of;
