//! Puts a checkpoint or an excerpt in a ring's file, where it outlives the process.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracewright_record::internal::{Note, Piece};
use tracewright_ring::internal::{Arena, FileMemory, log_in};
use tracewright_traceme::internal::Log;
use tracewright_xplane::internal::whole_run::FiledContent;

/// A piece fits in the room that one of the threads' chunks has left.
const PIECE_BYTES: usize = 31 << 10;

/// A message that is in the file until this is dropped.
pub(super) struct Filed {
    _pieces: Vec<Log<FileMemory>>,
}

impl Filed {
    /// `None` if the file has no room for all of it.
    pub(super) fn write(file: &Arc<Arena>, content: FiledContent) -> Option<Self> {
        static MESSAGES: AtomicU64 = AtomicU64::new(0);
        let (message, bytes) = (MESSAGES.fetch_add(1, Relaxed), content.into_message());
        let write = |(piece, offset): (&[u8], u64)| {
            let mut log = log_in(Some(Arc::clone(file)));
            log.add_note(&Note::Piece(Piece {
                message,
                message_bytes: bytes.len() as u64,
                offset,
                bytes: piece.into(),
            }))?;
            Some(log)
        };
        Some(Self {
            _pieces: bytes.chunks(PIECE_BYTES).zip((0..).step_by(PIECE_BYTES)).map(write).collect::<Option<_>>()?,
        })
    }
}
