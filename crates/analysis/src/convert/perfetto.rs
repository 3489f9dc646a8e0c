//! Perfetto's `Trace`: a sequence of packets, each a track's descriptor or an event on a track.

use std::borrow::Cow;

use foldhash::HashMap;
use tracewright_model::internal::number;
use tracewright_xplane::Value;
use tracewright_xplane::internal::{put_bytes, put_fixed, put_integer, put_message};

use super::arguments::Arguments;
use super::tracks::{Format, Slice, Track, TrackKind};

// Field numbers and enum values of Perfetto's schema. `cargo xtask interop` holds them to it.
const TRACE_PACKET: u64 = 1;
mod packet {
    pub(super) const TIMESTAMP: u64 = 8;
    pub(super) const SEQUENCE: u64 = 10;
    pub(super) const EVENT: u64 = 11;
    pub(super) const INTERNED: u64 = 12;
    pub(super) const FLAGS: u64 = 13;
    pub(super) const TRACK: u64 = 60;
    pub(super) const STATE_CLEARED: u64 = 1;
    pub(super) const NEEDS_STATE: u64 = 2;
}
mod track {
    pub(super) const UUID: u64 = 1;
    pub(super) const NAME: u64 = 2;
    pub(super) const PROCESS: u64 = 3;
    pub(super) const THREAD: u64 = 4;
    pub(super) const PARENT: u64 = 5;
    pub(super) const COUNTER: u64 = 8;
    pub(super) const PID: u64 = 1;
    pub(super) const TID: u64 = 2;
    pub(super) const THREAD_NAME: u64 = 5;
    pub(super) const PROCESS_NAME: u64 = 6;
    pub(super) const UNIT_NAME: u64 = 6;
}
mod event {
    pub(super) const ARGUMENT: u64 = 4;
    pub(super) const TYPE: u64 = 9;
    pub(super) const NAME_ID: u64 = 10;
    pub(super) const TRACK: u64 = 11;
    pub(super) const INTEGER_SAMPLE: u64 = 30;
    pub(super) const FLOAT_SAMPLE: u64 = 44;
    pub(super) const FLOW: u64 = 47;
    pub(super) const ENDING_FLOW: u64 = 48;
    pub(super) const BEGIN: u64 = 1;
    pub(super) const END: u64 = 2;
    pub(super) const INSTANT: u64 = 3;
    pub(super) const SAMPLE: u64 = 4;
}
mod argument {
    pub(super) const NAME_ID: u64 = 1;
    pub(super) const UINT: u64 = 3;
    pub(super) const INT: u64 = 4;
    pub(super) const FLOAT: u64 = 5;
    pub(super) const TEXT: u64 = 6;
}
mod interned {
    pub(super) const EVENT_NAME: u64 = 2;
    pub(super) const ARGUMENT_NAME: u64 = 3;
    pub(super) const ID: u64 = 1;
    pub(super) const NAME: u64 = 2;
}

#[derive(Default)]
struct Names<'a>(HashMap<Cow<'a, str>, u64>);

impl<'a> Names<'a> {
    /// A new name is also written to `fresh`, as field `table` of the interned data.
    #[inline]
    fn id(&mut self, name: Cow<'a, str>, table: u64, fresh: &mut Vec<u8>) -> u64 {
        let next = self.0.len() as u64 + 1;
        *self.0.entry(name).or_insert_with_key(|name| {
            put_message(fresh, table, |out| {
                put_integer(out, interned::ID, next);
                put_bytes(out, interned::NAME, name.as_bytes());
            });
            next
        })
    }
}

#[derive(Default)]
pub(super) struct Perfetto<'a> {
    buffer: Vec<u8>,
    has_started: bool,
    event_names: Names<'a>,
    argument_names: Names<'a>,
    arguments: Arguments<'a>,
}

impl Perfetto<'_> {
    fn describe(&mut self, uuid: u64, fields: impl FnOnce(&mut Vec<u8>)) {
        let is_first = !std::mem::replace(&mut self.has_started, true);
        put_packet(&mut self.buffer, |out| {
            if is_first {
                put_integer(out, packet::FLAGS, packet::STATE_CLEARED);
            }
            put_message(out, packet::TRACK, |out| {
                put_integer(out, track::UUID, uuid);
                fields(out);
            });
        });
    }
}

#[inline]
fn put_packet(out: &mut Vec<u8>, fields: impl FnOnce(&mut Vec<u8>)) {
    put_message(out, TRACE_PACKET, |out| {
        put_integer(out, packet::SEQUENCE, 1);
        fields(out);
    });
}

/// `fields` gets the event's buffer, and one for the names that it interns.
#[inline]
fn put_event(out: &mut Vec<u8>, track: Track, nanos: u64, kind: u64, fields: impl FnOnce(&mut Vec<u8>, &mut Vec<u8>)) {
    put_packet(out, |out| {
        let mut fresh = Vec::new();
        put_integer(out, packet::TIMESTAMP, nanos);
        put_integer(out, packet::FLAGS, packet::NEEDS_STATE);
        put_message(out, packet::EVENT, |out| {
            put_integer(out, event::TYPE, kind);
            put_integer(out, event::TRACK, track.id);
            fields(out, &mut fresh);
        });
        if !fresh.is_empty() {
            put_bytes(out, packet::INTERNED, &fresh);
        }
    });
}

impl<'a> Format<'a> for Perfetto<'a> {
    fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }

    fn group(&mut self, id: u64, name: &str, is_host: bool) {
        self.describe(id, |out| {
            if is_host {
                put_message(out, track::PROCESS, |out| {
                    put_integer(out, track::PID, id);
                    put_bytes(out, track::PROCESS_NAME, name.as_bytes());
                });
            } else {
                put_bytes(out, track::NAME, name.as_bytes());
            }
        });
    }

    fn track(&mut self, Track { group, id }: Track, name: &str, kind: TrackKind<'_>) {
        self.describe(id, |out| {
            put_integer(out, track::PARENT, group);
            if kind == TrackKind::Thread {
                put_message(out, track::THREAD, |out| {
                    put_integer(out, track::PID, group);
                    put_integer(out, track::TID, id);
                    put_bytes(out, track::THREAD_NAME, name.as_bytes());
                });
            } else {
                put_bytes(out, track::NAME, name.as_bytes());
            }
            if let TrackKind::Counter(units) = kind {
                // A counter without units has the key `value`.
                let units = Some(units).filter(|&units| units != "value");
                put_message(out, track::COUNTER, |out| {
                    if let Some(units) = units {
                        put_bytes(out, track::UNIT_NAME, units.as_bytes());
                    }
                });
            }
        });
    }

    #[inline]
    fn begin(&mut self, track: Track, slice: &Slice<'a, '_>) {
        let kind = if slice.end_ns.is_some() { event::BEGIN } else { event::INSTANT };
        put_event(&mut self.buffer, track, slice.start_ns, kind, |out, fresh| {
            put_integer(
                out,
                event::NAME_ID,
                self.event_names.id(slice.event.name().into(), interned::EVENT_NAME, fresh),
            );
            self.arguments.visit(slice.event, |key, value| {
                put_message(out, event::ARGUMENT, |out| {
                    put_integer(out, argument::NAME_ID, self.argument_names.id(key, interned::ARGUMENT_NAME, fresh));
                    match value {
                        Value::Int(value) => put_integer(out, argument::INT, value as u64),
                        Value::Uint(value) => put_integer(out, argument::UINT, value),
                        Value::Float(value) => put_fixed(out, argument::FLOAT, value.to_bits()),
                        Value::Text(text) => put_bytes(out, argument::TEXT, text.as_bytes()),
                        _ => {}
                    }
                });
            });
            for &id in slice.flows_out {
                put_fixed(out, event::FLOW, id);
            }
            // Perfetto drops a flow that ends before it starts, and draws every arrow from the earlier slice.
            for &(id, left_ns) in slice.flows_in {
                put_fixed(out, if left_ns < slice.start_ns { event::ENDING_FLOW } else { event::FLOW }, id);
            }
        });
    }

    #[inline]
    fn end(&mut self, track: Track, end_ns: u64) {
        put_event(&mut self.buffer, track, end_ns, event::END, |_, _| ());
    }

    fn sample(&mut self, track: Track, _name: &'a str, nanos: u64, _units: &str, value: &Value<'_>) {
        put_event(&mut self.buffer, track, nanos, event::SAMPLE, |out, _| match *value {
            Value::Int(value) => put_integer(out, event::INTEGER_SAMPLE, value as u64),
            Value::Uint(value) if i64::try_from(value).is_ok() => put_integer(out, event::INTEGER_SAMPLE, value),
            _ => put_fixed(out, event::FLOAT_SAMPLE, number(value).unwrap_or(f64::NAN).to_bits()),
        });
    }

    fn finish(&mut self, _notes: &mut Vec<String>) {}
}
