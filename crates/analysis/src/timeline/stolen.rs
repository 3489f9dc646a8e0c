//! Finds work that a thread took up for one request while it was in the middle of another.
//!
//! A rayon thread that waits in `join` runs any job that is ready, so that job's spans nest inside the waiting
//! request's. They are *stolen* if they are a request of the same name, or if only such a request leads to them:
//!
//! ```text
//! thread 1   [request 1  [join  [request 2's job.....]   ]  ]
//! thread 2        [request 2 ---^                          ]
//! ```

use std::iter::successors;

use super::Step;
use super::anchors::{Anchors, NONE};
use super::links::Sources;

/// Steps are seldom nested deeper than this, and a search for the request around a span goes no further.
const MAX_STEPS_AROUND: usize = 16;

/// Marks stolen anchors, and takes them out of the anchors around them.
pub(super) fn find(anchors: &mut Anchors<'_>, steps: &[Step], sources: impl FnOnce() -> Sources) {
    if steps.len() < 2 || anchors.all.iter().all(|anchor| anchor.parent == NONE) {
        return;
    }
    let sources = sources();
    // Places in the list of steps: for each anchor its own or its owner's, and for each step the one around it.
    let mut owners = vec![NONE; anchors.all.len()];
    let mut outer = vec![NONE; steps.len()];
    steps.iter().zip(0..).for_each(|(step, index)| owners[step.anchor as usize] = index);
    for index in anchors.by_start() {
        let anchor = &mut anchors.all[index as usize];
        let host = owners.get(anchor.parent as usize).copied().unwrap_or(NONE);
        let hosts = || {
            let outwards = successors(Some(host), |&step| outer.get(step as usize).copied());
            outwards.take(MAX_STEPS_AROUND).filter_map(|step| steps.get(step as usize))
        };
        if let Some(own) = steps.get(owners[index as usize] as usize) {
            anchor.is_stolen = hosts().any(|host| host.series == own.series && host.number != own.number);
            outer[owners[index as usize] as usize] = if anchor.is_stolen { NONE } else { host };
        } else {
            let askers = || sources.of(index).map(|source| owners[source as usize]).filter(|&asker| asker != NONE);
            let is_host = |asker: u32| hosts().any(|host| host.anchor == steps[asker as usize].anchor);
            let is_rival =
                |asker: &Step| anchor.start_ns < asker.end_ns() && hosts().any(|host| host.series == asker.series);
            let thief = askers().find(|&asker| is_rival(&steps[asker as usize])).filter(|_| !askers().any(is_host));
            owners[index as usize] =
                thief.or(Some(host).filter(|&host| host != NONE)).or(askers().next()).unwrap_or(NONE);
            anchor.is_stolen = thief.is_some();
        }
        if anchor.is_stolen {
            anchor.parent = NONE;
        }
    }
}
