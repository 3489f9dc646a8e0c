//! The arguments that have a meaning to XProf or to us.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use tracewright_record::internal::{keys, value_as_text};
use tracewright_xplane::internal::{stat_names, visit_integers};
use tracewright_xplane::{Event, Plane, Value};

use crate::sharing;

/// The two ends of a link have the same key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LinkKey {
    /// The file's own kind of link, or one of those below.
    pub(super) kind: i16,
    pub(super) id: u64,
}

const LAUNCH: i16 = -1;
const FLOW: i16 = -2;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Key {
    Root,
    StepNumber,
    Group,
    Async,
    ProducerKind,
    ConsumerKind,
    Producer,
    Consumer,
    Correlation,
    Flow,
    Partial,
    Trigger,
    Lifetime,
    PollOf,
    PartOf,
}

/// The ids that one plane has for those arguments.
pub(super) struct Keys {
    by_id: HashMap<i64, Key>,
    /// A bit for each id modulo 64, which spares nearly every other argument the lookup.
    sieve: u64,
    pub(super) has_async: bool,
    pub(super) has_lifetimes: bool,
    pub(super) has_step_names: bool,
    /// Whether an event may have an id of its own, and whether one may name its request.
    has_ids: bool,
    names_requests: bool,
}

impl Keys {
    pub(super) fn of(plane: &Plane) -> Self {
        let key = |name| match name {
            keys::IS_STEP => Some(Key::Root),
            keys::STEP_NUMBER => Some(Key::StepNumber),
            keys::GROUP => Some(Key::Group),
            "_a" => Some(Key::Async),
            keys::PRODUCER_KIND => Some(Key::ProducerKind),
            keys::CONSUMER_KIND => Some(Key::ConsumerKind),
            keys::PRODUCER => Some(Key::Producer),
            keys::CONSUMER => Some(Key::Consumer),
            keys::CORRELATION => Some(Key::Correlation),
            "flow" => Some(Key::Flow),
            keys::PARTLY_OVERWRITTEN => Some(Key::Partial),
            keys::TRIGGER => Some(Key::Trigger),
            keys::LIFETIME => Some(Key::Lifetime),
            keys::POLL_OF => Some(Key::PollOf),
            keys::PART_OF => Some(Key::PartOf),
            _ => None,
        };
        let by_id: HashMap<_, _> = stat_names(plane).filter_map(|(id, name)| Some((id, key(name)?))).collect();
        let sieve = by_id.keys().fold(0, |sieve, id| sieve | 1 << (id & 63));
        let [has_async, has_lifetimes] = [Key::Async, Key::Lifetime].map(|key| by_id.values().any(|&has| has == key));
        let has_any = |wanted: &[&str]| stat_names(plane).any(|(_, name)| wanted.contains(&name));
        let (has_ids, names_requests) = (has_any(&keys::REQUEST_IDS), has_any(&keys::REQUEST_IDS[1..]));
        Self {
            by_id,
            sieve,
            has_async,
            has_lifetimes,
            has_step_names: has_any(&[keys::STEP_NAME]),
            has_ids,
            names_requests,
        }
    }

    /// The id of the request that an event is, or is a part of. Only a step or an activity can be a request.
    #[inline]
    pub(super) fn request_id(&self, event: &Event<'_>, can_be_request: bool) -> Option<RequestId> {
        let may_have_one = self.names_requests || (self.has_ids && can_be_request);
        may_have_one.then(|| RequestId::of(event)).flatten().filter(|id| can_be_request || id.names_a_request)
    }

    #[inline(always)]
    fn visit(&self, event: &Event<'_>, each: impl FnMut(Key, u64)) {
        visit_integers(
            event,
            |id| if self.sieve >> (id & 63) & 1 == 1 { self.by_id.get(&id).copied() } else { None },
            each,
        );
    }

    pub(super) fn is_async(&self, event: &Event<'_>) -> bool {
        let mut is_async = false;
        self.visit(event, |key, value| is_async |= key == Key::Async && value != 0);
        is_async
    }
}

/// A hash of an id's text, so that 7 and "7" are one request.
#[derive(Clone, Copy, Debug)]
pub(super) struct RequestId {
    pub(super) hash: u64,
    /// Whether its key says that it is a request's id, as `request` does and `id` does not.
    pub(super) names_a_request: bool,
}

impl RequestId {
    fn of(event: &Event<'_>) -> Option<Self> {
        let ids = || event.arguments().filter(|(key, _)| keys::REQUEST_IDS.contains(key));
        let number = || event.arguments().find(|&(key, _)| key == keys::STEP_NUMBER && event.name() == "request");
        let (key, value) = ids().max_by_key(|&(key, _)| key != keys::REQUEST_IDS[0]).or_else(number)?;
        Some(Self {
            hash: FixedState::default().hash_one(value_as_text(value)?),
            names_a_request: key != keys::REQUEST_IDS[0],
        })
    }
}

#[derive(Debug, Default)]
pub(super) struct Marks {
    pub(super) is_step: bool,
    pub(super) step_number: Option<i64>,
    pub(super) group: Option<u64>,
    pub(super) is_async: bool,
    pub(super) is_partly_overwritten: bool,
    pub(super) is_trigger: bool,
    /// The ids of the lifetime that it is, that it is a poll of, and that it was made in.
    pub(super) lifetime: Option<u64>,
    pub(super) poll_of: Option<u64>,
    pub(super) part_of: Option<u64>,
    pub(super) produces: Vec<LinkKey>,
    pub(super) consumes: Vec<LinkKey>,
}

impl Marks {
    /// Replaces these with an event's own.
    #[inline(always)]
    pub(super) fn read(&mut self, event: &Event<'_>, keys: &Keys, is_host: bool) {
        (self.is_step, self.step_number, self.is_async) = (false, None, false);
        (self.is_partly_overwritten, self.is_trigger, self.group) = (false, false, None);
        (self.lifetime, self.poll_of, self.part_of) = (None, None, None);
        self.produces.clear();
        self.consumes.clear();
        let (mut producer_kind, mut consumer_kind, mut launch, mut flow) = (0, 0, None, None);
        keys.visit(event, |key, value| match key {
            Key::Root => self.is_step = value != 0,
            Key::StepNumber => self.step_number = Some(value as i64),
            Key::Group => self.group = Some(value),
            Key::Async => self.is_async = value != 0,
            Key::ProducerKind => producer_kind = value as i16 & i16::MAX,
            Key::ConsumerKind => consumer_kind = value as i16 & i16::MAX,
            Key::Producer => self.produces.push(LinkKey { kind: 0, id: value }),
            Key::Consumer => self.consumes.push(LinkKey { kind: 0, id: value }),
            Key::Correlation => launch = Some(LinkKey { kind: LAUNCH, id: value }),
            Key::Flow => flow = Some(value),
            Key::Partial => self.is_partly_overwritten = true,
            Key::Trigger => self.is_trigger = true,
            Key::Lifetime => self.lifetime = Some(value),
            Key::PollOf => self.poll_of = Some(value),
            Key::PartOf => self.part_of = Some(value),
        });
        self.produces.iter_mut().for_each(|key| key.kind = producer_kind);
        self.consumes.iter_mut().for_each(|key| key.kind = consumer_kind);
        if let Some(launch) = launch {
            if is_host { &mut self.produces } else { &mut self.consumes }.push(launch);
        }
        // On an asynchronous event, it names the event and is not an arrow.
        if let Some(bits) = flow.filter(|_| !self.is_async) {
            let key = LinkKey { kind: FLOW, id: bits >> 2 };
            self.consumes.extend((bits & 1 != 0).then_some(key));
            self.produces.extend((bits & 2 != 0).then_some(key));
        }
    }
}

/// What TensorFlow calls the step that an event stands for.
pub(super) fn step_name<'a>(event: &Event<'a>) -> Option<Cow<'a, str>> {
    event.arguments().find(|&(key, _)| key == keys::STEP_NAME).and_then(|(_, name)| value_as_text(name))
}

/// The arguments that an event's program gave it, as a reader may [see them](sharing::shown).
pub(crate) fn program_arguments<'a>(event: &Event<'a>) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
    let event = *event;
    recorded_arguments(&event).map(move |(key, value)| (key, sharing::shown(&event, key, value)))
}

/// The arguments that an event's program gave it, for comparing and never for showing.
pub(super) fn recorded_arguments<'a>(event: &Event<'a>) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
    const MARKS: [&str; 5] =
        [keys::STEP_NUMBER, keys::OPEN_AT_STOP, keys::OPEN_BEFORE_START, keys::PARTLY_OVERWRITTEN, keys::TRIGGER];
    event.arguments().filter(|(key, _)| !(key.starts_with('_') || MARKS.contains(key) || keys::USAGE.contains(key)))
}

/// The same for several events, as text.
pub(crate) fn arguments_as_text(events: &[Event<'_>]) -> Vec<(String, String)> {
    let arguments = events.iter().flat_map(program_arguments);
    arguments.filter_map(|(key, value)| Some((key.into(), value_as_text(value)?.into()))).collect()
}

/// An argument's value, if it is a number.
pub(crate) fn number(value: &Value<'_>) -> Option<f64> {
    match *value {
        Value::Int(value) => Some(value as f64),
        Value::Uint(value) => Some(value as f64),
        Value::Float(value) => Some(value),
        _ => None,
    }
}
