use std::sync::Arc;
use std::{fmt, mem};

use tracewright_arm_pipe::well_known::{END_CLASS, Label, START_CLASS, TYPE};
use tracewright_arm_pipe::{ClientPacket, EncodeError, Guid, Message, RelationshipKind, USUAL_PACKET_BYTES, escape};
use tracewright_guid::{GuidGenerator, StaticGuid};

use crate::outbox::Encoded;
use crate::shared::Shared;
use crate::{now_ns, system};

const BODY_BYTES: usize = USUAL_PACKET_BYTES - 8;

/// Writes timeline messages by hand, for what a [`Network`](crate::Network) does not describe.
///
/// It sends when 4 KiB have gathered, on [`commit`](Self::commit) and when it is dropped. It never
/// waits. While no tool is taking the timeline, what it would send is thrown away.
pub struct TimelineWriter {
    shared: Arc<Shared>,
    messages: Vec<Message>,
    bytes: usize,
    /// If its packets are to be kept rather than sent.
    collected: Option<Vec<Encoded>>,
}

/// When and where something happened.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    time_ns: u64,
    thread: u64,
}

impl Moment {
    pub(super) fn now(pid: u32) -> Self {
        Self { thread: system::thread_id(pid), time_ns: now_ns() }
    }
}

pub(super) fn next_guid() -> Guid {
    GuidGenerator::global().next().into()
}

impl TimelineWriter {
    pub(crate) fn live(shared: Arc<Shared>) -> Self {
        Self { shared, messages: Vec::new(), bytes: 0, collected: None }
    }

    pub(crate) fn collecting(shared: Arc<Shared>) -> Self {
        let mut writer = Self::live(shared);
        writer.collected = Some(Vec::new());
        writer
    }

    pub(crate) fn into_packets(mut self) -> Vec<Encoded> {
        self.commit();
        self.collected.take().unwrap_or_default()
    }

    /// Adds any message.
    ///
    /// # Errors
    ///
    /// If it is a label that is not ASCII.
    pub fn write(&mut self, message: Message) -> Result<(), EncodeError> {
        let bytes = message.encoded_len()?;
        if self.bytes + bytes > BODY_BYTES {
            self.commit();
        }
        self.bytes += bytes;
        self.messages.push(message);
        Ok(())
    }

    /// Declares an entity of a well-known type. For another type, [`write`](Self::write) the entity and
    /// [`tag`](Self::tag) it with the attribute `TYPE`.
    pub fn entity(&mut self, entity: impl Into<Guid>, kind: Label) {
        let entity = entity.into();
        self.add(Message::Entity(entity));
        self.mark_type(entity, kind);
    }

    /// Gives an entity a text, such as its `NAME`. What is not ASCII is [escaped](escape).
    pub fn tag(&mut self, entity: impl Into<Guid>, attribute: Label, text: &str) {
        let text = escape(text).into_owned();
        let guid = StaticGuid::of(&text).into();
        self.add(Message::Label { guid, text });
        self.relate(RelationshipKind::Label, entity.into(), guid, attribute.guid);
    }

    /// Says that `head` holds `tail`, as its `CHILD` for example.
    pub fn retain(&mut self, head: impl Into<Guid>, tail: impl Into<Guid>, attribute: Label) {
        self.relate(RelationshipKind::Retention, head.into(), tail.into(), attribute.guid);
    }

    /// Says that an entity begins now, on this thread.
    pub fn start(&mut self, entity: impl Into<Guid>) {
        self.event(entity.into(), START_CLASS, Moment::now(self.shared.host.metadata.pid));
    }

    /// Says that it ends.
    pub fn end(&mut self, entity: impl Into<Guid>) {
        self.event(entity.into(), END_CLASS, Moment::now(self.shared.host.metadata.pid));
    }

    /// Sends what has gathered.
    pub fn commit(&mut self) {
        let messages = mem::take(&mut self.messages);
        self.bytes = 0;
        if messages.is_empty() || self.collected.is_none() && !self.shared.is_timeline_live() {
            return;
        }
        let Some(packet) = self.shared.encode(&ClientPacket::TimelineMessages(messages)) else { return };
        match &mut self.collected {
            Some(collected) => collected.push(packet),
            None => _ = self.shared.offer(packet),
        }
    }

    pub(super) fn event(&mut self, entity: Guid, class: StaticGuid, Moment { time_ns, thread }: Moment) {
        let guid = next_guid();
        self.add(Message::Event { time_ns, thread, guid });
        self.relate(RelationshipKind::Execution, entity, guid, class);
    }

    pub(super) fn mark_type(&mut self, entity: Guid, kind: Label) {
        self.relate(RelationshipKind::Label, entity, kind.guid.into(), TYPE.guid);
    }

    fn relate(&mut self, kind: RelationshipKind, head: Guid, tail: Guid, attribute: StaticGuid) {
        self.add(Message::Relationship { kind, guid: next_guid(), head, tail, attribute: attribute.into() });
    }

    /// Only a label can be refused, and ours are escaped.
    pub(crate) fn add(&mut self, message: Message) {
        let _ = self.write(message);
    }
}

impl Drop for TimelineWriter {
    fn drop(&mut self) {
        self.commit();
    }
}

impl fmt::Debug for TimelineWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TimelineWriter").field("uncommitted", &self.messages).finish_non_exhaustive()
    }
}
