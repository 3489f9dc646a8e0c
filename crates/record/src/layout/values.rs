//! Values that have been read back from bodies, in buffers that are reused from record to record.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::body::{self, BYTES, FLOAT, INT, UINT};
use super::{Record, Word};
use crate::Value;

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

    pub(crate) fn push(&mut self, value: &Value<'_>) {
        let mut keep = |bytes: &[u8]| {
            self.content.extend_from_slice(bytes);
            self.content.len() - bytes.len()..self.content.len()
        };
        self.slots.push(match value {
            Value::Int(number) => Slot::Int(*number),
            Value::Uint(number) => Slot::Uint(*number),
            Value::Float(number) => Slot::Float(*number),
            Value::Text(text) => Slot::Text(keep(text.as_bytes())),
            Value::Bytes(bytes) => Slot::Bytes(keep(bytes)),
        });
    }

    /// Reading the values as pairs, keeps only the last for each key.
    pub(crate) fn drop_replaced_pairs(&mut self) {
        let mut seen = HashSet::new();
        let is_kept: Vec<_> = (0..self.len()).step_by(2).rev().map(|key| seen.insert(self.text(key))).collect();
        let mut is_kept = is_kept.into_iter().rev().flat_map(|pair| [pair; 2]);
        self.slots.retain(|_| is_kept.next() == Some(true));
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

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<Value<'_>> {
        Some(match self.slots.get(index)? {
            Slot::Int(number) => Value::Int(*number),
            Slot::Uint(number) => Value::Uint(*number),
            Slot::Float(number) => Value::Float(*number),
            Slot::Text(_) => Value::Text(Cow::Borrowed(self.text(index))),
            Slot::Bytes(range) => Value::Bytes(&self.content[range.clone()]),
        })
    }

    pub(crate) fn uint(&self, index: usize) -> Option<u64> {
        if let Slot::Uint(number) = self.slots.get(index)? { Some(*number) } else { None }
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
