use std::collections::BinaryHeap;

/// The places that go with the least `count` keys, least first. It keeps no more keys than that.
pub(crate) fn least<K: Ord>(keys: impl Iterator<Item = (K, usize)>, count: usize) -> impl Iterator<Item = usize> {
    let mut least = BinaryHeap::new();
    for key in keys {
        if least.len() < count {
            least.push(key);
        } else if let Some(mut greatest) = least.peek_mut()
            && key < *greatest
        {
            *greatest = key;
        }
    }
    least.into_sorted_vec().into_iter().map(|(_, place)| place)
}
