//! Cuts JSON into values without converting them.
//!
//! Profilers write JSON by hand, and strict parsers refuse many real traces: they have `inf` or `N/A` for a number,
//! stray commas, and strings with control characters, bare quotes or bytes that are not UTF-8. All those are read
//! here. A number also stays text, since a double cannot hold a time in nanoseconds.

use std::borrow::Cow;

use crate::error::MAX_NESTING;

/// Why scanning cannot go on.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Stop {
    /// The bytes end within the value.
    NeedsMore,
    /// What should have come next. The second reference keeps every result of scanning small.
    Expected(&'static &'static str),
    TooDeep,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    #[default]
    Absent,
    String,
    EscapedString,
    /// A number, `true`, `false`, `null`, or any other word without quotes.
    Word,
    /// An array or an object.
    Nested,
}

/// One value as it is written, without a string's quotes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Json<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) kind: Kind,
}

impl<'a> Json<'a> {
    pub(crate) fn is_present(self) -> bool {
        self.kind != Kind::Absent
    }

    /// A string's content, or any other value on one line.
    #[inline]
    pub(crate) fn text(self) -> Cow<'a, str> {
        let written = lossy(self.bytes);
        match self.kind {
            // Windows paths come with their backslashes unescaped, and stay as they are.
            Kind::EscapedString => serde_json::from_str(&format!("\"{written}\"")).map_or(written, Cow::Owned),
            Kind::Nested if self.bytes.contains(&b'\n') => written.lines().map(str::trim).collect::<String>().into(),
            _ => written,
        }
    }

    /// The value as an id. Tools that hold every number as a double write `5.0` for `5`.
    #[inline]
    pub(crate) fn as_id(self) -> Self {
        let mut whole = self.bytes;
        while let [rest @ .., b'0'] = whole {
            whole = rest;
        }
        match whole {
            [number @ .., b'.'] if self.kind == Kind::Word => Self { bytes: number, ..self },
            _ => self,
        }
    }

    /// An object's member, which is absent if this is no object.
    pub(crate) fn member(self, name: &str) -> Self {
        let mut found = Self::default();
        let _ = Scanner::new(self.bytes).members(|scanner, key| {
            let value = scanner.value()?;
            if key.bytes == name.as_bytes() {
                found = value;
            }
            Ok(())
        });
        found
    }
}

/// The check alone is several times quicker on ASCII than the conversion is.
#[inline]
fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

pub(crate) struct Scanner<'a> {
    bytes: &'a [u8],
    /// How many bytes have been scanned.
    pub(crate) at: usize,
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    pub(crate) fn since(&self, start: usize) -> &'a [u8] {
        &self.bytes[start..self.at]
    }

    /// Moves to the next byte that is not white space.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> Result<u8, Stop> {
        self.pass(|byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t'))
    }

    /// Moves to the start of the next element or member, or to the closing bracket.
    #[inline(always)]
    pub(crate) fn peek_past_commas(&mut self) -> Result<u8, Stop> {
        self.pass(|byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t' | b','))
    }

    /// Takes this byte, if it is the next one that is not white space.
    #[inline(always)]
    pub(crate) fn takes(&mut self, wanted: u8) -> Result<bool, Stop> {
        let is_next = self.peek()? == wanted;
        self.at += usize::from(is_next);
        Ok(is_next)
    }

    /// An object's next key, with its colon, or `None` after its closing brace.
    #[inline(always)]
    pub(crate) fn key(&mut self) -> Result<Option<Json<'a>>, Stop> {
        match self.peek_past_commas()? {
            b'"' => {
                let key = self.string()?;
                if self.takes(b':')? { Ok(Some(key)) } else { Err(Stop::Expected(&"a colon")) }
            }
            b'}' => {
                self.at += 1;
                Ok(None)
            }
            _ => Err(Stop::Expected(&"a key or a closing brace")),
        }
    }

    /// Scans an object. `each` gets a key, and must scan its value.
    #[inline(always)]
    pub(crate) fn members(
        &mut self,
        mut each: impl FnMut(&mut Self, Json<'a>) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        if !self.takes(b'{')? {
            return Err(Stop::Expected(&"an object"));
        }
        while let Some(key) = self.key()? {
            each(self, key)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn value(&mut self) -> Result<Json<'a>, Stop> {
        match self.peek()? {
            b'"' => self.string(),
            b'[' | b'{' => self.nested(),
            _ => {
                let start = self.at;
                self.pass(|byte| IS_IN_WORD[usize::from(byte)])?;
                let word = Json { bytes: self.since(start), kind: Kind::Word };
                if word.bytes.is_empty() { Err(Stop::Expected(&"a value")) } else { Ok(word) }
            }
        }
    }

    /// Moves past the bytes that `skips` accepts, and gives the next one.
    #[inline(always)]
    fn pass(&mut self, skips: impl Fn(u8) -> bool) -> Result<u8, Stop> {
        let mut at = self.at;
        loop {
            let &byte = self.bytes.get(at).ok_or(Stop::NeedsMore)?;
            if !skips(byte) {
                self.at = at;
                return Ok(byte);
            }
            at += 1;
        }
    }

    /// A quote ends the string only if something follows that can follow a string.
    #[inline(always)]
    fn string(&mut self) -> Result<Json<'a>, Stop> {
        let (start, mut kind) = (self.at + 1, Kind::String);
        let mut at = start;
        loop {
            at = next_quote_or_backslash(self.bytes, at).ok_or(Stop::NeedsMore)?;
            let &next = self.bytes.get(at + 1).ok_or(Stop::NeedsMore)?;
            if self.bytes[at] == b'\\' {
                (kind, at) = (Kind::EscapedString, at + 2);
            } else if matches!(next, b':' | b',' | b'}' | b']' | ..=b' ') {
                self.at = at + 1;
                return Ok(Json { bytes: &self.bytes[start..at], kind });
            } else {
                at += 1;
            }
        }
    }

    /// Only counts the brackets, since the content is either kept as text or not wanted.
    fn nested(&mut self) -> Result<Json<'a>, Stop> {
        let (start, mut depth) = (self.at, 0);
        loop {
            match self.pass(|byte| !matches!(byte, b'"' | b'[' | b'{' | b']' | b'}'))? {
                b'"' => _ = self.string()?,
                b'[' | b'{' if depth == MAX_NESTING => return Err(Stop::TooDeep),
                b'[' | b'{' => (depth, self.at) = (depth + 1, self.at + 1),
                _ => (depth, self.at) = (depth - 1, self.at + 1),
            }
            if depth == 0 {
                return Ok(Json { bytes: self.since(start), kind: Kind::Nested });
            }
        }
    }
}

static IS_IN_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0_u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'+' | b'/');
        byte += 1;
    }
    table
};

/// Looks at eight bytes at once. Most strings are too short to pay for a call to a library's search.
#[inline(always)]
fn next_quote_or_backslash(bytes: &[u8], mut at: usize) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // Sets the top bit of the first byte that equals `wanted`, and of none before it.
    let marks = |word: u64, wanted: u8| {
        let difference = word ^ (ONES * u64::from(wanted));
        difference.wrapping_sub(ONES) & !difference & (ONES << 7)
    };
    while let Some(&eight) = bytes.get(at..)?.first_chunk() {
        let word = u64::from_le_bytes(eight);
        if let found @ 1.. = marks(word, b'"') | marks(word, b'\\') {
            return Some(at + found.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
    bytes[at..].iter().position(|byte| matches!(byte, b'"' | b'\\')).map(|found| at + found)
}
