use std::time::Duration;

/// How much one round of sampling reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Depth {
    /// `own_cpu` is the CPU time that the samplers' thread has used since the round before.
    WhatIsDue { own_cpu: Duration },
    /// For the start and the end of a recording, and for a snapshot.
    Everything,
}
