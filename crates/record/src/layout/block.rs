//! How chunks are laid out in a ring file, so that they can be found after their process has died.
//!
//! After its header, the file is a sequence of *lines* of eight words. The first line is the [`FileCount`]. A *block*
//! may start at any later line: it is one line of prefix, and then a chunk.
//!
//! ```text
//! | seal | capacity | rank | digest | horizon | unused ... | the chunk's header | its records ... | free room |
//! ```
//!
//! No table or chain says where the blocks are, so no update has to be made in two places at once, and damage costs
//! only the blocks that it touches. A block is *listed* by one store, of its seal, and unlisted by clearing that
//! word. A reader tries every line. The seal is a hash of the line's place and of a random key in the file's header,
//! so neither stale data nor a user's argument can pass for a block.

use std::sync::atomic::Ordering::{Relaxed, Release};

use super::Word;
use super::header::Header;

/// The words of a line, which are also those of a block's prefix.
pub const LINE_WORDS: usize = 8;

const SEAL: usize = 0;
const CAPACITY: usize = 1;
const RANK: usize = 2;
const DIGEST: usize = 3;
const HORIZON: usize = 4;

/// The index of each count in the file's first line.
#[derive(Clone, Copy, Debug)]
pub enum FileCount {
    /// It rises after a block is listed and falls before one is unlisted, so an intact file has at least this many.
    ListedBlocks,
    /// Chunks that the ring holds in ordinary memory, since they found no room in the file.
    UnfiledChunks,
    /// Events that the ring has overwritten.
    OverwrittenEvents,
    /// Events that found no room in the ring.
    LostEvents,
    /// Events whose threads could not reach the recorder.
    StrayEvents,
    /// Amendments that found no room.
    LostArguments,
    /// Records in which text was cut short.
    CutTexts,
    /// No count, but the key from the file's header, which shows that this line has not been wiped.
    Key,
}

/// The line after a file's counts starts with this once its process has forked, and has the latest fork's stamp next.
/// It is even, so it is no seal. Our older files have their first block there.
pub const FORK_MARK: u64 = u64::from_le_bytes(*b"forked\0\0");

/// The line before a chunk.
#[derive(Clone, Copy, Debug)]
pub struct Prefix {
    /// The words that the chunk may fill.
    pub capacity: u64,
    /// Chunks without addresses are decoded in order of this number.
    pub rank: u64,
    /// A [horizon](crate::internal::Window::horizons) of the chunk's thread, or 0. The latest among its blocks holds.
    pub horizon: u64,
    digest: u64,
}

impl Prefix {
    /// Lists `block`, whose chunk has its header already. `place` is the index of its first word in the file.
    pub fn write(block: &[Word], place: u64, key: u64, rank: u64) {
        let (line, chunk) = block.split_at(LINE_WORDS);
        let prefix = Self { capacity: chunk.len() as u64, rank, horizon: 0, digest: digest(chunk).unwrap_or(0) };
        for (index, word) in [(CAPACITY, prefix.capacity), (RANK, rank), (DIGEST, prefix.digest), (HORIZON, 0)] {
            line[index].store(word, Relaxed);
        }
        line[SEAL].store(prefix.seal(place, key), Release);
    }

    /// Unlists `block`.
    pub fn erase(block: &[Word]) {
        block[SEAL].store(0, Release);
    }

    /// Changes the horizon of a block that is listed.
    pub fn set_horizon(block: &[Word], horizon: u64) {
        block[HORIZON].store(horizon, Release);
    }

    /// `None` unless a listed block starts with this line.
    pub fn read(line: &[u64; LINE_WORDS], place: u64, key: u64) -> Option<Self> {
        let prefix = Self { capacity: line[CAPACITY], rank: line[RANK], horizon: line[HORIZON], digest: line[DIGEST] };
        (line[SEAL] == prefix.seal(place, key)).then_some(prefix)
    }

    /// Whether `chunk` still has the header that it was listed with.
    pub fn vouches_for(&self, chunk: &[Word]) -> bool {
        digest(chunk) == Some(self.digest)
    }

    /// Never 0, which marks a block that is not listed.
    fn seal(&self, place: u64, key: u64) -> u64 {
        checksum([key, place, self.capacity, self.rank, self.digest]) | 1
    }
}

fn digest(chunk: &[Word]) -> Option<u64> {
    Header::constant_words(chunk).map(|words| checksum(words.iter().map(|word| word.load(Relaxed))))
}

/// Tells damaged words from intact ones. Files store its results, so it never changes.
pub fn checksum(words: impl IntoIterator<Item = u64>) -> u64 {
    // The odd number nearest to 2⁶⁴ divided by the golden ratio.
    const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
    words.into_iter().fold(MULTIPLIER, |sum, word| (sum ^ word).wrapping_mul(MULTIPLIER).rotate_left(32))
}
