//! Events whose names and arguments are encoded before their times are known.
//!
//! Another format's events come in any order, and its time axis is known only at its end. An importer keeps them in
//! this small form until then.

use std::ops::Range;

use tracewright_record::internal::keys::GROUP;

use super::records::is_full;
use super::{LineBuilder, PlaneBuilder, SpaceBuilder};
use crate::wire::{self, Payload, number};
use crate::{Value, stat};

/// Stands for the plane of this exact name, which is added if it is new.
pub fn plane_index(builder: &mut SpaceBuilder, name: &str) -> usize {
    builder.plane_index(name)
}

/// The plane that [`plane_index`] gave this index for.
#[inline]
pub fn plane_at(builder: &mut SpaceBuilder, index: usize) -> &mut PlaneBuilder {
    &mut builder.planes[index]
}

/// Stands for an event's name within the plane.
#[inline]
pub fn name_id(plane: &mut PlaneBuilder, name: &str) -> u64 {
    plane.event_names.id(name)
}

/// The name that [`name_id`] gave this id for.
pub fn name_of_id(plane: &PlaneBuilder, name_id: u64) -> &str {
    plane.event_names.get(name_id)
}

/// Prepares an event of the plane `from` for the plane `to`. Gives its name's id there, and appends its arguments.
pub fn move_prepared(
    builder: &mut SpaceBuilder,
    [from, to]: [usize; 2],
    name_id: u64,
    arguments: &[u8],
    out: &mut Vec<u8>,
) -> u64 {
    let Ok([from, to]) = builder.planes.get_disjoint_mut([from, to]) else {
        out.extend_from_slice(arguments);
        return name_id;
    };
    for stat in wire::repeated(arguments, number::EVENT_STAT) {
        wire::put_message(out, number::EVENT_STAT, |out| {
            for field in wire::fields(stat) {
                match (field.number, field.payload) {
                    (number::STAT_NAME_ID | number::STAT_INTERNED, Payload::Integer(id)) => {
                        wire::put_integer(out, field.number, to.keys.names.id(from.keys.names.get(id)));
                    }
                    _ => out.extend_from_slice(field.raw),
                }
            }
        });
    }
    to.event_names.id(from.event_names.get(name_id))
}

/// Appends an argument for an event of this plane. A text is stored once, since traces repeat shapes and call stacks.
#[inline]
pub fn prepare_argument(plane: &mut PlaneBuilder, key: &str, value: &Value<'_>, out: &mut Vec<u8>) {
    let names = &mut plane.keys.names;
    let key_id = names.id(key);
    match value {
        // A stored text is listed among the keys, where XProf would take that one for a sign of TensorFlow's steps.
        Value::Text(text) if !is_full(names) && text != GROUP => {
            let fields = [(number::STAT_NAME_ID, key_id), (number::STAT_INTERNED, names.id(text))];
            wire::put_message_of_integers(out, number::EVENT_STAT, fields, |_| ());
        }
        _ => stat::encode(value, key_id, out),
    }
}

/// Adds an event whose name and arguments were prepared for the line's plane.
#[inline]
pub fn add_prepared(line: &mut LineBuilder<'_>, name_id: u64, nanos: Range<u64>, arguments: &[u8]) {
    line.add_event_with(name_id, nanos, 0, |_, out| out.extend_from_slice(arguments));
}
