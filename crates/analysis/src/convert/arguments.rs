//! An event's arguments, under keys that viewers will keep apart.

use std::borrow::Cow;

use foldhash::HashMap;
use tracewright_xplane::{Event, Value};

#[derive(Default)]
pub(super) struct Arguments<'a> {
    /// For each key: the last event that had it, and how often.
    seen: HashMap<&'a str, (u64, u32)>,
    events: u64,
}

impl<'a> Arguments<'a> {
    /// The event's own arguments, then those that it shares. Viewers keep one value for a
    /// key, so a repeat is called `key (2)`. Bytes become escaped text.
    #[inline]
    pub(super) fn visit(&mut self, event: &Event<'a>, mut each: impl FnMut(Cow<'a, str>, Value<'a>)) {
        self.events += 1;
        let occurrences = event.occurrences().map(|count| ("num_occurrences", Value::Int(count)));
        for (key, value) in event.arguments().chain(event.shared_arguments()).chain(occurrences) {
            let (last_event, count) = self.seen.entry(key).or_default();
            (*count, *last_event) = (if *last_event == self.events { *count + 1 } else { 1 }, self.events);
            let key = if *count == 1 { key.into() } else { format!("{key} ({count})").into() };
            each(
                key,
                if let Value::Bytes(bytes) = value {
                    Value::Text(bytes.escape_ascii().to_string().into())
                } else {
                    value
                },
            );
        }
    }
}
