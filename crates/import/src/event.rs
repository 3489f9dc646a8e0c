//! One element of a trace's array of events, as it is written.

use crate::json::{Json, Scanner, Stop};

/// More than most events have.
const USUAL_ARGUMENTS: usize = 16;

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
    /// Both are in microseconds.
    pub(crate) time: Json<'a>,
    pub(crate) duration: Json<'a>,
    /// What pairs an asynchronous begin with its end.
    pub(crate) id: Json<'a>,
    pub(crate) arguments: Vec<(Json<'a>, Json<'a>)>,
}

impl<'a> TraceEvent<'a> {
    /// Fills in an event that has no fields yet. An element that is no object leaves it so.
    pub(crate) fn scan(&mut self, scanner: &mut Scanner<'a>) -> Result<(), Stop> {
        let start = scanner.at;
        if scanner.peek()? == b'{' {
            scanner.members(|scanner, key| self.scan_member(scanner, key))?;
        } else {
            scanner.value()?;
        }
        self.source = scanner.since(start);
        Ok(())
    }

    #[inline(always)]
    fn scan_member(&mut self, scanner: &mut Scanner<'a>, key: Json<'a>) -> Result<(), Stop> {
        if key.bytes == b"args" && scanner.peek()? == b'{' {
            self.arguments.reserve(USUAL_ARGUMENTS);
            return scanner.members(|scanner, key| scanner.value().map(|value| self.arguments.push((key, value))));
        }
        let value = scanner.value()?;
        match key.bytes {
            b"ph" => self.phase = value,
            b"name" => self.name = value,
            b"cat" => self.category = value,
            b"pid" => self.process = value,
            b"tid" => self.thread = value,
            b"ts" => self.time = value,
            b"dur" => self.duration = value,
            b"id" | b"id2" => self.id = value,
            _ => {}
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn argument(&self, key: &str) -> Option<Json<'a>> {
        self.arguments.iter().find(|(own, _)| own.bytes == key.as_bytes()).map(|&(_, value)| value)
    }
}
