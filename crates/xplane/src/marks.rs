//! The arguments that have a meaning to XProf or to us.

use tracewright_record::internal::keys;

use crate::by_id::ById;
use crate::catalog::Catalog;
use crate::event::visit_arguments;
use crate::requests::RequestId;
use crate::{Event, Plane, Value};

/// The two ends of a link have the same key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkKey {
    /// The file's own kind of link, or a negative number for a launch or a flow.
    pub kind: i16,
    /// The link's id among those of its kind.
    pub id: u64,
}

const LAUNCH: i16 = -1;
const FLOW: i16 = -2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Key {
    IsStep,
    StepNumber,
    StepName,
    Group,
    IsAsync,
    ProducerKind,
    ConsumerKind,
    Producer,
    Consumer,
    Correlation,
    Flow,
    PartlyOverwritten,
    Clipped,
    FromThread,
    Trigger,
    Lifetime,
    PollOf,
    PartOf,
    OwnId,
    RequestId,
}

/// The ids that one plane has for those arguments.
#[derive(Debug)]
pub struct MarkKeys {
    by_id: ById<Key>,
    /// A launch is on a host, and its work is not.
    is_host: bool,
}

impl MarkKeys {
    /// Reads the plane's table of keys.
    pub fn of(plane: &Plane) -> Self {
        Self::in_catalog(plane.tables.catalog(), plane.name().starts_with("/host:"))
    }

    pub(crate) fn in_catalog(catalog: &Catalog, is_host: bool) -> Self {
        let key = |name| match name {
            keys::IS_STEP => Some(Key::IsStep),
            keys::STEP_NUMBER => Some(Key::StepNumber),
            keys::STEP_NAME => Some(Key::StepName),
            keys::GROUP => Some(Key::Group),
            "_a" => Some(Key::IsAsync),
            keys::PRODUCER_KIND => Some(Key::ProducerKind),
            keys::CONSUMER_KIND => Some(Key::ConsumerKind),
            keys::PRODUCER => Some(Key::Producer),
            keys::CONSUMER => Some(Key::Consumer),
            keys::CORRELATION => Some(Key::Correlation),
            "flow" => Some(Key::Flow),
            keys::PARTLY_OVERWRITTEN => Some(Key::PartlyOverwritten),
            keys::OPEN_AT_STOP => Some(Key::Clipped),
            keys::FROM_THREAD => Some(Key::FromThread),
            keys::TRIGGER => Some(Key::Trigger),
            keys::LIFETIME => Some(Key::Lifetime),
            keys::POLL_OF => Some(Key::PollOf),
            keys::PART_OF => Some(Key::PartOf),
            _ if name == keys::REQUEST_IDS[0] => Some(Key::OwnId),
            _ if keys::REQUEST_IDS.contains(&name) => Some(Key::RequestId),
            _ => None,
        };
        Self { by_id: catalog.stat_names().filter_map(|(id, name)| Some((id, key(name)?))).collect(), is_host }
    }

    /// Whether an event of the plane may name one of TensorFlow's steps.
    pub fn has_step_names(&self) -> bool {
        self.by_id.iter().any(|(_, &key)| key == Key::StepName)
    }

    /// Whether an event of the plane may be a snapshot's trigger.
    pub fn has_trigger(&self) -> bool {
        self.by_id.iter().any(|(_, &key)| key == Key::Trigger)
    }
}

/// What those arguments say of one event.
#[derive(Debug, Default)]
pub struct Marks {
    /// Whether its producer marked it as a step.
    pub is_step: bool,
    /// The file's number for a step.
    pub step_number: Option<i64>,
    /// Whether it has TensorFlow's name for a step.
    pub has_step_name: bool,
    /// TensorFlow's id of the step that it belongs to.
    pub group: Option<u64>,
    /// Whether it overlaps the other events of its line without nesting.
    pub is_async: bool,
    /// Whether a ring had overwritten some of what is inside it.
    pub is_partly_overwritten: bool,
    /// Whether it was still open at the end.
    pub is_clipped: bool,
    /// For an activity with a link that has changed thread: the system's id of the thread that began it.
    pub from_thread: Option<i64>,
    /// Whether its snapshot was saved because of it.
    pub is_trigger: bool,
    /// The id of the lifetime that it is.
    pub lifetime: Option<u64>,
    /// The id of the lifetime that it is a poll of.
    pub poll_of: Option<u64>,
    /// The id of the lifetime that it was made in.
    pub part_of: Option<u64>,
    /// The id of the request that it is, or is a part of. A key such as `request` outweighs `id`.
    pub request_id: Option<RequestId>,
    /// The links that leave it.
    pub produces: Vec<LinkKey>,
    /// The links that reach it.
    pub consumes: Vec<LinkKey>,
}

impl Marks {
    /// Replaces these marks with an event's own, and keeps their memory.
    #[inline(always)]
    pub fn read(&mut self, event: &Event<'_>, keys: &MarkKeys) {
        self.produces.clear();
        self.consumes.clear();
        (self.is_step, self.step_number, self.has_step_name, self.group) = (false, None, false, None);
        (self.is_async, self.is_partly_overwritten, self.is_trigger) = (false, false, false);
        (self.is_clipped, self.from_thread) = (false, None);
        (self.lifetime, self.poll_of, self.part_of, self.request_id) = (None, None, None, None);
        let (mut producer_kind, mut consumer_kind, mut launch, mut flow) = (0, 0, None, None);
        visit_arguments(
            event,
            |id| keys.by_id.get(id).copied(),
            #[inline(always)]
            |key, value| {
                let bits = match (key, &value) {
                    (Key::RequestId, _) => return self.request_id = RequestId::new(&value, true),
                    (Key::OwnId, _) if self.request_id.is_some_and(|id| id.names_a_request) => return,
                    (Key::OwnId, _) => return self.request_id = RequestId::new(&value, false),
                    (Key::StepName, _) => return self.has_step_name = true,
                    (_, &Value::Int(number)) => number as u64,
                    (_, &Value::Uint(number)) => number,
                    _ => return,
                };
                match key {
                    Key::IsStep => self.is_step = bits != 0,
                    Key::StepNumber => self.step_number = Some(bits as i64),
                    Key::Group => self.group = Some(bits),
                    Key::IsAsync => self.is_async = bits != 0,
                    Key::ProducerKind => producer_kind = bits as i16 & i16::MAX,
                    Key::ConsumerKind => consumer_kind = bits as i16 & i16::MAX,
                    Key::Producer => self.produces.push(LinkKey { kind: 0, id: bits }),
                    Key::Consumer => self.consumes.push(LinkKey { kind: 0, id: bits }),
                    Key::Correlation => launch = Some(LinkKey { kind: LAUNCH, id: bits }),
                    Key::Flow => flow = Some(bits),
                    Key::PartlyOverwritten => self.is_partly_overwritten = true,
                    Key::Clipped => self.is_clipped = true,
                    Key::FromThread => self.from_thread = Some(bits as i64),
                    Key::Trigger => self.is_trigger = true,
                    Key::Lifetime => self.lifetime = Some(bits),
                    Key::PollOf => self.poll_of = Some(bits),
                    Key::PartOf => self.part_of = Some(bits),
                    Key::StepName | Key::OwnId | Key::RequestId => {}
                }
            },
        );
        for key in &mut self.produces {
            key.kind = producer_kind;
        }
        for key in &mut self.consumes {
            key.kind = consumer_kind;
        }
        if let Some(launch) = launch {
            if keys.is_host { &mut self.produces } else { &mut self.consumes }.push(launch);
        }
        // On an asynchronous event, `flow` names the event and is not an arrow.
        if let Some(bits) = flow
            && !self.is_async
        {
            let key = LinkKey { kind: FLOW, id: bits >> 2 };
            if bits & 1 != 0 {
                self.consumes.push(key);
            }
            if bits & 2 != 0 {
                self.produces.push(key);
            }
        }
        // The number of `step!("request", n)` is its id.
        if let (None, Some(number)) = (self.request_id, self.step_number)
            && event.name() == "request"
        {
            self.request_id = RequestId::new(&Value::Int(number), true);
        }
    }
}
