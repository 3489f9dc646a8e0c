//! Events that have been scanned, in a form that another thread can take.

use std::ops::Range;

use crate::event::{self, FIELDS, Part, TraceEvent};
use crate::json::{Json, Kind, Scanner, Stop};

/// A batch and its tokens stay in a core's cache.
const FULL_BYTES: usize = 96 << 10;

/// Where a value is in its event's source. An event is too short for these to overflow.
#[derive(Clone, Copy, Default)]
struct Token {
    start: u32,
    end: u32,
    kind: Kind,
}

struct Scanned {
    source: Range<usize>,
    fields: [Token; FIELDS],
    /// How many of the batch's arguments are this event's or an earlier one's.
    arguments_end: usize,
}

#[derive(Default)]
pub(crate) struct Batch {
    sources: Vec<u8>,
    events: Vec<Scanned>,
    arguments: Vec<(Token, Token)>,
}

impl Batch {
    /// An empty batch with room for as much as this one has.
    pub(crate) fn successor(&self) -> Self {
        Self {
            sources: Vec::with_capacity(FULL_BYTES + FULL_BYTES / 8),
            events: Vec::with_capacity(self.events.len() + 16),
            arguments: Vec::with_capacity(self.arguments.len() + self.arguments.len() / 8),
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.sources.len() >= FULL_BYTES
    }

    /// Adds the next event. If that fails, the batch is as it was.
    #[inline]
    pub(crate) fn scan(&mut self, scanner: &mut Scanner<'_>) -> Result<(), Stop> {
        self.arguments.truncate(self.events.last().map_or(0, |last| last.arguments_end));
        let (start, mut fields) = (scanner.at, [Token::default(); FIELDS]);
        let origin = scanner.since(start).as_ptr().addr();
        let token = |Json { bytes, kind }: Json<'_>| {
            let start = bytes.as_ptr().addr() - origin;
            Token { start: start as u32, end: (start + bytes.len()) as u32, kind }
        };
        event::scan(
            scanner,
            #[inline(always)]
            |part| match part {
                Part::Field(field, value) => fields[field as usize] = token(value),
                Part::Argument(key, value) => self.arguments.push((token(key), token(value))),
            },
        )?;
        let first = self.sources.len();
        self.sources.extend_from_slice(scanner.since(start));
        self.events.push(Scanned { source: first..self.sources.len(), fields, arguments_end: self.arguments.len() });
        Ok(())
    }

    pub(crate) fn each_event(&self, mut each: impl FnMut(&TraceEvent<'_>)) {
        let (mut arguments, mut arguments_start) = (Vec::new(), 0);
        for Scanned { source, fields, arguments_end } in &self.events {
            let source = &self.sources[source.clone()];
            let json =
                |token: Token| Json { bytes: &source[token.start as usize..token.end as usize], kind: token.kind };
            arguments.clear();
            arguments.extend(
                self.arguments[arguments_start..*arguments_end].iter().map(|&(key, value)| (json(key), json(value))),
            );
            let event = TraceEvent::new(source, |field| json(fields[field as usize]), arguments);
            each(&event);
            (arguments, arguments_start) = (event.arguments, *arguments_end);
        }
    }
}
