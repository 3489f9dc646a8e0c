//! One plane's keys, and the encoding of arguments under them.

use tracewright_record::internal::keys::{GROUP, STEP_NAME};

use super::names::Names;
use crate::reserved::{Expected, set_aside};
use crate::{Value, stat};

#[derive(Debug, Default)]
pub(super) struct Keys {
    /// The keys, and also the texts that an importer stores once.
    pub(super) names: Names,
    /// By id, what XProf expects under each key that has been used so far. The outer `None` is for other ids.
    expected: Vec<Option<Option<Expected>>>,
}

impl Keys {
    /// Appends an argument of a program's, in a form that does XProf no [harm](crate::reserved).
    #[inline(always)]
    pub(super) fn encode(&mut self, key: &str, value: &Value<'_>, out: &mut Vec<u8>) {
        let id = self.names.id(key);
        match (self.expected.get(id as usize), value) {
            (Some(Some(None)), _)
            | (Some(Some(Some(Expected::Signed | Expected::AnyInteger))), Value::Int(_))
            | (Some(Some(Some(Expected::Unsigned))), Value::Uint(_)) => stat::encode(value, id, out),
            _ => self.encode_slowly(key, id, value, out),
        }
    }

    #[inline(never)]
    fn encode_slowly(&mut self, key: &str, id: u64, value: &Value<'_>, out: &mut Vec<u8>) {
        self.expected.resize(self.expected.len().max(id as usize + 1), None);
        match *self.expected[id as usize].get_or_insert_with(|| Expected::of(key)) {
            // The key of the second kind is set aside in the table, since even its presence there does harm.
            None | Some(Expected::Nothing) => stat::encode(value, id, out),
            Some(expected) => match expected.fit(value) {
                Some(fitted) => stat::encode(&fitted, id, out),
                None => stat::encode(value, self.names.id(&set_aside(key)), out),
            },
        }
    }

    /// The names as the file has them. An imported trace of TensorFlow's keeps the keys that make its steps.
    pub(super) fn finish(mut self) -> Names {
        let is_given = |id: u64| self.expected.get(id as usize) == Some(&Some(Some(Expected::Nothing)));
        let mut harmful: Vec<_> = (0..self.expected.len() as u64).filter(|&id| is_given(id)).collect();
        if !self.names.contains(STEP_NAME) && self.names.contains(GROUP) {
            harmful.push(self.names.id(GROUP));
        }
        harmful.sort_unstable();
        harmful.dedup();
        for id in harmful {
            self.names.respell(id, set_aside);
        }
        self.names
    }
}
