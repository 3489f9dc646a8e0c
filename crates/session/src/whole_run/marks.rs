//! The events through which a request's work can lead elsewhere: the ends of links, lifetimes and their polls, events
//! with ids, and the requests themselves.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use tracewright_record::internal::keys::{self, CONSUMER, LIFETIME, PART_OF, POLL_OF, PRODUCER, REQUEST_IDS};
use tracewright_record::internal::{Address, Decoder, Event, Tree};
use tracewright_traceme::Value;
use tracewright_xplane::internal::{Identified, RequestId, Requests};

use super::stretches::Stretches;

/// How an event belongs to the one that leads to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tie {
    /// It is nested in it, on its thread.
    Inside,
    /// It is one of its polls.
    Poll,
    /// It was made in it, or has its id.
    Part,
    /// It takes up work that the other handed over.
    Link,
}

/// How an event stands to the requests that are asked about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// It is one of them, or may be chosen as an ordinary one of their name.
    Request,
    /// It has their name, and there are enough others to choose from.
    SpareRequest,
    None,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Handle {
    Link(u64),
    Lifetime(u64),
}

pub(super) struct Mark {
    pub(super) address: Address,
    /// Among the names of the tree that was given.
    pub(super) name: u32,
    pub(super) nanos: Range<u64>,
    pub(super) is_activity: bool,
    pub(super) is_open: bool,
    /// Whether it is a request that is asked about, or may be chosen as an ordinary one.
    pub(super) may_be_request: bool,
    /// Whether the ring has all that is inside it.
    pub(super) is_whole: bool,
    /// The marks that it leads to, by index.
    pub(super) leads_to: Vec<(u32, Tie)>,
    id: Option<RequestId>,
}

/// The marks during some nanoseconds. `role` says how an event that is no poll stands to the requests that are asked about.
pub(super) fn find(
    decoder: Decoder<'_>,
    during: &Stretches,
    mut role: impl FnMut(&Event<'_>) -> Role,
    names: &mut Tree<bool>,
) -> Vec<Mark> {
    let mut marks = Vec::<Mark>::new();
    let (mut offered, mut sought) = (HashMap::<Handle, u32>::default(), Vec::<(Handle, u32, Tie)>::new());
    // By thread, the marks around its latest event.
    let mut stacks = HashMap::<u64, Vec<u32>>::default();
    decoder.decode(&mut |event: &Event<'_>| {
        if !during.overlap(&event.nanos) {
            return;
        }
        let (index, mut id, mut is_marked, mut is_poll) = (marks.len() as u32, None::<RequestId>, false, false);
        let mut is_linked = false;
        for (key, value) in event.arguments() {
            let number = bits(&value);
            match (key, number) {
                (PRODUCER, Some(link)) => _ = offered.insert(Handle::Link(link), index),
                (LIFETIME, Some(lifetime)) => _ = offered.insert(Handle::Lifetime(lifetime), index),
                (CONSUMER, Some(link)) => sought.push((Handle::Link(link), index, Tie::Link)),
                (PART_OF, Some(lifetime)) => sought.push((Handle::Lifetime(lifetime), index, Tie::Part)),
                (POLL_OF, Some(lifetime)) => sought.push((Handle::Lifetime(lifetime), index, Tie::Poll)),
                _ if REQUEST_IDS.contains(&key) && id.is_none_or(|id| !id.names_a_request) => {
                    id = RequestId::new(&value, key != REQUEST_IDS[0]);
                }
                (keys::STEP_NUMBER, _) if event.name == keys::REQUEST && id.is_none() => {
                    id = RequestId::new(&value, false)
                }
                _ => continue,
            }
            (is_marked, is_poll) = (true, is_poll || key == POLL_OF);
            is_linked |= key.starts_with('_');
        }
        let role = if is_poll { Role::None } else { role(event) };
        let may_be_request = role == Role::Request;
        if !may_be_request && (!is_marked || role == Role::SpareRequest && !is_linked) {
            return;
        }
        if !event.is_activity {
            let stack = stacks.entry(event.thread.number()).or_default();
            while stack.pop_if(|outer| !contains(&marks[*outer as usize].nanos, &event.nanos)).is_some() {}
            if let Some(&outer) = stack.last() {
                marks[outer as usize].leads_to.push((index, Tie::Inside));
            }
            stack.push(index);
        }
        marks.push(Mark {
            address: event.address,
            name: names.name_number(event.name),
            nanos: event.nanos.clone(),
            is_activity: event.is_activity,
            is_open: event.is_clipped,
            may_be_request,
            is_whole: !event.is_partly_overwritten && during.cover(&event.nanos),
            leads_to: Vec::new(),
            id: if is_poll { None } else { id },
        });
    });
    for (handle, index, tie) in sought {
        if let Some(&from) = offered.get(&handle) {
            marks[from as usize].leads_to.push((index, tie));
        }
    }
    tie_by_ids(&mut marks);
    marks
}

/// Whether an event that begins no earlier than `outer` is inside it.
pub(super) fn contains(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    inner.start < outer.end && inner.end <= outer.end
}

fn tie_by_ids(marks: &mut [Mark]) {
    let identified = |(mark, number): (&Mark, u32)| {
        let (start_ns, end_ns) = (mark.nanos.start as i64, mark.nanos.end as i64);
        let (name, is_activity, is_step) = (mark.name, mark.is_activity, mark.may_be_request);
        Some(Identified { number, id: mark.id?, name, start_ns, end_ns, is_activity, is_step })
    };
    let mut with_ids: Vec<_> = marks.iter().zip(0..).filter_map(identified).collect();
    with_ids.sort_by_key(|event| (event.start_ns, Reverse(event.end_ns)));
    let mut requests = Requests::default();
    for event in with_ids {
        if let Some(whole) = requests.whole_of(event) {
            marks[whole as usize].leads_to.push((event.number, if event.is_activity { Tie::Part } else { Tie::Link }));
        }
    }
}

pub(super) fn bits(value: &Value<'_>) -> Option<u64> {
    match *value {
        Value::Int(number) => Some(number as u64),
        Value::Uint(number) => Some(number),
        _ => None,
    }
}
