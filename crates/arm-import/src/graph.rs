//! The timeline's declarations, and what they say of each entity once all have come.
//!
//! Labels are known by their text, since the same text has another GUID on another platform.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use tracewright_arm_pipe::well_known::{
    self, BACKEND_ID, CHILD, DROPPED_PACKETS, END_OF_LIFE, EXECUTION_OF, NAME, NETWORK, START_OF_LIFE, TYPE,
};
use tracewright_arm_pipe::{Guid, Message, RelationshipKind, unescape};

#[derive(Debug)]
pub(crate) struct Graph {
    labels: HashMap<Guid, String>,
    class_names: HashMap<Guid, Guid>,
    moments: HashMap<Guid, Moment>,
    /// Type, head, tail and attribute.
    relationships: Vec<(RelationshipKind, Guid, Guid, Guid)>,
    /// Events that had the GUID of an earlier one.
    pub(crate) clashes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Moment {
    pub(crate) time_ns: u64,
    pub(crate) thread: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Entity<'a> {
    pub(crate) kind: Option<&'a str>,
    pub(crate) name: Option<&'a str>,
    pub(crate) backend: Option<&'a str>,
    pub(crate) dropped_packets: Option<&'a str>,
    pub(crate) parent: Option<Guid>,
    pub(crate) execution_of: Option<Guid>,
    pub(crate) start: Option<&'a Moment>,
    pub(crate) end: Option<&'a Moment>,
}

#[derive(Debug, Default)]
pub(crate) struct Entities<'a> {
    /// In order of first mention.
    all: Vec<(Guid, Entity<'a>)>,
    places: HashMap<Guid, usize>,
    /// Children with more than one parent, and all of those.
    pub(crate) disputed: HashMap<Guid, Vec<Guid>>,
    /// Events that are neither a start nor an end, with their entities and their classes' names.
    pub(crate) other_events: HashMap<Guid, (Guid, Option<&'a str>, Moment)>,
}

/// A stream that lost its first packets still has the usual GUIDs, if it is from Linux.
impl Default for Graph {
    fn default() -> Self {
        let (labels, class_names, moments) = Default::default();
        let mut graph = Self { labels, class_names, moments, relationships: Vec::new(), clashes: 0 };
        for message in well_known::messages() {
            graph.add(message);
        }
        graph
    }
}

impl Graph {
    pub(crate) fn add(&mut self, message: Message) {
        match message {
            Message::Label { guid, text } => {
                if let Entry::Vacant(place) = self.labels.entry(guid) {
                    crate::shorten(place.insert(unescape(&text)));
                }
            }
            Message::EventClass { guid, name } => _ = self.class_names.insert(guid, name),
            Message::Relationship { kind, head, tail, attribute, .. } => {
                self.relationships.push((kind, head, tail, attribute));
            }
            Message::Event { time_ns, thread, guid } => match self.moments.entry(guid) {
                Entry::Vacant(place) => _ = place.insert(Moment { time_ns, thread }),
                Entry::Occupied(first) => self.clashes += u64::from(first.get().time_ns != time_ns),
            },
            _ => {}
        }
    }

    pub(crate) fn entities(&self) -> Entities<'_> {
        let (mut all, text) = (Entities::default(), |guid| self.labels.get(&guid).map(String::as_str));
        for &(kind, head, tail, attribute) in &self.relationships {
            match (kind, text(attribute)) {
                (RelationshipKind::Label, Some(what)) => {
                    let Entity { kind, name, backend, dropped_packets, .. } = all.mention(head);
                    for (label, field) in
                        [(TYPE, kind), (NAME, name), (BACKEND_ID, backend), (DROPPED_PACKETS, dropped_packets)]
                    {
                        if what == label.text {
                            *field = field.or(text(tail));
                        }
                    }
                }
                (RelationshipKind::Retention, Some(what)) if what == CHILD.text => {
                    let first = *all.mention(tail).parent.get_or_insert(head);
                    if first != head {
                        all.disputed.entry(tail).or_insert_with(|| vec![first]).push(head);
                    }
                }
                (RelationshipKind::Retention, Some(what)) if what == EXECUTION_OF.text => {
                    all.mention(tail).execution_of.get_or_insert(head);
                }
                (RelationshipKind::Execution, _) => {
                    let Some(moment) = self.moments.get(&tail) else { continue };
                    match self.class_names.get(&attribute).and_then(|&name| text(name)) {
                        Some(class) if class == START_OF_LIFE.text => _ = all.mention(head).start.get_or_insert(moment),
                        Some(class) if class == END_OF_LIFE.text => _ = all.mention(head).end.get_or_insert(moment),
                        class => _ = all.other_events.insert(tail, (head, class, *moment)),
                    }
                }
                _ => {}
            }
        }
        all
    }
}

impl<'a> Entities<'a> {
    pub(crate) fn mention(&mut self, guid: Guid) -> &mut Entity<'a> {
        let place = *self.places.entry(guid).or_insert_with(|| {
            self.all.push((guid, Entity::default()));
            self.all.len() - 1
        });
        &mut self.all[place].1
    }

    pub(crate) fn place(&self, guid: Guid) -> Option<usize> {
        self.places.get(&guid).copied()
    }

    pub(crate) fn get(&self, guid: Option<Guid>) -> Option<&Entity<'a>> {
        Some(&self.all[self.place(guid?)?].1)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Guid, &Entity<'a>)> + Clone {
        self.all.iter().map(|(guid, entity)| (*guid, entity))
    }

    /// The time of the first event that is not a network's load.
    pub(crate) fn earliest_ns(&self) -> Option<u64> {
        let lives =
            self.iter().flat_map(|(_, entity)| [if entity.is(NETWORK) { None } else { entity.start }, entity.end]);
        lives
            .flatten()
            .chain(self.other_events.values().map(|(_, _, moment)| moment))
            .map(|moment| moment.time_ns)
            .min()
    }

    pub(crate) fn of_kind(&self, kind: well_known::Label) -> impl Iterator<Item = (Guid, &Entity<'a>)> {
        self.iter().filter(move |(_, entity)| entity.is(kind))
    }
}

impl Entity<'_> {
    pub(crate) fn is(&self, kind: well_known::Label) -> bool {
        self.kind == Some(kind.text)
    }
}
