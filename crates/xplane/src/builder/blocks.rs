//! The memory that a plane's encoded events go to.
//!
//! A profile may take hundreds of megabytes. One growing buffer for each line would need that much twice while it
//! moves, abort the host if that failed, and leave the host's allocator with the pieces. So events are copied, a few
//! at a time, into blocks that never move and that bypass the allocator.

use std::ops::Range;

use bytes::Bytes;
use tracewright_process::internal::Pages;

const FIRST_BLOCK_BYTES: usize = 64 << 10;
const FULL_BLOCK_BYTES: usize = 1 << 20;
/// Under a limit on address space, this much is left for the tables and for the host.
const HEADROOM_BYTES: usize = 16 << 20;

/// Where some events are.
#[derive(Debug)]
pub(super) struct Piece {
    block: u32,
    range: Range<u32>,
}

#[derive(Debug, Default)]
pub(super) struct Blocks {
    blocks: Vec<Pages<u8>>,
    /// The block that is being filled, and its free part.
    current: usize,
    free: Range<usize>,
}

impl Blocks {
    /// Copies `events`, and adds them to `pieces`. `None` if the system has no memory for them.
    pub(super) fn store(&mut self, events: &[u8], pieces: &mut Vec<Piece>) -> Option<()> {
        let (block, start) = self.make_room(events.len())?;
        self.blocks[block][start..start + events.len()].copy_from_slice(events);
        let piece = Piece { block: block as u32, range: start as u32..(start + events.len()) as u32 };
        match pieces.last_mut() {
            Some(last) if last.block == piece.block && last.range.end == piece.range.start => {
                last.range.end = piece.range.end
            }
            _ => pieces.push(piece),
        }
        Some(())
    }

    /// A block, and where in it `len` bytes may go.
    fn make_room(&mut self, len: usize) -> Option<(usize, usize)> {
        // A large event gets a block of its own, so that it wastes no part of a shared one.
        if len > FIRST_BLOCK_BYTES {
            return Some((self.add_block(u32::try_from(len).ok()? as usize)?, 0));
        }
        if self.free.len() < len {
            let bytes = (2 * self.free.end).clamp(FIRST_BLOCK_BYTES, FULL_BLOCK_BYTES);
            self.current = self.add_block(bytes)?;
            self.free = 0..bytes;
        }
        self.free.start += len;
        Some((self.current, self.free.start - len))
    }

    fn add_block(&mut self, bytes: usize) -> Option<usize> {
        self.blocks.push(Pages::new(bytes, HEADROOM_BYTES).inspect(Pages::fault_in)?);
        Some(self.blocks.len() - 1)
    }

    pub(super) fn freeze(self) -> FrozenBlocks {
        FrozenBlocks(self.blocks.into_iter().map(Bytes::from_owner).collect())
    }
}

/// Blocks that are complete, and that the lines of a plane can share.
pub(super) struct FrozenBlocks(Vec<Bytes>);

impl FrozenBlocks {
    pub(super) fn get(&self, Piece { block, range }: Piece) -> Bytes {
        self.0[block as usize].slice(range.start as usize..range.end as usize)
    }
}
