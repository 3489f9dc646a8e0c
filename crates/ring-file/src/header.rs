//! The first 4 KiB of a ring file, which never change once they are written. The manual has their table.

use std::iter;
use std::ops::Range;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tracewright_record::internal::{Anchor, checksum};

use crate::error::ReadError;

pub(crate) const MAGIC: &[u8; 16] = b"TRACEWRIGHT RING";
/// It covers this header, the blocks after it and the records in them.
pub(crate) const VERSION: u64 = 1;

/// The words before the arena.
pub const HEADER_WORDS: usize = 512;
pub(crate) const HEADER_BYTES: usize = HEADER_WORDS * 8;

// Each text is UTF-8, with zeros after it.
const CLOCK: Range<usize> = 240..256;
const HOST: Range<usize> = 256..512;
const PROGRAM: Range<usize> = 512..768;
/// Keys and values in turn, with a zero after each.
const DESCRIPTION: Range<usize> = 768..CHECKSUM;
const CHECKSUM: usize = HEADER_BYTES - 8;

/// The process that a ring belongs to.
#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    /// The name of its executable, without the folder.
    pub program: String,
    /// The keys and values that describe the program. A file leaves out those that it has no room for.
    pub description: Vec<(String, String)>,
    /// Its id. That is for people to read, since ids are reused.
    pub process: u32,
    /// The name of its machine.
    pub host: String,
    /// The name of its recorder's clock.
    pub clock: String,
    /// That clock's rough rate.
    pub nanos_per_tick: f64,
    /// When it made the file.
    pub start: Anchor,
    /// The same moment by the wall clock.
    pub started: SystemTime,
    /// Whether it runs in a sandbox that keeps its lock on the file from other processes.
    pub is_sandboxed: bool,
}

impl Owner {
    /// The value of one key of its description.
    pub fn fact(&self, wanted: &str) -> Option<&str> {
        self.description.iter().find(|(key, _)| key == wanted).map(|(_, value)| value.as_str())
    }
}

/// When a file gets its room. The numbers are stored data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Room {
    /// All of it at the start.
    Reserved = 0,
    /// As it is needed, so the file may be shorter than its header says.
    Growing = 1,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Header {
    pub(crate) file_bytes: u64,
    pub(crate) key: u64,
    pub(crate) room: Room,
    pub(crate) owner: Owner,
}

impl Header {
    #[cfg_attr(not(all(target_os = "linux", not(tracewright_portable))), allow(dead_code))]
    pub(crate) fn encode(&self) -> Vec<u8> {
        let Owner { program, description, process, host, clock, nanos_per_tick, start, started, is_sandboxed } =
            &self.owner;
        let unix_nanos = started.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
        let rate = nanos_per_tick.to_bits();
        let numbers = [
            VERSION,
            self.file_bytes,
            self.key,
            (*process).into(),
            start.stamp,
            start.nanos,
            unix_nanos,
            rate,
            (*is_sandboxed).into(),
            self.room as u64,
        ];
        let mut bytes: Vec<_> = MAGIC.iter().copied().chain(numbers.into_iter().flat_map(u64::to_le_bytes)).collect();
        for (place, text) in [(CLOCK, clock), (HOST, host), (PROGRAM, program)] {
            bytes.resize(place.start, 0);
            bytes.extend(text.bytes().take(place.len()));
        }
        bytes.resize(DESCRIPTION.start, 0);
        for (key, value) in description {
            let entry = format!("{}\0{}\0", key.replace('\0', " "), value.replace('\0', " "));
            if bytes.len() + entry.len() <= DESCRIPTION.end {
                bytes.extend(entry.bytes());
            }
        }
        bytes.resize(CHECKSUM, 0);
        bytes.extend(checksum(words(&bytes)).to_le_bytes());
        bytes
    }

    /// `bytes` are the file's first [`HEADER_BYTES`], or all that it has.
    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, ReadError> {
        if !MAGIC.starts_with(&bytes[..bytes.len().min(MAGIC.len())]) {
            return Err(ReadError::NotARing);
        }
        let all: Vec<_> = words(bytes).collect();
        let &[_, _, version, file_bytes, key, process, stamp, nanos, unix_nanos, rate, sandbox, room, .., sum] = &*all
        else {
            return Err(ReadError::CutShort(bytes.len() as u64));
        };
        match version {
            // No release will have a version this high, so it is damage.
            0 | 1000.. => return Err(ReadError::DamagedHeader),
            VERSION => {}
            later => return Err(ReadError::UnknownVersion(later, VERSION)),
        }
        if bytes.len() < HEADER_BYTES {
            return Err(ReadError::CutShort(bytes.len() as u64));
        }
        if sum != checksum(words(&bytes[..CHECKSUM])) {
            return Err(ReadError::DamagedHeader);
        }
        let text = |place: Range<usize>| String::from_utf8_lossy(&bytes[place]).trim_end_matches('\0').to_owned();
        let description = String::from_utf8_lossy(&bytes[DESCRIPTION]);
        let mut texts = description.split('\0').map(String::from);
        let owner = Owner {
            program: text(PROGRAM),
            description: iter::from_fn(|| texts.next().filter(|key| !key.is_empty()).zip(texts.next())).collect(),
            process: process as u32,
            host: text(HOST),
            clock: text(CLOCK),
            nanos_per_tick: f64::from_bits(rate),
            start: Anchor { stamp, nanos },
            started: UNIX_EPOCH + Duration::from_nanos(unix_nanos),
            is_sandboxed: sandbox != 0,
        };
        Ok(Self { file_bytes, key, room: if room == 0 { Room::Reserved } else { Room::Growing }, owner })
    }
}

/// The whole words among `bytes`.
pub(crate) fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header() -> Header {
        let owner = Owner {
            program: "sérveur".into(),
            description: vec![("label:modèle".into(), "bert".into()), ("label:empty".into(), String::new())],
            process: 7,
            host: "h".repeat(HOST.len()),
            clock: "tsc".into(),
            nanos_per_tick: 0.25,
            start: Anchor { stamp: 1, nanos: 2 },
            started: UNIX_EPOCH + Duration::from_secs(3),
            is_sandboxed: true,
        };
        Header { file_bytes: 1 << 20, key: 99, room: Room::Growing, owner }
    }

    #[test]
    fn a_header_reads_back_and_every_change_to_it_is_noticed() {
        let bytes = header().encode();
        assert_eq!((bytes.len(), Header::decode(&bytes).unwrap()), (HEADER_BYTES, header()));
        for at in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[at] ^= 0x80;
            assert!(Header::decode(&changed).is_err(), "{at}");
            assert!(matches!(Header::decode(&bytes[..at]), Err(ReadError::CutShort(len)) if len == at as u64));
        }
    }

    #[test]
    fn a_description_keeps_the_entries_that_fit() {
        let mut long = header();
        long.owner.description.insert(1, ("command_line".into(), "x".repeat(DESCRIPTION.len())));
        assert_eq!(Header::decode(&long.encode()).unwrap(), header());
    }

    #[test]
    fn a_later_version_is_named_and_not_called_damaged() {
        let mut bytes = header().encode();
        bytes[MAGIC.len()] = 2;
        assert!(Header::decode(&bytes).unwrap_err().to_string().contains("has version 2, and this release reads"));
    }
}
