//! What the incidents in many profiles have in common.
//!
//! An *incident* is a request that ran over a flight recorder's limit, a hang or a crash. A [`Census`] takes an
//! [`Extract`] of each profile, and counts each incident once in the cluster of its path. A snapshot lists its
//! incidents, so its events are read only to explain the few worst. The result is an [`Overview`].

mod census;
mod cluster;
mod common;
mod explain;
mod extract;
mod from_events;
mod incident;
mod overview;
mod source;
mod text;

pub use self::census::Census;
pub use self::extract::Extract;
pub use self::from_events::has_incidents_in_events;
pub use self::overview::{Contrast, Explanation, Group, Overview, Worst};
pub use self::source::Source;
pub use self::text::Account;
