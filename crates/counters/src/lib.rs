//! One registry of counters, which profiles, Prometheus and Arm's tools all read.
//!
//! A counter is registered once, in a category, and then updated through a
//! [`Counter`] handle at the cost of one atomic operation. It keeps its total:
//! each reader that wants changes has a [`Sampler`] of its own.
//!
//! ```
//! use tracewright_counters::{CounterRegistry, CounterSpec};
//!
//! let registry = CounterRegistry::global();
//! registry.register_category("Decoder")?;
//! let tokens = registry.register_counter(CounterSpec::delta("Decoder", "Tokens", "Tokens generated"))?;
//!
//! let (mut often, mut seldom) = (registry.sampler(), registry.sampler());
//! tokens.add(5);
//! assert_eq!(often.delta(tokens.uid())?, 5);
//! tokens.increment();
//! assert_eq!((often.delta(tokens.uid())?, seldom.delta(tokens.uid())?, tokens.value()), (1, 6, 6));
//! # Ok::<(), tracewright_counters::CounterError>(())
//! ```
//!
//! The rules are those of Arm NN's counter directory, so that every counter can be sent to Streamline. Each breach is a
//! [`CounterError`], and changes nothing.
//!
//! | item | rule |
//! |---|---|
//! | a category, a counter set, units | Letters, digits and `_` |
//! | a device's or counter's name, a description | ASCII, not empty |
//! | names | Unique among the items of their kind. A counter's name is unique in its category. |
//! | a counter | Its category, and any device or set, are registered. Its multiplier is finite and not 0. |
//! | uids | One for each core, in a row, below 65535. Give the first with `uid`, or take the next free ones from 32768. |

mod catalog;
mod counter;
mod directory;
mod error;
mod id_map;
mod registry;
mod sampler;
mod spec;

pub use counter::Counter;
pub use directory::{CounterClass, CounterInfo, CounterSet, Device, Directory, Interpolation};
pub use error::{CounterError, Item};
pub use id_map::CounterIdMap;
pub use registry::CounterRegistry;
pub use sampler::{Reading, Sampler};
pub use spec::CounterSpec;
