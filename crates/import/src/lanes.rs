//! Async spans that share an id are a family, and nest. Families that overlap in time go on different lanes, which
//! become lines of their own, so that no span seems to be inside another family's.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem;

use crate::staged::Staged;

const MAX_LANES: usize = 10_000;

/// Takes the events, unless they need too many lanes. `families` has, for each, the place of its family's first.
pub(crate) fn spread(events: &mut Vec<Staged>, families: &[usize]) -> Option<Vec<Vec<Staged>>> {
    let mut ends = vec![i64::MIN; events.len()];
    for (event, &first) in events.iter().zip(families) {
        ends[first] = ends[first].max(event.nanos.end);
    }
    let mut firsts: Vec<_> = (0..events.len()).filter(|&place| families[place] == place).collect();
    firsts.sort_by_key(|&first| events[first].nanos.start);

    // The heap has each lane once, with the time from which it is free.
    let (mut lane_of, mut lanes) = (vec![0; events.len()], BinaryHeap::new());
    for first in firsts {
        let is_free = lanes.peek().is_some_and(|&Reverse((end, _))| end <= events[first].nanos.start);
        lane_of[first] = if is_free { lanes.pop()?.0.1 } else { lanes.len() };
        lanes.push(Reverse((ends[first], lane_of[first])));
    }
    (lanes.len() <= MAX_LANES).then(|| {
        let mut spread: Vec<_> = lanes.iter().map(|_| Vec::new()).collect();
        for (event, &first) in mem::take(events).into_iter().zip(families) {
            spread[lane_of[first]].push(event);
        }
        spread
    })
}
