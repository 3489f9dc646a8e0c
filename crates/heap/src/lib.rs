//! An allocator that counts, so that a profile can say which spans hold the memory.
//!
//! ```
//! use std::alloc::System;
//! use tracewright_heap::CountingAllocator;
//!
//! #[global_allocator]
//! static HEAP: CountingAllocator<System> = CountingAllocator::new(System);
//! # fn main() {}
//! ```
//!
//! Every session and flight recorder of that program then has the heap in it, and `tracewright summary PATH --memory`
//! shows it.

mod account;
mod allocator;
mod era;
mod marks;
mod nesting;
mod paths;
mod sampler;
mod sampling;
mod sums;
mod table;

pub use allocator::CountingAllocator;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::account::is_counting;
    pub use crate::sampler::HeapSampler;
}
