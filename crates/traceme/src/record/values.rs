use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::{FLOAT, INT, UINT, walk_body};
use crate::Value;
use crate::sync::AtomicU64;

/// Values read back from bodies, in buffers that are reused from record to record.
#[derive(Debug, Default)]
pub(crate) struct Values {
    slots: Vec<Slot>,
    text: Vec<u8>,
}

#[derive(Debug)]
enum Slot {
    Int(i64),
    Uint(u64),
    Float(f64),
    Text(Range<usize>),
}

impl Values {
    #[inline]
    pub(crate) fn clear(&mut self) {
        self.slots.clear();
        self.text.clear();
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        self.slots.truncate(len);
    }

    pub(crate) fn push(&mut self, value: &Value<'_>) {
        self.slots.push(match value {
            Value::Int(number) => Slot::Int(*number),
            Value::Uint(number) => Slot::Uint(*number),
            Value::Float(number) => Slot::Float(*number),
            Value::Text(text) => {
                self.text.extend_from_slice(text.as_bytes());
                Slot::Text(self.text.len() - text.len()..self.text.len())
            }
        });
    }

    /// Reading the values as pairs, keeps only the last for each key.
    pub(crate) fn drop_replaced_pairs(&mut self) {
        let mut seen = HashSet::new();
        let is_kept: Vec<_> = (0..self.len()).step_by(2).rev().map(|key| seen.insert(self.text(key))).collect();
        let mut is_kept = is_kept.into_iter().rev().flat_map(|pair| [pair; 2]);
        self.slots.retain(|_| is_kept.next() == Some(true));
    }

    /// Appends the body at the start of `words`, and returns its length.
    pub(crate) fn read_body(&mut self, words: &[AtomicU64]) -> usize {
        walk_body(words, |tag, words, bytes| {
            self.slots.push(match tag {
                INT => Slot::Int(words[0].load(Relaxed) as i64),
                UINT => Slot::Uint(words[0].load(Relaxed)),
                FLOAT => Slot::Float(f64::from_bits(words[0].load(Relaxed))),
                _ => {
                    let start = self.text.len();
                    for word in words {
                        self.text.extend_from_slice(&word.load(Relaxed).to_le_bytes());
                    }
                    Slot::Text(start..start + bytes)
                }
            });
        })
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<Value<'_>> {
        Some(match *self.slots.get(index)? {
            Slot::Int(number) => Value::Int(number),
            Slot::Uint(number) => Value::Uint(number),
            Slot::Float(number) => Value::Float(number),
            Slot::Text(_) => Value::Text(Cow::Borrowed(self.text(index))),
        })
    }

    pub(crate) fn is_text(&self, index: usize, text: &str) -> bool {
        matches!(self.slots.get(index), Some(Slot::Text(range)) if self.text[range.clone()] == *text.as_bytes())
    }

    /// Empty if the value is not text.
    #[inline]
    pub(crate) fn text(&self, index: usize) -> &str {
        match self.slots.get(index) {
            Some(Slot::Text(range)) => str::from_utf8(&self.text[range.clone()]).unwrap_or_default(),
            _ => "",
        }
    }
}
