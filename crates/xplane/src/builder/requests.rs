//! Gives each request a row of its own, with its parts under it.
//!
//! An activity is on the line of the thread that ended it, so a request's wait in the queue, its prefill and its
//! decoding are scattered. Here they move to one line, where they nest and a viewer draws them one under another:
//!
//! ```text
//! request 7   [request..........................]
//!             [queue...][prefill][decode.......]
//! ```

use std::borrow::Cow;
use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use tracewright_record::internal::keys::{CONSUMER, LIFETIME, PART_OF, PRODUCER, REQUEST_IDS, TRIGGER};
use tracewright_record::internal::value_as_text;

use super::line::{FinishedLane, FinishedLine, sorted};
use super::names::Names;
use crate::catalog::Tables;
use crate::role::Role;
use crate::wire::{Field, number};
use crate::{Event, Value};

/// Viewers slow down with many more rows. The longest requests get them.
const MAX_ROWS: usize = 1000;
/// Sorting activities takes several times the memory of their events.
const MAX_ACTIVITIES: usize = 500_000;
const MAX_ID_CHARS: usize = 64;

/// What a part can know its request by.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Handle<'a> {
    Id(Cow<'a, str>),
    Link(u64),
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

struct Request<'a> {
    activity: usize,
    /// The key and the text of its id.
    id: Option<(&'a str, Cow<'a, str>)>,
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
    let requests = find_requests(&mut activities);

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
        name: row_name(&requests[request], activities[requests[request].activity].event.name(), place),
        role: Role::Activities,
        os_id: None,
        may_hold_requests: false,
        lanes: sorted(fields.into_iter(), true),
    };
    let rows: Vec<_> = rows.into_iter().zip(&chosen).zip(0..).map(row).collect();
    let rest: Vec<_> =
        changed_lines.into_iter().map(|line| (line, sorted(staying[line].iter().copied(), false))).collect();
    rest.into_iter().for_each(|(line, lanes)| lines[line].lanes = lanes);
    lines.extend(rows);
}

/// Goes through activities in order of start, and tells each its request.
fn find_requests<'a>(activities: &mut [Activity<'a>]) -> Vec<Request<'a>> {
    let (mut requests, mut by_handle) = (Vec::<Request<'a>>::new(), HashMap::<Handle<'a>, usize>::default());
    for index in 0..activities.len() {
        let event = activities[index].event;
        let Handles { id, offered, sought } = Handles::of(&event);
        let takes_it = |handle: &Handle<'a>, request: &Request<'a>| {
            let whole = &activities[request.activity].event;
            let is_open = event.offset_ps() < whole.offset_ps() + whole.duration_ps();
            let names_a_request = matches!((handle, &id), (Handle::Id(_), Some((key, _))) if *key != REQUEST_IDS[0]);
            let is_another_request = id.as_ref().is_some_and(|(key, own)| match &request.id {
                Some((_, other)) => own != other && (*key != REQUEST_IDS[0] || whole.name() == event.name()),
                None => true,
            });
            (is_open || names_a_request) && whole.name() != event.name() && !is_another_request
        };
        let found = sought.iter().filter_map(|handle| Some((handle, *by_handle.get(handle)?)));
        let mut found = found.filter(|&(handle, request)| takes_it(handle, &requests[request])).map(|(_, found)| found);
        // A batch that several requests lead to belongs to none of them.
        let whole = found.next().filter(|&first| found.all(|other| other == first));
        let request = whole.unwrap_or(requests.len());
        match whole {
            Some(whole) => requests[whole].deserves_row = true,
            None => {
                let deserves_row = id.is_some() && !offered.is_empty();
                by_handle.extend(id.as_ref().map(|(_, id)| (Handle::Id(id.clone()), request)));
                requests.push(Request { activity: index, id, deserves_row });
            }
        }
        by_handle.extend(offered.into_iter().map(|handle| (handle, request)));
        activities[index].request = request;
    }
    requests
}

#[derive(Default)]
struct Handles<'a> {
    id: Option<(&'a str, Cow<'a, str>)>,
    /// The links and the lifetime that its own parts may know it by.
    offered: Vec<Handle<'a>>,
    sought: Vec<Handle<'a>>,
}

impl<'a> Handles<'a> {
    fn of(event: &Event<'a>) -> Self {
        let mut handles = Self::default();
        for (key, value) in event.arguments() {
            let number = match value {
                Value::Int(number) => number as u64,
                Value::Uint(number) => number,
                _ => 0,
            };
            match key {
                PRODUCER => handles.offered.push(Handle::Link(number)),
                LIFETIME => handles.offered.push(Handle::Lifetime(number)),
                CONSUMER => handles.sought.push(Handle::Link(number)),
                PART_OF => handles.sought.push(Handle::Lifetime(number)),
                _ if REQUEST_IDS.contains(&key) && handles.id.is_none() => {
                    handles.id = value_as_text(value).map(|id| (key, id));
                }
                _ => {}
            }
        }
        handles.sought.extend(handles.id.as_ref().map(|(_, id)| Handle::Id(id.clone())));
        handles
    }
}

/// A request without an id goes by its place among the rows.
fn row_name(request: &Request<'_>, name: &str, place: usize) -> String {
    match &request.id {
        Some((key, id)) if *key == REQUEST_IDS[0] => format!("{name} {id:.MAX_ID_CHARS$}"),
        Some((_, id)) => format!("request {id:.MAX_ID_CHARS$}"),
        None => format!("{name} #{place}"),
    }
}
