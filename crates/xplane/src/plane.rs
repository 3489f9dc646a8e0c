use std::fmt;
use std::io::{self, Write};

use bytes::Bytes;
use prost::Message;

use crate::catalog::Tables;
use crate::error::Cause;
use crate::line::{EncodedLine, PROCESSES_STAT};
use crate::proto::XPlane;
use crate::reserved::as_given;
use crate::role::{self, Role};
use crate::wire::{self, number};
use crate::{Line, Value, check, stat};

/// The timelines of the host or of one device.
#[derive(Clone)]
pub struct Plane {
    name: String,
    pub(crate) tables: Tables,
    pub(crate) lines: Vec<EncodedLine>,
}

impl Plane {
    pub(crate) fn new(name: String, encoded_tables: Vec<u8>, lines: Vec<EncodedLine>) -> Self {
        Self { name, tables: Tables::new(encoded_tables), lines }
    }

    pub(crate) fn with_tables(tables: &XPlane, lines: Vec<EncodedLine>) -> Self {
        Self::new(tables.name.clone(), tables.encode_to_vec(), lines)
    }

    /// `message` is a part of `file`, which the lines go on sharing.
    pub(crate) fn decode(file: &Bytes, message: &[u8]) -> Result<Self, Cause> {
        let mut plane = Self::new(String::new(), Vec::new(), Vec::new());
        wire::try_each_field(message, |field| {
            if let Some(line) = field.bytes(number::PLANE_LINE) {
                plane.lines.push(EncodedLine::decode(file.slice_ref(line))?);
                return Ok(());
            }
            // Checked one at a time and not kept, since prost's tables take many times the file's bytes.
            if !field.bytes(number::PLANE_EVENT_METADATA).is_some_and(check::is_plain_name) {
                let checked = XPlane::decode(field.raw)?;
                if field.number == number::PLANE_NAME {
                    plane.name = checked.name;
                }
            }
            plane.tables.encoded.extend_from_slice(field.raw);
            Ok(())
        })?;
        plane.checked()
    }

    /// Checks the events of lines that have just been decoded, and gives the lines what the plane says of them.
    pub(crate) fn checked(mut self) -> Result<Self, Cause> {
        check::events(&mut self.lines)?;
        let [roles, processes] =
            [role::STAT, PROCESSES_STAT].map(|key| match self.stats().find(|&(name, _)| name == key) {
                Some((_, Value::Text(text))) => text.into_owned(),
                _ => String::new(),
            });
        for (line, letter) in self.lines.iter_mut().zip(roles.chars()) {
            line.role = Role::from_letter(letter);
        }
        for (line, process) in self.lines.iter_mut().zip(processes.split_whitespace()) {
            line.process = process.parse().unwrap_or(0);
        }
        Ok(self)
    }

    pub(crate) fn decode_tables(&self) -> XPlane {
        XPlane::decode(&*self.tables.encoded).expect("tables are built here or checked")
    }

    /// Facts about the whole plane, by name.
    pub(crate) fn stats(&self) -> impl Iterator<Item = (&str, Value<'_>)> {
        wire::repeated(&self.tables.encoded, number::PLANE_STAT)
            .filter_map(|message| stat::decode(message, &self.tables))
    }

    pub(crate) fn encoded_len(&self) -> usize {
        self.tables.encoded.len() + self.lines.iter().map(|line| wire::field_len(line.encoded_len())).sum::<usize>()
    }

    pub(crate) fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        write_prefix(out, number::SPACE_PLANE, self.encoded_len())?;
        out.write_all(&self.tables.encoded)?;
        for line in &self.lines {
            write_prefix(out, number::PLANE_LINE, line.encoded_len())?;
            line.pieces.iter().try_for_each(|piece| out.write_all(piece))?;
        }
        Ok(())
    }

    /// Such as `/host:CPU` or `/device:GPU:0`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The lines, in the file's order. Names may repeat. Samples of vitals, stacks and the heap are not among them,
    /// since they are no events of the program's; a summary has those.
    pub fn lines(&self) -> impl ExactSizeIterator<Item = Line<'_>> {
        self.lines[..self.lines_of_program()].iter().map(|encoded| Line { tables: &self.tables, encoded })
    }

    fn lines_of_program(&self) -> usize {
        self.lines.iter().rposition(|line| line.role.is_programs()).map_or(0, |last| last + 1)
    }
}

/// The lines of vitals, which [`Plane::lines`] leaves out.
pub fn vitals_lines(plane: &Plane) -> impl Iterator<Item = Line<'_>> {
    let others = plane.lines[plane.lines_of_program()..].iter();
    others.filter(|line| line.role == Role::Vitals).map(move |encoded| Line { tables: &plane.tables, encoded })
}

/// The keys of arguments, each after the id that [`visit_arguments`](crate::event::visit_arguments) has for it.
/// They are in no order, and some producers list texts among them.
pub fn argument_keys(plane: &Plane) -> impl Iterator<Item = (i64, &str)> {
    plane.tables.catalog().stat_names().map(|(id, stored)| (id, as_given(stored)))
}

/// The names of events, each after its [id](crate::Event::name_id), in no order.
pub fn event_names(plane: &Plane) -> impl Iterator<Item = (i64, &str)> {
    plane.tables.catalog().event_names()
}

/// Whether any of the plane's events has [shared arguments](crate::Event::shared_arguments).
pub fn has_shared_arguments(plane: &Plane) -> bool {
    plane.tables.catalog().has_shared_stats()
}

/// Whether the plane's table of names has this one. It reads no event.
pub fn has_event_named(plane: &Plane, name: &str) -> bool {
    event_names(plane).any(|(_, known)| known == name)
}

fn write_prefix(out: &mut dyn Write, number: u64, len: usize) -> io::Result<()> {
    let mut prefix = Vec::new();
    wire::put_prefix(&mut prefix, number, len);
    out.write_all(&prefix)
}

impl fmt::Debug for Plane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plane").field("name", &self.name).field("lines", &self.lines.len()).finish_non_exhaustive()
    }
}
