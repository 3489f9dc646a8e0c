//! Finds the blocks in a ring file, by trying each line for a seal.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use tracewright_record::internal::{FORK_MARK, Header as ChunkHeader, LINE_WORDS, Prefix, Word};

use crate::header::{HEADER_BYTES, HEADER_WORDS, Header, words};

const LINE_BYTES: usize = LINE_WORDS * 8;
const BUFFER_BYTES: usize = 256 << 10;

pub(crate) struct Block {
    pub(crate) prefix: Prefix,
    /// As far as it had been written, or as far as the file goes.
    pub(crate) chunk: Vec<Word>,
    pub(crate) is_cut: bool,
}

/// What comes after a file's header.
pub(crate) struct Found {
    pub(crate) tally: [u64; LINE_WORDS],
    /// The stamp of its process's latest `fork`.
    pub(crate) forked: Option<u64>,
    /// The listed blocks, in the order of their places.
    pub(crate) blocks: Vec<Block>,
}

pub(crate) fn find(mut file: &File, header: &Header) -> io::Result<Found> {
    file.seek(SeekFrom::Start(HEADER_BYTES as u64))?;
    let arena = file.take(header.file_bytes.saturating_sub(HEADER_BYTES as u64));
    let mut lines = Lines { input: BufReader::with_capacity(BUFFER_BYTES, arena), place: HEADER_WORDS as u64 };
    let tally = lines.next()?.unwrap_or_default();
    let second_line: Vec<_> = words(lines.input.fill_buf()?).take(2).collect();
    let forked = if let [FORK_MARK, stamp] = second_line[..] { Some(stamp) } else { None };
    let (mut blocks, mut bytes) = (Vec::new(), Vec::new());
    loop {
        lines.skip_unsealed()?;
        let place = lines.place;
        let Some(line) = lines.next()? else { return Ok(Found { tally, forked, blocks }) };
        if let Some(prefix) = Prefix::read(&line, place, header.key) {
            lines.read_words(prefix.capacity, &mut bytes)?;
            blocks.push(Block::of(prefix, &bytes)?);
        }
    }
}

impl Block {
    fn of(prefix: Prefix, bytes: &[u8]) -> io::Result<Self> {
        let start: Vec<_> = words(bytes).take(LINE_WORDS).map(Word::new).collect();
        let published = ChunkHeader::published_len(&start).unwrap_or(u64::MAX);
        let len = published.min(bytes.len() as u64 / 8) as usize;
        let mut chunk = Vec::new();
        chunk.try_reserve_exact(len)?;
        chunk.extend(words(bytes).take(len).map(Word::new));
        Ok(Self { prefix, chunk, is_cut: (len as u64) < published })
    }
}

struct Lines<R> {
    input: R,
    /// The index in the file of the next word.
    place: u64,
}

impl<R: BufRead> Lines<R> {
    fn next(&mut self) -> io::Result<Option<[u64; LINE_WORDS]>> {
        let mut bytes = [0; LINE_BYTES];
        match self.input.read_exact(&mut bytes) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
            read => read?,
        }
        self.place += LINE_WORDS as u64;
        let mut words = words(&bytes);
        Ok(Some(std::array::from_fn(|_| words.next().unwrap_or(0))))
    }

    /// A seal is odd, so this is the quick way through room that was never used.
    fn skip_unsealed(&mut self) -> io::Result<()> {
        let lines = self.input.fill_buf()?.as_chunks::<LINE_BYTES>().0;
        let skipped = lines.iter().take_while(|line| line[0] & 1 == 0).count();
        self.input.consume(skipped * LINE_BYTES);
        self.place += (skipped * LINE_WORDS) as u64;
        Ok(())
    }

    /// Replaces `bytes` with so many words, or with the rest of the file, and moves on to the start of a line.
    fn read_words(&mut self, count: u64, bytes: &mut Vec<u8>) -> io::Result<()> {
        let padded = count.div_ceil(LINE_WORDS as u64).saturating_mul(LINE_WORDS as u64);
        bytes.clear();
        self.input.by_ref().take(padded.saturating_mul(8)).read_to_end(bytes)?;
        bytes.truncate(usize::try_from(count.saturating_mul(8)).unwrap_or(usize::MAX));
        self.place = self.place.saturating_add(padded);
        Ok(())
    }
}
