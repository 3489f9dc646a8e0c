use crate::bytes::{Reader, Writer, check_text, string_len};
use crate::error::Problem;
use crate::{EncodeError, Guid};

/// A declaration on the timeline. Making the same one twice changes nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Message {
    /// A GUID stands for a text.
    Label {
        /// By convention, the text's hash.
        guid: Guid,
        /// ASCII.
        text: String,
    },
    /// A thing exists.
    Entity(Guid),
    /// A kind of event exists.
    EventClass {
        /// The class.
        guid: Guid,
        /// The label that names it.
        name: Guid,
    },
    /// Two things are related.
    Relationship {
        /// In which way.
        kind: RelationshipKind,
        /// The relationship's own.
        guid: Guid,
        /// From this ...
        head: Guid,
        /// ... to this.
        tail: Guid,
        /// A label or an event class that says more, or 0.
        attribute: Guid,
    },
    /// Something happened.
    Event {
        /// On the clock of [`CounterCapture::time_ns`](crate::CounterCapture::time_ns).
        time_ns: u64,
        /// The system's id for the thread. It is written in 32 bits.
        thread: u64,
        /// The event's own.
        guid: Guid,
    },
}

/// The type of a relationship.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RelationshipKind {
    /// The head holds the tail.
    Retention,
    /// The tail is an event in the head's life.
    Execution,
    /// Data flows from the head to the tail. Arm NN does not use it.
    Data,
    /// The tail is a label of the head.
    Label,
}

impl Message {
    /// The bytes that it takes in a packet.
    ///
    /// # Errors
    ///
    /// If it is a label that is not ASCII.
    pub fn encoded_len(&self) -> Result<usize, EncodeError> {
        match self {
            Self::Label { text, .. } => check_text(text).map(|()| 12 + string_len(text)),
            Self::Entity(_) => Ok(12),
            Self::EventClass { .. } => Ok(20),
            Self::Relationship { .. } => Ok(40),
            Self::Event { .. } => Ok(24),
        }
    }

    pub(crate) fn write(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        let mut write = |words: &[u32], guids: &[Guid]| {
            words.iter().for_each(|&word| writer.u32(word));
            guids.iter().for_each(|guid| writer.u64(guid.to_bits()));
        };
        match *self {
            Self::Label { guid, ref text } => {
                write(&[0], &[guid]);
                writer.string(text)?;
            }
            Self::Entity(guid) => write(&[1], &[guid]),
            Self::EventClass { guid, name } => write(&[2], &[guid, name]),
            Self::Relationship { kind, guid, head, tail, attribute } => {
                write(&[3, kind as u32], &[guid, head, tail, attribute]);
            }
            Self::Event { time_ns, thread, guid } => {
                writer.u32(4);
                writer.u64(time_ns);
                writer.u32(thread as u32);
                writer.u64(guid.to_bits());
            }
        }
        Ok(())
    }

    pub(crate) fn read(body: &mut Reader<'_>, has_wide_threads: bool) -> Result<Self, Problem> {
        let guid = |body: &mut Reader<'_>| body.u64().map(Guid::from_bits);
        Ok(match body.u32()? {
            0 => Self::Label { guid: guid(body)?, text: body.string()? },
            1 => Self::Entity(guid(body)?),
            2 => Self::EventClass { guid: guid(body)?, name: guid(body)? },
            3 => Self::Relationship {
                kind: *[
                    RelationshipKind::Retention,
                    RelationshipKind::Execution,
                    RelationshipKind::Data,
                    RelationshipKind::Label,
                ]
                .get(body.u32()? as usize)
                .ok_or("a relationship's type is unknown")?,
                guid: guid(body)?,
                head: guid(body)?,
                tail: guid(body)?,
                attribute: guid(body)?,
            },
            4 => Self::Event {
                time_ns: body.u64()?,
                thread: if has_wide_threads { body.u64()? } else { body.u32()?.into() },
                guid: guid(body)?,
            },
            _ => return Err("a message's id is unknown"),
        })
    }
}
