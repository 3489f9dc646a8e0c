//! The identifiers on Arm's timeline.
//!
//! A thing that exists once, such as a layer or an inference, takes the next
//! [`DynamicGuid`] of a sequence. A text has a [`StaticGuid`], its hash, so every
//! part of a program finds the same one without asking. The top bit tells them apart.
//!
//! ```
//! use tracewright_guid::{Guid, GuidGenerator, StaticGuid};
//!
//! const LAYER: StaticGuid = StaticGuid::of("layer");
//! assert_eq!(LAYER.to_string(), "ccdad13e4a72da0d");
//!
//! let (first, second) = (GuidGenerator::global().next(), GuidGenerator::global().next());
//! assert!(first < second && !Guid::from(first).is_static());
//! ```

mod generator;
mod hash;
mod kinds;

pub use generator::GuidGenerator;
pub use kinds::{DynamicGuid, Guid, StaticGuid};
