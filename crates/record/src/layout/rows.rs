//! Tables of numbers, which a batch holds in one value of bytes.

use super::BodyValue;
use crate::Value;

/// Rows of `N` little-endian words.
#[derive(Clone, Debug, Default)]
pub(super) struct Rows<const N: usize>(Vec<u8>);

impl<const N: usize> Rows<N> {
    pub(super) fn of(rows: impl IntoIterator<Item = [u64; N]>) -> Self {
        let mut all = Self(Vec::new());
        rows.into_iter().for_each(|row| all.push(row));
        all
    }

    #[inline]
    pub(super) fn push(&mut self, row: [u64; N]) {
        self.0.extend_from_slice(row.map(u64::to_le_bytes).as_flattened());
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.0.len() / (8 * N)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = [u64; N]> {
        self.0.as_chunks().0.as_chunks().0.iter().map(|row: &[[u8; 8]; N]| row.map(u64::from_le_bytes))
    }

    pub(super) fn encode(&self) -> BodyValue<'_> {
        BodyValue::Bytes(&self.0)
    }

    pub(super) fn decode(value: Option<Value<'_>>) -> Option<Self> {
        if let Value::Bytes(bytes) = value? { Some(Self(bytes.into())) } else { None }
    }
}

#[inline]
pub(super) fn join(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

pub(super) fn split(word: u64) -> (u32, u32) {
    ((word >> 32) as u32, word as u32)
}
