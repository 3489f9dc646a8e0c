//! Ties from a request to its parts. Unlike a link, a tie has no arrow and no wait.
//!
//! An async span's lifetime is tied to its polls, and to the lifetimes that were made in it. A step or an activity
//! with an id is tied to the events that begin while it is open and name that id. One of TensorFlow's steps is
//! tied to the events of its group.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::Link;
use super::anchors::Anchors;
use super::marks::{Marks, RequestId};

#[derive(Default)]
pub(super) struct Ties {
    /// Anchors by the id of their lifetime.
    lifetimes: HashMap<u64, u32>,
    /// Each with the id of the lifetime that it is a poll or a part of.
    parts: Vec<(u32, u64)>,
    named: Vec<Named>,
    /// The anchor of each group's step, and the other anchors with their groups.
    group_steps: HashMap<u64, u32>,
    grouped: Vec<(u32, u64)>,
}

struct Named {
    anchor: u32,
    id: RequestId,
    can_be_request: bool,
}

impl Ties {
    pub(super) fn add(&mut self, anchor: u32, marks: &Marks, id: Option<RequestId>, can_be_request: bool) {
        self.lifetimes.extend(marks.lifetime.map(|lifetime| (lifetime, anchor)));
        self.parts.extend(marks.poll_of.or(marks.part_of).map(|whole| (anchor, whole)));
        self.named.extend(id.map(|id| Named { anchor, id, can_be_request }));
    }

    pub(super) fn add_to_group(&mut self, anchor: u32, group: u64, is_step: bool) {
        if is_step {
            self.group_steps.insert(group, anchor);
        } else {
            self.grouped.push((anchor, group));
        }
    }

    pub(super) fn lifetime(&self, id: u64) -> Option<u32> {
        self.lifetimes.get(&id).copied()
    }

    /// Each tie has the whole as its producer and the part as its consumer. They are in order of producer.
    pub(super) fn pair(mut self, anchors: &Anchors<'_>) -> Vec<Link> {
        let tie = |whole: u32, part| Link { producer: whole, consumer: part, produced_ns: anchors[whole].start_ns };
        let of_lifetimes = self.parts.iter().filter_map(|&(part, whole)| Some(tie(self.lifetime(whole)?, part)));
        let mut ties: Vec<_> = of_lifetimes.filter(|tie| tie.producer != tie.consumer).collect();
        ties.extend(self.grouped.iter().filter_map(|&(part, group)| Some(tie(*self.group_steps.get(&group)?, part))));

        let order =
            |named: &Named| (named.id.hash, anchors[named.anchor].start_ns, Reverse(anchors[named.anchor].end_ns()));
        self.named.sort_by_key(order);
        for named in self.named.chunk_by(|a, b| a.id.hash == b.id.hash) {
            let mut request = None;
            for &Named { anchor, id, can_be_request } in named {
                let own = &anchors[anchor];
                let holds_it = |&request: &u32| {
                    own.start_ns < anchors[request].end_ns() && own.event.name() != anchors[request].event.name()
                };
                match request.filter(holds_it) {
                    Some(request) if id.names_a_request || own.is_activity() => ties.push(tie(request, anchor)),
                    None if can_be_request => request = Some(anchor),
                    _ => {}
                }
            }
        }
        ties.sort_unstable();
        ties.dedup();
        ties
    }
}
