//! Values that have been read back from bodies, in buffers that are reused from record to record.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::body::{self, ABSENT, BYTES, FLOAT, INT, INTS, UINT, UINTS};
use super::{BodyValue, Record, Word};
use crate::{Value, integers};

/// The numbers, texts and absent values of a body. Bytes are absent too, since nothing can own them.
pub fn owned_values(body: &[Word]) -> Vec<BodyValue<'static>> {
    let mut values = Values::default();
    values.read_body(body);
    let own = |(index, slot): (usize, &Slot)| match *slot {
        Slot::Int(number) => BodyValue::Int(number),
        Slot::Uint(number) => BodyValue::Uint(number),
        Slot::Float(number) => BodyValue::Float(number),
        Slot::Text(_) => values.text(index).to_owned().into(),
        Slot::Bytes(_) | Slot::Absent => BodyValue::Absent,
    };
    values.slots.iter().enumerate().map(own).collect()
}

#[derive(Debug, Default)]
pub(crate) struct Values {
    slots: Vec<Slot>,
    /// The content of every text and byte string.
    content: Vec<u8>,
}

#[derive(Debug)]
enum Slot {
    Int(i64),
    Uint(u64),
    Float(f64),
    Text(Range<usize>),
    Bytes(Range<usize>),
    Absent,
}

impl Values {
    #[inline]
    pub(crate) fn clear(&mut self) {
        self.slots.clear();
        self.content.clear();
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        self.slots.truncate(len);
    }

    pub(crate) fn push(&mut self, value: &BodyValue<'_>) {
        let mut keep = |bytes: &[u8]| {
            self.content.extend_from_slice(bytes);
            self.content.len() - bytes.len()..self.content.len()
        };
        self.slots.push(match value {
            BodyValue::Int(number) => Slot::Int(*number),
            BodyValue::Uint(number) => Slot::Uint(*number),
            BodyValue::Float(number) => Slot::Float(*number),
            BodyValue::Text(text) => Slot::Text(keep(text.as_bytes())),
            BodyValue::Bytes(bytes) => Slot::Bytes(keep(bytes)),
            BodyValue::Integers(_) | BodyValue::Absent => Slot::Absent,
        });
    }

    /// Keeps only the last value for each key, so an absent one takes its key away.
    /// The first values go with `keys`, and the others are pairs.
    pub(crate) fn drop_replaced(&mut self, keys: &[Box<str>]) {
        let first_pair = keys.len().min(self.len());
        let mut seen = HashSet::new();
        let pairs = (first_pair..self.len()).step_by(2).map(|key| (self.text(key), key + 1));
        let all = keys[..first_pair].iter().map(|key| &**key).zip(0..).chain(pairs);
        let all: Vec<_> = all.filter(|&(_, index)| index < self.len()).collect();
        let replaced: Vec<_> =
            all.into_iter().rev().filter_map(|(key, index)| (!seen.insert(key)).then_some(index)).collect();
        replaced.into_iter().for_each(|index| self.slots[index] = Slot::Absent);
    }

    /// Adds absent values until there are so many.
    pub(crate) fn fill_to(&mut self, len: usize) {
        (self.len()..len).for_each(|_| self.push(&BodyValue::Absent));
    }

    /// Makes pairs of the values from index `from` on, by putting one of `keys` before each.
    pub(crate) fn insert_keys(&mut self, from: usize, keys: &[Box<str>]) {
        for (key, index) in keys.iter().take(self.len() - from).zip((from..).step_by(2)) {
            self.push(&BodyValue::from(&**key));
            self.slots[index..].rotate_right(1);
        }
    }

    /// Replaces the values with those of `record`. `None` if there is no memory for them.
    pub(crate) fn read(&mut self, record: &Record<'_>) -> Option<()> {
        self.clear();
        if record.head.has_body() { self.read_body(record.body()).map(drop) } else { Some(()) }
    }

    /// Appends the body at the start of `words`, and returns its length. `None` if the body is damaged, or
    /// there is no memory for it.
    pub(crate) fn read_body(&mut self, words: &[Word]) -> Option<usize> {
        body::walk(words, |tag, words, bytes| {
            let slot = match tag {
                INT => Slot::Int(words[0].load(Relaxed) as i64),
                UINT => Slot::Uint(words[0].load(Relaxed)),
                FLOAT => Slot::Float(f64::from_bits(words[0].load(Relaxed))),
                ABSENT => Slot::Absent,
                INTS | UINTS => {
                    let start = self.content.len();
                    integers::write_text(words, tag == INTS, &mut self.content)?;
                    Slot::Text(start..self.content.len())
                }
                _ => {
                    let range = self.content.len()..self.content.len() + bytes;
                    self.content.try_reserve(8 * words.len()).ok()?;
                    for word in words {
                        self.content.extend_from_slice(&word.load(Relaxed).to_le_bytes());
                    }
                    if tag == BYTES { Slot::Bytes(range) } else { Slot::Text(range) }
                }
            };
            self.slots.try_reserve(1).ok()?;
            self.slots.push(slot);
            Some(())
        })
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    /// The length of all text and byte strings together.
    #[inline]
    pub(crate) fn content_bytes(&self) -> usize {
        self.content.len()
    }

    /// `None` for an absent value too.
    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<Value<'_>> {
        Some(match self.slots.get(index)? {
            Slot::Int(number) => Value::Int(*number),
            Slot::Uint(number) => Value::Uint(*number),
            Slot::Float(number) => Value::Float(*number),
            Slot::Text(_) => Value::Text(Cow::Borrowed(self.text(index))),
            Slot::Bytes(range) => Value::Bytes(&self.content[range.clone()]),
            Slot::Absent => return None,
        })
    }

    pub(crate) fn uint(&self, index: usize) -> Option<u64> {
        if let Slot::Uint(number) = self.slots.get(index)? { Some(*number) } else { None }
    }

    /// The first `N` values, if they are all unsigned integers.
    pub(crate) fn uints<const N: usize>(&self) -> Option<[u64; N]> {
        (0..N).map(|index| self.uint(index)).collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    pub(crate) fn float(&self, index: usize) -> Option<f64> {
        if let Slot::Float(number) = self.slots.get(index)? { Some(*number) } else { None }
    }

    /// Empty if the value is not text.
    #[inline]
    pub(crate) fn text(&self, index: usize) -> &str {
        match self.slots.get(index) {
            Some(Slot::Text(range)) => str::from_utf8(&self.content[range.clone()]).unwrap_or_default(),
            _ => "",
        }
    }
}
