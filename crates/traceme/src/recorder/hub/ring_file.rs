//! The hub's part in a ring's [file](crate::recorder::file): it finds room there, and frees room that others still hold.

use super::{Hub, lock};
use crate::recorder::buffer::Buffer;
use crate::recorder::chunk::Chunk;
use crate::recorder::ledger::Holdings;
use crate::recorder::ring::RingLedger;
use crate::recorder::stream::Topic;

/// Takes holdings from the hub, and then copies those of their chunks that are in a ring's file.
pub(crate) fn take_out<T>(
    take: impl FnOnce(&mut Hub) -> Option<T>,
    holdings: fn(&mut T) -> &mut Holdings,
) -> Option<T> {
    let mut hub = lock()?;
    let mut taken = take(&mut hub)?;
    let chunks = &mut holdings(&mut taken).chunks;
    let loan = hub.loans.open(chunks);
    drop(hub);
    while let Some(chunk) = loan.and_then(|loan| lock()?.loans.take_next(loan)) {
        chunks.push(chunk.out_of_file());
    }
    // Last, so that the notes cover every site in the chunks.
    chunks.extend(lock()?.site_notes.written());
    Some(taken)
}

impl Hub {
    pub(super) fn room_in_file(&self, topic: Topic) -> usize {
        self.ring_with_file(topic).map_or(0, |index| self.rings[index].room())
    }

    fn ring_with_file(&self, topic: Topic) -> Option<usize> {
        self.rings.iter().position(|ring| ring.arena().is_some() && ring.plan.wants(topic))
    }

    /// Room in the file for a chunk that its ring will take. If overwriting finds none, the chunk gets ordinary memory.
    pub(super) fn buffer_from_file(&mut self, topic: Topic, needed: usize, wanted: usize) -> Option<Buffer> {
        let index = self.ring_with_file(topic).filter(|&index| Chunk::cost(wanted) <= self.rings[index].room())?;
        let least_bytes = self.rings[index].least_bytes_for(wanted);
        loop {
            let ring = &mut self.rings[index];
            if let Some(buffer) = ring.buffer_in_file(needed, wanted) {
                return Some(buffer);
            }
            if !ring.overwrite_early(least_bytes) {
                return Buffer::unfiled(ring.arena()?, wanted);
            }
            self.copy_evicted_chunks();
        }
    }

    /// Frees the room of the chunks that a ring with a file has let go of, by giving their other holders copies.
    pub(super) fn copy_evicted_chunks(&mut self) {
        while let Some(original) = self.rings.iter_mut().find_map(RingLedger::take_evicted) {
            let copy = original.written().out_of_file().claim;
            self.ledgers.iter_mut().for_each(|ledger| ledger.replace(&original, &copy));
            self.rings.iter_mut().for_each(|ring| ring.replace(&original, &copy));
            self.loans.replace(&original, &copy);
        }
    }
}
