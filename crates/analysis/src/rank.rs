//! A process's place in a job of several.

use std::collections::BTreeMap;

use tracewright_record::internal::keys::program::{JOB, RANK, WORLD_SIZE};
use tracewright_xplane::Space;
use tracewright_xplane::internal::program;

/// Which of a job's processes a profile is of.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Rank {
    /// The job's name, if the process or its launcher gave one. PyTorch's traces do not.
    pub job: Option<String>,
    /// The process's number, from 0.
    pub rank: u32,
    /// How many processes the job has, if that is known.
    pub world_size: Option<u32>,
}

impl Rank {
    /// `None` if the profile declares no rank, or its job has only one process.
    pub fn of(space: &Space) -> Option<Self> {
        let mut facts: BTreeMap<_, _> = program(space).collect();
        let [rank, world_size] = [RANK, WORLD_SIZE].map(|key| facts.get(key)?.parse().ok());
        if world_size == Some(1) {
            return None;
        }
        Some(Self { job: facts.remove(JOB), rank: rank?, world_size })
    }
}
