use std::fmt;
use std::io::{self, Write};

use bytes::Bytes;
use once_cell::sync::OnceCell;
use prost::Message;

use crate::error::Cause;
use crate::proto::XPlane;
use crate::proto::x_stat::Value;
use crate::role::{self, Role};
use crate::wire::{self, Payload, number};
use crate::{Event, plane_stats};

/// The timelines of the host or of one device.
#[derive(Clone)]
pub struct Plane {
    name: String,
    /// An `XPlane` without its lines.
    encoded_tables: Vec<u8>,
    /// Decoded on first use, since saving does not need it.
    tables: OnceCell<XPlane>,
    pub(crate) lines: Vec<EncodedLine>,
}

#[derive(Clone)]
pub(crate) struct EncodedLine {
    pub(crate) name: String,
    pub(crate) timestamp_ns: i64,
    pub(crate) role: Role,
    /// A whole `XLine`.
    pub(crate) message: Bytes,
}

impl Plane {
    pub(crate) fn new(name: String, encoded_tables: Vec<u8>, lines: Vec<EncodedLine>) -> Self {
        Self { name, encoded_tables, tables: OnceCell::new(), lines }
    }

    pub(crate) fn with_tables(tables: XPlane, lines: Vec<EncodedLine>) -> Self {
        Self { name: tables.name.clone(), encoded_tables: tables.encode_to_vec(), tables: tables.into(), lines }
    }

    /// `message` is a part of `file`, which the lines go on sharing.
    pub(crate) fn decode(file: &Bytes, message: &[u8]) -> Result<Self, Cause> {
        let (mut encoded_tables, mut lines) = (Vec::new(), Vec::new());
        wire::try_each_field(message, |field| {
            match field.bytes(number::PLANE_LINE) {
                Some(line) => lines.push(EncodedLine::decode(file.slice_ref(line))?),
                None => encoded_tables.extend_from_slice(field.raw),
            }
            Ok(())
        })?;
        let tables = XPlane::decode(&*encoded_tables)?;
        if let Some(Value::StrValue(letters)) = plane_stats::get(&tables, role::STAT) {
            lines.iter_mut().zip(letters.chars()).for_each(|(line, letter)| line.role = Role::from_letter(letter));
        }
        Ok(Self { name: tables.name.clone(), encoded_tables, tables: tables.into(), lines })
    }

    pub(crate) fn tables(&self) -> &XPlane {
        self.tables.get_or_init(|| XPlane::decode(&*self.encoded_tables).expect("the builder encodes valid tables"))
    }

    pub(crate) fn encoded_len(&self) -> usize {
        self.encoded_tables.len() + self.lines.iter().map(|line| wire::field_len(line.message.len())).sum::<usize>()
    }

    pub(crate) fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        write_prefix(out, number::SPACE_PLANE, self.encoded_len())?;
        out.write_all(&self.encoded_tables)?;
        for line in &self.lines {
            write_prefix(out, number::PLANE_LINE, line.message.len())?;
            out.write_all(&line.message)?;
        }
        Ok(())
    }

    /// Such as `/host:CPU` or `/device:GPU:0`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The lines, in the file's order. Names may repeat.
    pub fn lines(&self) -> impl ExactSizeIterator<Item = Line<'_>> {
        self.lines.iter().map(|encoded| Line { plane: self, encoded })
    }
}

fn write_prefix(out: &mut dyn Write, number: u64, len: usize) -> io::Result<()> {
    let mut prefix = Vec::new();
    wire::put_prefix(&mut prefix, number, len);
    out.write_all(&prefix)
}

impl EncodedLine {
    fn decode(message: Bytes) -> Result<Self, Cause> {
        let (mut name, mut timestamp_ns) = ("", 0);
        wire::try_each_field(&message, |field| {
            match (field.number, field.payload) {
                (number::LINE_EVENT, Payload::Bytes(event)) => Event::check(event)?,
                (number::LINE_NAME, Payload::Bytes(text)) => name = str::from_utf8(text).map_err(|_| Cause::NotUtf8)?,
                (number::LINE_TIMESTAMP, Payload::Integer(nanos)) => timestamp_ns = nanos as i64,
                _ => {}
            }
            Ok(())
        })?;
        Ok(Self { name: name.to_owned(), timestamp_ns, role: Role::Own, message })
    }
}

/// One thread or stream of a [`Plane`].
#[derive(Clone, Copy)]
pub struct Line<'a> {
    plane: &'a Plane,
    encoded: &'a EncodedLine,
}

impl<'a> Line<'a> {
    /// The name of the thread or stream.
    pub fn name(&self) -> &'a str {
        &self.encoded.name
    }

    /// The moment that the events' offsets count from.
    pub fn timestamp_ns(&self) -> i64 {
        self.encoded.timestamp_ns
    }

    /// Whether this holds the events of the line before it that overlap others
    /// without nesting. Their parents may be on that line.
    pub fn is_sibling(&self) -> bool {
        self.encoded.role == Role::Sibling
    }

    /// Whether this is a [flat line](crate::PlaneBuilder::flat_line), whose
    /// events go on beside the plane's other work.
    pub fn is_flat(&self) -> bool {
        self.encoded.role == Role::Flat
    }

    /// The events, in the file's order. Ours are sorted by start and nest;
    /// other producers' need not.
    #[inline]
    pub fn events(&self) -> impl Iterator<Item = Event<'a>> + use<'a> {
        let plane = self.plane;
        wire::repeated(&self.encoded.message, number::LINE_EVENT).map(move |message| Event::new(plane, message))
    }
}

impl fmt::Debug for Plane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plane").field("name", &self.name).field("lines", &self.lines.len()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Line").field("name", &self.name()).finish_non_exhaustive()
    }
}
