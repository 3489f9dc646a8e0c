use std::time::Duration;

/// How much one round of sampling reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Depth {
    /// `last_cost` is the CPU time that the sampler has used since the round before.
    WhatIsDue { last_cost: Duration },
    /// For the start and the end of a recording, and for a snapshot.
    Everything,
}
