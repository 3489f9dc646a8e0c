//! Opens a file whatever its name, through its gzip if it has one.

use std::io::{self, BufReader, Cursor, Read};

use anyhow::{Context, Result};
use flate2::bufread::MultiGzDecoder;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const START_BYTES: u64 = 256;
const GZIP_BUFFER_BYTES: usize = 64 << 10;

pub struct Input<'a> {
    /// The first few bytes of the content, which say what it is.
    pub start: Vec<u8>,
    /// All of the content.
    pub content: Box<dyn Read + 'a>,
    pub is_gzipped: bool,
}

impl<'a> Input<'a> {
    pub fn open(file: impl Read + 'a) -> Result<Self> {
        let outer = Self::peek(file, false)?;
        if !outer.start.starts_with(&GZIP_MAGIC) {
            return Ok(outer);
        }
        let content = MultiGzDecoder::new(BufReader::with_capacity(GZIP_BUFFER_BYTES, outer.content));
        Self::peek(content, true).context("inside its gzip")
    }

    fn peek(mut content: impl Read + 'a, is_gzipped: bool) -> io::Result<Self> {
        let mut start = Vec::new();
        content.by_ref().take(START_BYTES).read_to_end(&mut start)?;
        Ok(Self { content: Box::new(Cursor::new(start.clone()).chain(content)), start, is_gzipped })
    }
}
