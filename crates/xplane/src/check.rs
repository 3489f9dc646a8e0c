//! Reads every event of a file once, on all cores, so that later reads cannot fail.

use std::cmp::Reverse;

use tracewright_process::internal::parallel;

use crate::error::Cause;
use crate::event::Head;
use crate::line::{EncodedLine, event_offsets};
use crate::wire::{self, number};

/// What the check of one section has found.
struct Findings {
    /// The places of its first and its last event in the order of start.
    ends: Option<[(i64, Reverse<i64>); 2]>,
    is_sorted: bool,
    has_text: bool,
}

/// Also notes which of the lines are sorted, and which have text.
pub(crate) fn events(lines: &mut [EncodedLine]) -> Result<(), Cause> {
    let count = lines.iter().map(|line| line.checked_events).sum();
    let sections =
        lines.iter().enumerate().flat_map(|(index, line)| line.sections().map(move |section| (index, section)));
    let mut previous = None;
    for (index, findings) in parallel::map(count, sections, |(index, section)| (index, check(section))) {
        let (line, findings) = (&mut lines[index], findings?);
        line.may_have_text |= findings.has_text;
        line.is_sorted &= findings.is_sorted;
        if let Some([first, last]) = findings.ends {
            line.is_sorted &= previous.is_none_or(|(line, before)| line != index || before <= first);
            previous = Some((index, last));
        }
    }
    Ok(())
}

fn check(section: &[u8]) -> Result<Findings, Cause> {
    let (mut first, mut last) = (None, (i64::MIN, Reverse(i64::MAX)));
    let (mut is_sorted, mut has_text) = (true, false);
    for offset in event_offsets(section) {
        let (head, _, rest) = Head::at(&section[offset..]);
        if !rest.is_empty() {
            has_text |= check_fields(rest)?;
        }
        let place = head.order();
        is_sorted &= last <= place;
        last = place;
        first.get_or_insert(place);
    }
    Ok(Findings { ends: first.map(|first| [first, last]), is_sorted, has_text })
}

/// Reads some fields of an event, and says whether they have any text.
#[inline]
fn check_fields(mut unread: &[u8]) -> Result<bool, Cause> {
    let mut has_text = false;
    while !unread.is_empty() {
        let stat = match wire::short_field_len(unread, number::EVENT_STAT) {
            Some(len) => &unread.split_off(..len).unwrap_or_default()[2..],
            None => wire::take_field(&mut unread)?.bytes(number::EVENT_STAT).unwrap_or_default(),
        };
        if let Some((number, _)) = wire::small_pair(stat) {
            has_text |= number == number::STAT_INTERNED;
            continue;
        }
        wire::try_each_field(stat, |field| {
            has_text |= matches!(field.number, number::STAT_TEXT | number::STAT_INTERNED);
            match field.bytes(number::STAT_TEXT) {
                Some(text) if !text.is_ascii() && str::from_utf8(text).is_err() => Err(Cause::NotUtf8),
                _ => Ok(()),
            }
        })?;
    }
    Ok(has_text)
}

/// Whether an entry of a plane's table of names is an id and a name and nothing more. That is the usual entry, and
/// prost would take far longer to check it.
pub(crate) fn is_plain_name(mut entry: &[u8]) -> bool {
    fn after_id<'m>(message: &mut &'m [u8], number: u64) -> Option<&'m [u8]> {
        wire::take_expected(message, number::ENTRY_KEY)?;
        let field = wire::take_field(message).ok()?;
        if message.is_empty() { field.bytes(number) } else { None }
    }
    let name =
        after_id(&mut entry, number::ENTRY_VALUE).and_then(|mut name| after_id(&mut name, number::METADATA_NAME));
    name.is_some_and(|name| str::from_utf8(name).is_ok())
}
