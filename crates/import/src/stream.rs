//! Keeps one piece of the input in memory at a time.

use std::io::{ErrorKind, Read};

use crate::ImportError;
use crate::error::{MAX_BYTES, MAX_VALUE_BYTES};
use crate::json::{Scanner, Stop};

/// Small enough to stay in a core's cache.
const FIRST_BUFFER_BYTES: usize = 128 << 10;

pub(crate) struct Stream<R> {
    input: R,
    buffer: Vec<u8>,
    /// How much of the buffer has been scanned, and how much of the input came before the buffer.
    scanned: usize,
    offset: u64,
    is_exhausted: bool,
}

impl<R: Read> Stream<R> {
    pub(crate) fn new(input: R) -> Self {
        Self { input, buffer: Vec::with_capacity(FIRST_BUFFER_BYTES), scanned: 0, offset: 0, is_exhausted: false }
    }

    /// Scans the next piece, or gives `None` if the input ends within it. `scan` is called again whenever it needs
    /// more bytes, so it must change nothing until it has all of them.
    #[inline(always)]
    pub(crate) fn next<T>(
        &mut self,
        mut scan: impl FnMut(&mut Scanner<'_>) -> Result<T, Stop>,
    ) -> Result<Option<T>, ImportError> {
        loop {
            let mut scanner = Scanner::new(&self.buffer[self.scanned..]);
            let (outcome, end) = (scan(&mut scanner), self.scanned + scanner.at);
            let offset = self.offset + end as u64;
            match outcome {
                Ok(piece) => {
                    self.scanned = end;
                    return Ok(Some(piece));
                }
                Err(Stop::NeedsMore) if self.is_exhausted => return Ok(None),
                Err(Stop::NeedsMore) => self.refill()?,
                Err(Stop::Expected(&expected)) => return Err(ImportError::Damaged { offset, expected }),
                Err(Stop::TooDeep) => return Err(ImportError::TooDeep { offset }),
            }
        }
    }

    /// A piece that is too long for the buffer doubles it, so no byte is scanned more than a few times.
    fn refill(&mut self) -> Result<(), ImportError> {
        self.buffer.drain(..self.scanned);
        self.offset += std::mem::take(&mut self.scanned) as u64;
        let kept = self.buffer.len();
        if kept >= MAX_VALUE_BYTES {
            return Err(ImportError::ValueTooLong { offset: self.offset });
        }
        let wanted = (2 * kept).clamp(FIRST_BUFFER_BYTES, MAX_VALUE_BYTES) - kept;
        self.buffer.reserve_exact(wanted);
        self.is_exhausted = match self.input.by_ref().take(wanted as u64).read_to_end(&mut self.buffer) {
            Ok(read) => read < wanted,
            // A compressed trace that was cut short ends so.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => true,
            Err(error) => return Err(error.into()),
        };
        if self.offset + self.buffer.len() as u64 > MAX_BYTES { Err(ImportError::TooLong) } else { Ok(()) }
    }
}
