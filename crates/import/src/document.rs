//! The outline of a trace: a bare array of events, or an object that has that array among other keys.

use std::io::Read;
use std::ops::ControlFlow::{self, Break, Continue};

use crate::ImportError;
use crate::error::MAX_EVENTS;
use crate::header::Header;
use crate::json::{Scanner, Stop};
use crate::stream::Stream;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Whether a file that starts with these bytes is a JSON array or object.
pub fn is_json(start: &[u8]) -> bool {
    let text = start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(start);
    let Some((b'{' | b'[', rest)) = text.trim_ascii_start().split_first() else { return false };
    // An XSpace starts with the byte of a newline, and its next byte can be any.
    !text.starts_with(b"\n") || rest.trim_ascii_start().first().is_none_or(|next| b"{\"]}".contains(next))
}

/// How a walk, or a part of it, ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Whole,
    CutShort,
    /// The caller had seen enough.
    Abandoned,
}

enum Member {
    Events,
    Other,
    End,
}

/// Calls `each` at the start of every event, which it must scan. It may be called again for the same event, as in
/// [`Stream::next`].
pub(crate) fn walk(
    input: impl Read,
    header: &mut Header,
    mut each: impl FnMut(&mut Scanner<'_>, &Header) -> Result<ControlFlow<()>, Stop>,
) -> Result<Ending, ImportError> {
    let mut stream = Stream::new(input);
    let Some(is_bare) = stream.next(opening)? else { return Ok(Ending::CutShort) };
    header.is_bare_array = is_bare;
    let ending = loop {
        let member = if is_bare { Some(Member::Events) } else { stream.next(|scanner| member(scanner, header))? };
        match member {
            None => break Ending::CutShort,
            Some(Member::End) => break Ending::Whole,
            Some(Member::Other) => {}
            Some(Member::Events) => match events(&mut stream, header, &mut each)? {
                Ending::Whole if !is_bare => {}
                ending => break ending,
            },
        }
    };
    if ending == Ending::Whole {
        stream.next(|scanner| scanner.peek().and(Err::<(), _>(Stop::Expected(&"the end of the one trace"))))?;
    }
    Ok(ending)
}

/// Whether it opens an array, and not an object.
fn opening(scanner: &mut Scanner<'_>) -> Result<bool, Stop> {
    for &byte in BYTE_ORDER_MARK {
        scanner.takes(byte)?;
    }
    let is_array = scanner.takes(b'[')?;
    if is_array || scanner.takes(b'{')? { Ok(is_array) } else { Err(Stop::Expected(&"an array or an object")) }
}

fn member(scanner: &mut Scanner<'_>, header: &mut Header) -> Result<Member, Stop> {
    let Some(key) = scanner.key()? else { return Ok(Member::End) };
    if key.bytes == b"traceEvents" && scanner.takes(b'[')? {
        header.has_event_list = true;
        return Ok(Member::Events);
    }
    header.take(key.bytes, scanner.value()?);
    Ok(Member::Other)
}

fn events(
    stream: &mut Stream<impl Read>,
    header: &Header,
    each: &mut impl FnMut(&mut Scanner<'_>, &Header) -> Result<ControlFlow<()>, Stop>,
) -> Result<Ending, ImportError> {
    for _ in 0..=MAX_EVENTS {
        let outcome = stream.next(|scanner| {
            scanner.peek_past_commas()?;
            if scanner.takes(b']')? {
                return Ok(Break(Ending::Whole));
            }
            Ok(each(scanner, header)?.map_break(|()| Ending::Abandoned))
        })?;
        match outcome {
            None => return Ok(Ending::CutShort),
            Some(Break(ending)) => return Ok(ending),
            Some(Continue(())) => {}
        }
    }
    Err(ImportError::TooLong)
}
