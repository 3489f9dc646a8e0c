use crate::EncodeError;
use crate::bytes::{Reader, Writer};
use crate::error::Problem;

/// What Arm NN leaves off the end: the last string's NUL and padding.
const LAST_WORD: [u8; 4] = [0; 4];

/// The layouts of the timeline's messages.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TimelineDirectory {
    /// 4.
    pub version: u8,
    /// The bytes of a GUID: 8.
    pub pointer_size: u8,
    /// The bytes of a thread's id: 4 or 8.
    pub thread_id_size: u8,
    /// One for each kind of message.
    pub declarations: Vec<Declaration>,
    /// Whether the packet lacks its last four bytes, as Arm NN's does.
    pub is_short: bool,
}

/// The layout of one kind of message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Declaration {
    /// The number that such a message begins with.
    pub id: u32,
    /// Its name.
    pub name: String,
    /// Its name for people.
    pub ui_name: String,
    /// A letter for each argument.
    pub types: String,
    /// The arguments' names, with commas between.
    pub argument_names: String,
}

impl TimelineDirectory {
    /// Arm NN's, to the byte, since that is what Streamline is known to take.
    pub fn standard() -> Self {
        let relationship = "relationshipType,relationshipGuid,headGuid,tailGuid,attributeGuid";
        let layouts = [
            ["declareLabel", "declare label", "ps", "guid,value"],
            ["declareEntity", "declare entity", "p", "guid"],
            ["declareEventClass", "declare event class", "pp", "guid,nameGuid"],
            ["declareRelationship", "declare relationship", "Ipppp", relationship],
            ["declareEvent", "declare event", "@tp", "timestamp,threadId,eventGuid"],
        ];
        let declare = |(texts, id): ([&str; 4], u32)| {
            let [name, ui_name, types, argument_names] = texts.map(String::from);
            Declaration { id, name, ui_name, types, argument_names }
        };
        let declarations = layouts.into_iter().zip(0..).map(declare).collect();
        Self { version: 4, pointer_size: 8, thread_id_size: 4, declarations, is_short: true }
    }

    pub(crate) fn write(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        writer.out.extend([self.version, self.pointer_size, self.thread_id_size]);
        writer.u32(self.declarations.len() as u32);
        for Declaration { id, name, ui_name, types, argument_names } in &self.declarations {
            writer.u32(*id);
            [name, ui_name, types, argument_names].into_iter().try_for_each(|text| writer.string(text))?;
        }
        if self.is_short && writer.out.ends_with(&LAST_WORD) {
            writer.out.truncate(writer.position() - LAST_WORD.len());
        }
        Ok(())
    }

    pub(crate) fn read(body: Reader<'_>) -> Result<Self, Problem> {
        let mut body = Reader { rest: &[body.rest, &LAST_WORD].concat(), order: body.order };
        let (version, pointer_size, thread_id_size) = (body.u8()?, body.u8()?, body.u8()?);
        if pointer_size != 8 || ![4, 8].contains(&thread_id_size) {
            return Err("GUIDs must have 8 bytes, and thread ids 4 or 8");
        }
        let count = body.u32()?;
        let declaration = |_| {
            let (id, name, ui_name) = (body.u32()?, body.string()?, body.string()?);
            Ok(Declaration { id, name, ui_name, types: body.string()?, argument_names: body.string()? })
        };
        let declarations = (0..count).map(declaration).collect::<Result<_, _>>()?;
        Ok(Self { version, pointer_size, thread_id_size, declarations, is_short: body.rest.is_empty() })
    }
}
