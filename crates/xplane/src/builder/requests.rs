//! Gives each request a row of its own, with its parts under it.
//!
//! An activity is on the line of the thread that ended it, so a request's wait in the queue, its prefill and its
//! decoding are scattered. Here they move to one line, where they nest and a viewer draws them one under another:
//!
//! ```text
//! request 7   [request..........................]
//!             [queue...][prefill][decode.......]
//! ```

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use tracewright_record::internal::keys::{LIFETIME, PRODUCER, REQUEST_IDS, TRIGGER};
use tracewright_record::internal::value_as_text;

use super::line::{FinishedLane, FinishedLine, sorted};
use super::names::Names;
use crate::catalog::Tables;
use crate::marks::{LinkKey, MarkKeys, Marks};
use crate::requests::{Identified, RequestId, Requests};
use crate::role::Role;
use crate::wire::{Field, number};
use crate::{Event, Value};

/// Viewers slow down with many more rows. The longest requests get them.
const MAX_ROWS: usize = 1000;
/// Sorting activities takes several times the memory of their events.
const MAX_ACTIVITIES: usize = 500_000;
const MAX_ID_CHARS: usize = 64;

/// What an activity can know its request by, besides an id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Handle {
    Link(LinkKey),
    Lifetime(u64),
}

struct Activity<'a> {
    field: Field<'a>,
    event: Event<'a>,
    /// The index of the line that it is on.
    line: usize,
    /// The index of its request, which is its own if it is no part.
    request: usize,
}

struct Request {
    activity: usize,
    id: Option<RequestId>,
    deserves_row: bool,
}

/// Whether a plane with these keys can have a request.
pub(super) fn could_be_in(keys: &Names) -> bool {
    REQUEST_IDS.iter().chain(&[PRODUCER, LIFETIME]).any(|key| keys.contains(key))
}

/// `tables` has the names that the events refer to.
pub(super) fn give_rows(lines: &mut Vec<FinishedLine>, tables: &Tables) {
    let mut activities = Vec::new();
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| line.may_hold_requests) {
        for field in line.lanes.iter().flat_map(FinishedLane::events) {
            if activities.len() == MAX_ACTIVITIES {
                return;
            }
            let event = Event::new(tables, field.bytes(number::LINE_EVENT).unwrap_or_default());
            activities.push(Activity { field, event, line: index, request: 0 });
        }
    }
    activities.sort_by_key(|activity| (activity.event.offset_ps(), Reverse(activity.event.duration_ps())));
    let requests = find_requests(&mut activities, &MarkKeys::in_catalog(tables.catalog(), true));

    let mut chosen: Vec<_> = (0..requests.len()).filter(|&index| requests[index].deserves_row).collect();
    chosen.sort_by_cached_key(|&index| {
        let event = &activities[requests[index].activity].event;
        Reverse((event.arguments().any(|(key, _)| key == TRIGGER), event.duration_ps()))
    });
    chosen.truncate(MAX_ROWS);
    chosen.sort_unstable();

    let (mut rows, mut changed_lines) = (vec![Vec::new(); chosen.len()], HashSet::default());
    let mut staying = vec![Vec::new(); lines.len()];
    for activity in &activities {
        match chosen.binary_search(&activity.request) {
            Ok(row) => {
                rows[row].push(activity.field);
                changed_lines.insert(activity.line);
            }
            Err(_) => staying[activity.line].push(activity.field),
        }
    }
    let row = |((fields, &request), place): ((Vec<_>, &usize), usize)| FinishedLine {
        name: row_name(&requests[request], &activities[requests[request].activity].event, place),
        role: Role::Activities,
        os_id: lines[activities[requests[request].activity].line].os_id,
        may_hold_requests: false,
        lanes: sorted(fields.into_iter(), true),
    };
    let rows: Vec<_> = rows.into_iter().zip(&chosen).zip(0..).map(row).collect();
    let rest: Vec<_> =
        changed_lines.into_iter().map(|line| (line, sorted(staying[line].iter().copied(), false))).collect();
    for (line, lanes) in rest {
        lines[line].lanes = lanes;
    }
    lines.extend(rows);
}

/// Goes through activities in order of start, and tells each its request.
///
/// A row has its request's [parts](crate::requests). It also shows the activities that began while the request was open
/// and that only its links or its lifetime lead to, unless their ids say that they are other requests.
fn find_requests(activities: &mut [Activity<'_>], keys: &MarkKeys) -> Vec<Request> {
    let (mut requests, mut by_id) = (Vec::<Request>::new(), Requests::default());
    let (mut by_handle, mut marks) = (HashMap::<Handle, usize>::default(), Marks::default());
    for index in 0..activities.len() {
        let event = activities[index].event;
        marks.read(&event, keys);
        let [start_ns, end_ns] = [event.offset_ps(), end_ps(&event)].map(|picos| picos / 1000);
        let (number, name) = (index as u32, event.name_id() as u32);
        let as_part = |id| Identified { number, id, name, start_ns, end_ns, is_activity: true, is_step: false };
        let whole = marks.request_id.and_then(|id| by_id.whole_of(as_part(id)));

        let shows_it = |&request: &usize| {
            let (whole, whole_id) = (&activities[requests[request].activity].event, requests[request].id);
            let is_another_request = marks
                .request_id
                .is_some_and(|own| whole_id.is_none_or(|other| own.hash != other.hash && own.names_a_request));
            event.offset_ps() < end_ps(whole) && whole.name_id() != event.name_id() && !is_another_request
        };
        let sought = marks.consumes.iter().copied().map(Handle::Link).chain(marks.part_of.map(Handle::Lifetime));
        let mut leading = sought.filter_map(|handle| by_handle.get(&handle).copied()).filter(shows_it);
        // A batch that several requests lead to belongs to none of them.
        let only_leading = leading.next().filter(|&first| leading.all(|other| other == first));

        let offered = marks.produces.iter().copied().map(Handle::Link).chain(marks.lifetime.map(Handle::Lifetime));
        let request = if let Some(request) = whole.map(|whole| activities[whole as usize].request).or(only_leading) {
            requests[request].deserves_row = true;
            request
        } else {
            let deserves_row = marks.request_id.is_some() && offered.clone().next().is_some();
            requests.push(Request { activity: index, id: marks.request_id, deserves_row });
            requests.len() - 1
        };
        by_handle.extend(offered.map(|handle| (handle, request)));
        activities[index].request = request;
    }
    requests
}

fn end_ps(event: &Event<'_>) -> i64 {
    event.offset_ps() + event.duration_ps()
}

/// A request without an id goes by its place among the rows.
fn row_name(request: &Request, event: &Event<'_>, place: usize) -> String {
    let is_its_id = |(key, value): &(&str, Value<'_>)| {
        REQUEST_IDS.contains(key) && RequestId::new(value, *key != REQUEST_IDS[0]) == request.id
    };
    match request.id.zip(event.arguments().find(is_its_id).and_then(|(_, value)| value_as_text(value))) {
        Some((id, text)) if id.names_a_request => format!("request {text:.MAX_ID_CHARS$}"),
        Some((_, text)) => format!("{} {text:.MAX_ID_CHARS$}", event.name()),
        None => format!("{} #{place}", event.name()),
    }
}
