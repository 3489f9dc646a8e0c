//! Finding the arguments that were added to a span after it began.

use std::sync::atomic::Ordering::Relaxed;

use crate::Value;
use crate::link::PRODUCED_AFTER;
use crate::record::{Kind, Values};
use crate::recorder::chunk::{Position, Written};
use crate::sync::AtomicU64;

pub(super) struct Amendments<'a> {
    /// Each amendment's target and where its body starts, in order of target and then of writing.
    entries: Vec<(Position, &'a [AtomicU64])>,
    next: usize,
}

impl<'a> Amendments<'a> {
    pub(super) fn index(chunks: &'a [Written]) -> Self {
        let mut entries = Vec::new();
        for written in chunks.iter().filter(|written| written.has_amendments()) {
            for (at, _) in written.records().filter(|(_, head)| head.kind() == Kind::Amendment) {
                let record = &written.words()[at..];
                entries.push((Position(record[1].load(Relaxed)), &record[Kind::Amendment.fixed_words()..]));
            }
        }
        entries.sort_by_key(|&(target, _)| target);
        Self { entries, next: 0 }
    }

    /// Prepares for records from `position` on.
    pub(super) fn seek(&mut self, position: Position) {
        self.next = self.entries.partition_point(|&(target, _)| target < position);
    }

    /// Adds the amendments of the record at `position`, which rises from call to call.
    #[inline]
    pub(super) fn apply(&mut self, position: Position, values: &mut Values, nanos_since_begin: impl Fn(u64) -> u64) {
        while let Some(&(target, body)) = self.entries.get(self.next)
            && target <= position
        {
            if target == position {
                values.read_body(body);
                let last = values.len() - 1;
                if let Some(Value::Uint(stamp)) = values.get(last)
                    && values.is_text(last - 1, PRODUCED_AFTER)
                {
                    values.truncate(last);
                    values.push(&Value::Uint(nanos_since_begin(stamp)));
                }
            }
            self.next += 1;
        }
    }
}
