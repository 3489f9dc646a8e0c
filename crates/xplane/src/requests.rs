//! The one rule for which request an event is a part of, going by ids.
//!
//! An event is a part of the request that has its id, is open when it begins and has another name. The model of a
//! profile ties parts by this rule, and the builder gives requests their rows by it. It is in this crate so that a
//! program which only records needs no model.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use crate::Value;

/// The id that an event gives for itself or for its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestId {
    /// Equal for ids that read alike, such as 7 and "7".
    pub hash: u64,
    /// Whether its key says that it is a request's id, as `request` does and `id` does not.
    pub names_a_request: bool,
}

impl RequestId {
    /// `None` for a value that is neither a number nor text.
    #[inline]
    pub fn new(value: &Value<'_>, names_a_request: bool) -> Option<Self> {
        let hash = match value {
            Value::Int(number) => hash_of_integer((*number).into()),
            Value::Uint(number) => hash_of_integer((*number).into()),
            Value::Float(number) => hash_of_text(&number.to_string()),
            Value::Text(text) => hash_of_text(text),
            _ => return None,
        };
        Some(Self { hash, names_a_request })
    }
}

#[inline]
fn hash_of_integer(number: i128) -> u64 {
    FixedState::default().hash_one(number)
}

fn hash_of_text(text: &str) -> u64 {
    let is_written_plainly = text == "0" || !text.trim_start_matches('-').starts_with(['0', '+']);
    match text.parse() {
        Ok(number) if is_written_plainly => hash_of_integer(number),
        _ => FixedState::default().hash_one(text),
    }
}

/// An event that has an id.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Identified {
    /// The caller's own number for the event.
    pub number: u32,
    pub id: RequestId,
    /// Equal for events of one name.
    pub name: u32,
    pub start_ns: i64,
    pub end_ns: i64,
    pub is_activity: bool,
    pub is_step: bool,
}

/// The latest request with each id.
#[derive(Debug, Default)]
pub struct Requests {
    latest: HashMap<u64, Latest>,
    /// With so many, those that have ended are forgotten. That keeps the table in the caches.
    crowd: usize,
}

#[derive(Debug)]
struct Latest {
    number: u32,
    name: u32,
    end_ns: i64,
}

impl Requests {
    /// Takes the next event in order of start, and gives the number of the request that it is a part of. A step or an
    /// activity that is no part becomes the request with its id.
    #[inline]
    pub fn whole_of(&mut self, event: Identified) -> Option<u32> {
        let Identified { number, id, name, start_ns, end_ns, is_activity, is_step } = event;
        if let Some(request) = self.latest.get(&id.hash)
            && start_ns < request.end_ns
            && name != request.name
        {
            // The `id` of a step is its own, even if a request has the same.
            return (id.names_a_request || is_activity).then_some(request.number);
        }
        if is_activity || is_step {
            if self.latest.len() >= self.crowd {
                self.latest.retain(|_, request| start_ns < request.end_ns);
                self.crowd = (2 * self.latest.len()).max(self.latest.capacity() / 2).max(256);
            }
            self.latest.insert(id.hash, Latest { number, name, end_ns });
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_equal_if_they_read_alike() {
        let hash = |value: Value<'_>| RequestId::new(&value, true).unwrap().hash;
        assert_eq!([Value::Uint(7), Value::Float(7.0), "7".into()].map(hash), [hash(Value::Int(7)); 3]);
        assert!(["07", "+7", "7.0", "-7"].into_iter().all(|text| hash(text.into()) != hash(Value::Int(7))));
    }
}
