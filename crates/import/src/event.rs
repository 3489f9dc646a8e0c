//! One element of a trace's array of events, as it is written.

use crate::json::{Json, Scanner, Stop};

/// The members of an event that are read, besides its arguments.
#[derive(Clone, Copy)]
pub(crate) enum Field {
    Phase,
    Name,
    Category,
    Process,
    Thread,
    Time,
    Duration,
    Id,
}

pub(crate) const FIELDS: usize = Field::Id as usize + 1;

pub(crate) enum Part<'a> {
    Field(Field, Json<'a>),
    /// A key and its value.
    Argument(Json<'a>, Json<'a>),
}

/// Scans one element of the array of events. An element that is no object has no parts.
#[inline(always)]
pub(crate) fn scan<'a>(scanner: &mut Scanner<'a>, mut each: impl FnMut(Part<'a>)) -> Result<(), Stop> {
    if scanner.peek()? != b'{' {
        return scanner.value().map(drop);
    }
    scanner.members(
        #[inline(always)]
        |scanner, key| {
            if key.bytes == b"args" && scanner.peek()? == b'{' {
                return scanner.members(
                    #[inline(always)]
                    |scanner, key| scanner.value().map(|value| each(Part::Argument(key, value))),
                );
            }
            let value = scanner.value()?;
            let field = match key.bytes {
                b"ph" => Field::Phase,
                b"name" => Field::Name,
                b"cat" => Field::Category,
                b"pid" => Field::Process,
                b"tid" => Field::Thread,
                b"ts" => Field::Time,
                b"dur" => Field::Duration,
                b"id" | b"id2" => Field::Id,
                _ => return Ok(()),
            };
            each(Part::Field(field, value));
            Ok(())
        },
    )
}

/// A field that the event lacks is [absent](Json::is_present).
#[derive(Default)]
pub(crate) struct TraceEvent<'a> {
    /// The whole element.
    pub(crate) source: &'a [u8],
    pub(crate) phase: Json<'a>,
    pub(crate) name: Json<'a>,
    pub(crate) category: Json<'a>,
    pub(crate) process: Json<'a>,
    pub(crate) thread: Json<'a>,
    /// In microseconds.
    pub(crate) time: Json<'a>,
    /// In microseconds.
    pub(crate) duration: Json<'a>,
    /// What pairs an asynchronous begin with its end.
    pub(crate) id: Json<'a>,
    pub(crate) arguments: Vec<(Json<'a>, Json<'a>)>,
}

impl<'a> TraceEvent<'a> {
    #[inline(always)]
    pub(crate) fn new(
        source: &'a [u8],
        field: impl Fn(Field) -> Json<'a>,
        arguments: Vec<(Json<'a>, Json<'a>)>,
    ) -> Self {
        Self {
            source,
            phase: field(Field::Phase),
            name: field(Field::Name),
            category: field(Field::Category),
            process: field(Field::Process).as_id(),
            thread: field(Field::Thread).as_id(),
            time: field(Field::Time),
            duration: field(Field::Duration),
            id: field(Field::Id).as_id(),
            arguments,
        }
    }

    /// Scans the next event.
    pub(crate) fn scan(scanner: &mut Scanner<'a>) -> Result<Self, Stop> {
        let (start, mut fields, mut arguments) = (scanner.at, [Json::default(); FIELDS], Vec::new());
        scan(scanner, |part| match part {
            Part::Field(field, value) => fields[field as usize] = value,
            Part::Argument(key, value) => arguments.push((key, value)),
        })?;
        Ok(Self::new(scanner.since(start), |field| fields[field as usize], arguments))
    }

    #[inline]
    pub(crate) fn argument(&self, key: &str) -> Option<Json<'a>> {
        self.arguments.iter().find(|(own, _)| own.bytes == key.as_bytes()).map(|&(_, value)| value)
    }
}
