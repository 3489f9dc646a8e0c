//! Chrome's trace-event JSON, an event to a line. A group is a process and a track is a thread.

use tracewright_record::internal::keys::chrome_track::{HOLDS_ACTIVITIES, SIBLING_OF};
use tracewright_xplane::Value;

use super::arguments::Arguments;
use super::tracks::{Format, Slice, Track, TrackKind};

pub(super) struct Chrome<'a> {
    json: Json,
    arguments: Arguments<'a>,
    has_events: bool,
    /// Counter samples that JSON has no number for.
    not_finite: u64,
}

struct Json(Vec<u8>);

impl Json {
    #[inline]
    fn raw(&mut self, json: &str) -> &mut Self {
        self.0.extend_from_slice(json.as_bytes());
        self
    }

    #[inline]
    fn integer(&mut self, value: impl itoa::Integer) -> &mut Self {
        self.raw(itoa::Buffer::new().format(value))
    }

    #[inline]
    fn text(&mut self, text: &str) -> &mut Self {
        serde_json::to_writer(&mut self.0, text).expect("a vector takes any text");
        self
    }

    /// Exact, which a float would not be.
    #[inline]
    fn micros(&mut self, nanos: u64) -> &mut Self {
        let digit = |unit: u64| b'0' + (nanos / unit % 10) as u8;
        self.integer(nanos / 1000).0.extend_from_slice(&[b'.', digit(100), digit(10), digit(1)]);
        self
    }

    #[inline]
    fn value(&mut self, value: &Value<'_>) -> &mut Self {
        match *value {
            Value::Int(value) => self.integer(value),
            Value::Uint(value) => self.integer(value),
            Value::Float(value) if value.is_finite() => self.raw(&format!("{value:?}")),
            Value::Float(value) => self.text(&value.to_string()),
            Value::Text(ref text) => self.text(text),
            _ => self.raw("null"),
        }
    }
}

impl Chrome<'_> {
    pub(super) fn new() -> Self {
        let json = Json(br#"{"displayTimeUnit":"ns","traceEvents":["#.into());
        Self { json, arguments: Arguments::default(), has_events: false, not_finite: 0 }
    }

    /// An event's common fields. The caller closes it.
    #[inline]
    fn open(&mut self, phase: &str, Track { group, id }: Track, name: &str) -> &mut Json {
        let separator = if std::mem::replace(&mut self.has_events, true) { ",\n" } else { "\n" };
        self.json.raw(separator).raw(r#"{"ph":""#).raw(phase).raw(r#"","pid":"#).integer(group);
        self.json.raw(r#","tid":"#).integer(id).raw(r#","name":"#).text(name)
    }

    fn flow(&mut self, phase: &str, track: Track, id: u64, nanos: u64) {
        let json = self.open(phase, track, "link").raw(r#","cat":"link","bp":"e","id":"#);
        json.integer(id).raw(r#","ts":"#).micros(nanos).raw("}");
    }
}

impl<'a> Format<'a> for Chrome<'a> {
    fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.json.0
    }

    fn group(&mut self, id: u64, name: &str, _is_host: bool) {
        self.open("M", Track { group: id, id }, "process_name").raw(r#","args":{"name":"#).text(name).raw("}}");
    }

    fn track(&mut self, track: Track, name: &str, kind: TrackKind<'_>) {
        let role = match kind {
            TrackKind::Counter(_) => return,
            TrackKind::Activities => Some((HOLDS_ACTIVITIES, 1)),
            TrackKind::SiblingOf(first) => Some((SIBLING_OF, first)),
            TrackKind::Thread | TrackKind::Plain => None,
        };
        let json = self.open("M", track, "thread_name").raw(r#","args":{"name":"#).text(name);
        if let Some((key, value)) = role {
            json.raw(",").text(key).raw(":").integer(value);
        }
        json.raw("}}");
    }

    #[inline]
    fn begin(&mut self, track: Track, slice: &Slice<'a, '_>) {
        let phase = if slice.end_ns.is_some() { "X" } else { "i" };
        let json = self.open(phase, track, slice.event.name()).raw(r#","ts":"#).micros(slice.start_ns);
        match slice.end_ns {
            Some(end_ns) => json.raw(r#","dur":"#).micros(end_ns - slice.start_ns),
            None => json.raw(r#","s":"t""#),
        };
        let mut has_arguments = false;
        self.arguments.visit(slice.event, |key, value| {
            let before = if std::mem::replace(&mut has_arguments, true) { "," } else { r#","args":{"# };
            self.json.raw(before).text(&key).raw(":").value(&value);
        });
        self.json.raw(if has_arguments { "}}" } else { "}" });

        for &id in slice.flows_out {
            self.flow("s", track, id, slice.start_ns);
        }
        // A flow cannot arrive before it left, and is bound to the slice that is open when it does.
        let last_ns = slice.end_ns.map_or(0, |end_ns| end_ns.saturating_sub(1)).max(slice.start_ns);
        for &(id, left_ns) in slice.flows_in {
            self.flow("f", track, id, if left_ns < slice.start_ns { slice.start_ns } else { last_ns });
        }
    }

    fn end(&mut self, _track: Track, _end_ns: u64) {}

    fn sample(&mut self, track: Track, name: &'a str, nanos: u64, units: &str, value: &Value<'_>) {
        if matches!(value, Value::Float(value) if !value.is_finite()) {
            self.not_finite += 1;
            return;
        }
        // Viewers show a series' key after the counter's name.
        let json = self.open("C", track, name).raw(r#","ts":"#).micros(nanos);
        json.raw(r#","args":{"#).text(units).raw(":").value(value).raw("}}");
    }

    fn finish(&mut self, notes: &mut Vec<String>) {
        if self.not_finite > 0 {
            notes.push(format!("Counter samples left out, since JSON has no NaN or infinity: {}.", self.not_finite));
        }
        self.json.raw("\n],\"otherData\":{\"notes\":").text(&notes.join("\n")).raw("}}\n");
    }
}
