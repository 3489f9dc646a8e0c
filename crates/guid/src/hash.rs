//! What `std::hash<std::string>` computes in 64-bit libstdc++: MurmurHash64A with
//! a fixed seed. It is written out so that it can run at compile time.

const SEED: u64 = 0xc70f_6907;
const MULTIPLIER: u64 = 0xc6a4_a793_5bd1_e995;

const fn fold(word: u64) -> u64 {
    word ^ (word >> 47)
}

pub(crate) const fn libstdcxx_hash(mut rest: &[u8]) -> u64 {
    let mut state = SEED ^ (rest.len() as u64).wrapping_mul(MULTIPLIER);
    while let Some((word, later)) = rest.split_first_chunk() {
        let mixed = fold(u64::from_le_bytes(*word).wrapping_mul(MULTIPLIER)).wrapping_mul(MULTIPLIER);
        (state, rest) = ((state ^ mixed).wrapping_mul(MULTIPLIER), later);
    }
    if !rest.is_empty() {
        let mut tail = [0; 8];
        tail.split_at_mut(rest.len()).0.copy_from_slice(rest);
        state = (state ^ u64::from_le_bytes(tail)).wrapping_mul(MULTIPLIER);
    }
    fold(fold(state).wrapping_mul(MULTIPLIER))
}
