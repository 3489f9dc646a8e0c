//! A request that waited for a GPU. CUDA spins while it waits, so the vitals take that time for computing.

use super::{Case, Cause, Diagnosis, MOST, part_of_excess};
use crate::names::is_wait_for_gpu;
use crate::slowest::anatomy::Anatomy;
use crate::slowest::{Relation, WaitedOn};

/// `None` unless the calls that wait for a GPU have most of the excess.
pub(super) fn verdict(case: &Case<'_>) -> Option<Diagnosis> {
    let waited_ns = case.beyond_typical(|anatomy: &Anatomy<'_>| {
        let costs = [Relation::Inside, Relation::Linked].into_iter().flat_map(|relation| anatomy.costs(relation));
        let waits = costs.filter(|&(&path, _)| is_wait_for_gpu(case.paths.name(path)));
        waits.map(|(_, cost)| cost.self_ps() as f64 / 1000.0).sum()
    });
    if waited_ns < MOST * case.excess_ns() {
        return None;
    }
    let evidence = format!("it waited for the GPU for {}", part_of_excess(waited_ns, case.excess_ns()));
    Some(Diagnosis { waited_on: Some(WaitedOn::Device), ..Diagnosis::new(Cause::Waiting, evidence) })
}
