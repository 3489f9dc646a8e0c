use std::io::{self, Read, Write};

use bytes::Bytes;
use foldhash::HashSet;
use prost::Message;
use tracewright_process::internal::TrimHeapOnDrop;

use crate::error::{Cause, MAX_READ_BYTES};
use crate::proto::XSpace;
use crate::wire::{self, number};
use crate::{DecodeError, Plane, other_formats};

/// The plane that describes the capture itself.
pub const ENVIRONMENT_PLANE: &str = "Task Environment";

const PIECE_BYTES: usize = 1 << 18;

/// One host's profile, from a [`SpaceBuilder`](crate::SpaceBuilder) or from any producer's file.
#[derive(Clone, Debug)]
pub struct Space {
    pub(crate) planes: Vec<Plane>,
    /// An `XSpace` without its planes.
    pub(crate) notes: XSpace,
    /// Set in a profile that was built with very many lines. It comes last, so that it is dropped after them.
    pub(crate) _trim_heap: Option<TrimHeapOnDrop>,
}

impl Space {
    /// The largest file that XProf and JAX open: protobuf's 2 GiB, less a
    /// margin for what their parser reserves.
    pub const MAX_FILE_BYTES: u64 = (2 << 30) - (1 << 20);

    /// The largest file that is read here: protobuf's own limit.
    pub const MAX_READ_BYTES: u64 = MAX_READ_BYTES;

    /// Reads the content of an `.xplane.pb` file, without copying its events.
    /// Unknown fields are skipped.
    ///
    /// # Errors
    ///
    /// If the bytes are empty, cut short, in another format, several files joined or more than 2 GiB.
    pub fn decode(file: Vec<u8>) -> Result<Self, DecodeError> {
        let file = Bytes::from(file);
        let named = |cause| other_formats::describe(&file).map_or(cause, Cause::OtherFormat);
        Self::decode_shared(&file).map_err(|cause| DecodeError(named(cause)))
    }

    /// Like [`decode`](Self::decode), but input that is wrong from its start, or
    /// goes on past 2 GiB, is refused without being read to its end.
    ///
    /// # Errors
    ///
    /// The errors of `input`, a [`DecodeError`] as [`io::ErrorKind::InvalidData`], and [`io::ErrorKind::OutOfMemory`] if
    /// the process has no room for the file.
    pub fn read_from(mut input: impl Read) -> io::Result<Self> {
        let mut file = Vec::new();
        check_start(&mut input, &mut file)?;
        // In pieces, since reading to the end would zero far more memory than it fills.
        while file.len() as u64 <= Self::MAX_READ_BYTES {
            file.try_reserve(PIECE_BYTES)?;
            if input.by_ref().take(PIECE_BYTES as u64).read_to_end(&mut file)? == 0 {
                break;
            }
        }
        Ok(Self::decode(file)?)
    }

    fn decode_shared(file: &Bytes) -> Result<Self, Cause> {
        match file.first() {
            None => return Err(Cause::Empty),
            // Neither can start a field.
            Some(b'{' | b'[') => return Err(Cause::Json),
            _ if file.len() as u64 > Self::MAX_READ_BYTES => return Err(Cause::TooLarge),
            _ => {}
        }
        let mut space = Self { planes: Vec::new(), notes: XSpace::default(), _trim_heap: None };
        wire::try_each_field(file, |field| {
            match field.bytes(number::SPACE_PLANE).map(|plane| Plane::decode(file, plane)).transpose()? {
                // Any message in field 1 reads as a plane with nothing in it.
                Some(plane) if plane.name().is_empty() && plane.lines.is_empty() => {}
                Some(plane) => space.planes.push(plane),
                None => space.notes.merge(field.raw)?,
            }
            Ok(())
        })?;
        match space {
            _ if space.planes.is_empty() => Err(Cause::NoPlanes),
            _ if space.is_joined() => Err(Cause::Joined),
            _ => Ok(space),
        }
    }

    /// Protobuf reads files that `cat` has joined as one message, in which their planes repeat. One profile may have
    /// several planes for its host, but has one for each device and one that says when it ran.
    fn is_joined(&self) -> bool {
        let has_hosts = self.notes.hostnames.len() > 1;
        let is_unique = |name: &&str| has_hosts || *name == ENVIRONMENT_PLANE || name.starts_with("/device:");
        let mut seen = HashSet::default();
        self.planes.iter().map(Plane::name).filter(is_unique).any(|name| !seen.insert(name))
    }

    /// The planes, in the file's order.
    pub fn planes(&self) -> &[Plane] {
        &self.planes
    }

    /// What failed during the capture.
    pub fn errors(&self) -> &[String] {
        &self.notes.errors
    }

    /// What a reader should know before trusting the profile.
    pub fn warnings(&self) -> &[String] {
        &self.notes.warnings
    }

    /// The machine that was profiled, if the file says.
    pub fn host_name(&self) -> Option<&str> {
        self.notes.hostnames.first().map(String::as_str)
    }

    /// Names the machine anew, and so the file that it is saved in.
    pub fn set_host_name(&mut self, name: impl Into<String>) {
        self.notes.hostnames = vec![name.into()];
    }

    /// The number of bytes that [`write_to`](Self::write_to) writes.
    pub fn encoded_len(&self) -> u64 {
        let planes = self.planes.iter().map(|plane| wire::field_len(plane.encoded_len()) as u64);
        planes.sum::<u64>() + self.notes.encoded_len() as u64
    }

    /// Writes the file's content, in a few pieces for each line. It does not
    /// check [`MAX_FILE_BYTES`](Self::MAX_FILE_BYTES).
    ///
    /// # Errors
    ///
    /// The errors of `out`.
    pub fn write_to(&self, mut out: impl Write) -> io::Result<()> {
        for plane in &self.planes {
            plane.write_to(&mut out)?;
        }
        out.write_all(&self.notes.encode_to_vec())?;
        out.flush()
    }
}

/// Reads the start of a file into `start`.
///
/// # Errors
///
/// The errors of `input`, and a [`DecodeError`] if no XSpace starts so.
pub fn check_start(input: &mut impl Read, start: &mut Vec<u8>) -> io::Result<()> {
    input.take(1 << 12).read_to_end(start)?;
    match Space::decode(start.clone()) {
        Ok(_) | Err(DecodeError(Cause::Truncated | Cause::NoPlanes)) => Ok(()),
        Err(wrong) => Err(wrong.into()),
    }
}
