//! Making room in a ring.
//!
//! A span's end is written in its begin's chunk, so a span that outlived its chunk is
//! copied out when that chunk goes. The copy is a chunk of one record at the same position.
//! It stays while it is open, and then as long as its *keeper*, the chunk that was being
//! written when it ended:
//!
//! ```text
//! [request.....................................]     the copy, whole
//!  overwritten | overwritten |  chunk  |  keeper  |
//! ```

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::held::{self, Held};
use super::{OPEN, OPEN_AND_WATCHED, RingLedger, holder};
use crate::clock;
use crate::record::{Head, Kind, Values, record_words};
use crate::recorder::chunk::{Position, Written};
use crate::recorder::memory::Pool;
use crate::site::{Site, filter_at};
use crate::sync::AtomicU64;

impl RingLedger {
    pub(super) fn make_room(&mut self, sites: &[&'static Site], pool: &mut Pool) {
        while self.bytes.all > self.budget || self.bytes.copies > self.budget / 2 {
            let stale_before = clock::now().saturating_sub(self.max_age_ticks);
            if self.bytes.copies <= self.budget / 2
                && let Some(origin) = self.lanes.take_least_wanted(self.budget, stale_before)
            {
                self.overwrite(origin, sites, pool);
            } else if let Some(&(keeper, origin)) = self.copies.first() {
                if keeper >= OPEN { self.give_up((keeper, origin), sites) } else { self.drop_copy((keeper, origin)) }
            } else {
                break;
            }
        }
    }

    fn overwrite(&mut self, origin: u64, sites: &[&'static Site], pool: &mut Pool) {
        let Some(held) = self.release(origin) else { return };
        let (written, contents) = (Written::now(Arc::clone(&held.chunk)), held.contents.clone().unwrap_or_default());
        let (words, filter, mut values) = (written.words(), self.missed.filter, Values::default());
        let mut is_ours =
            |at: usize| !held.has_foreign_records || filter.admits(filter_at(&words[at..], sites, &mut values));

        self.overwritten += if held.has_foreign_records {
            written.records().filter(|&(at, head)| head.kind() != Kind::Amendment && is_ours(at)).count() as u64
        } else {
            contents.events
        };
        for &at in contents.open.iter().filter(|&&at| is_ours(at)) {
            self.copy_out(&held, at, sites);
        }
        let mut moved = &held.moved_amendments[..];
        while !moved.is_empty() {
            moved = &moved[self.move_amendment(moved)..];
        }
        for &at in &contents.outward_amendments {
            self.move_amendment(&words[at..]);
        }
        while let Some(&copy) = self.copies.range((origin, 0)..(origin + 1, 0)).next() {
            self.drop_copy(copy);
        }
        self.lanes.note_overwritten(held.chunk.thread.number(), contents.last_whole_begin);
        drop(written);
        pool.offer(held.chunk);
    }

    fn copy_out(&mut self, from: &Held, at: usize, sites: &[&'static Site]) {
        let copy = from.copy_of(at);
        let (record, owner) = (&copy.chunk.words, copy.chunk.thread.number());
        let is_activity = Head(record[0].load(Relaxed)).kind() == Kind::Activity;
        let keeper = match record[1].load(Relaxed) {
            0 if self.watch.judge(&copy.chunk, 0, u64::MAX, self.missed.filter, sites).is_some() => OPEN_AND_WATCHED,
            0 => OPEN,
            end => self.keeper(if is_activity { record[2].load(Relaxed) } else { owner }, owner, end),
        };
        self.bytes.all += copy.bytes();
        self.bytes.copies += copy.chunk_bytes();
        self.overwritten -= 1;
        self.copies.insert((keeper, copy.chunk.origin));
        self.held.insert(copy.chunk.origin, copy);
    }

    pub(super) fn keeper(&self, ender: u64, owner: u64, end: u64) -> u64 {
        let newest = || self.held.last_key_value().map_or(0, |(&origin, _)| origin);
        self.lanes.chunk_at(ender, end).or_else(|| self.lanes.chunk_at(owner, end)).unwrap_or_else(newest)
    }

    fn drop_copy(&mut self, copy @ (_, origin): (u64, u64)) {
        self.copies.remove(&copy);
        self.bytes.copies -= self.release(origin).map_or(0, |held| held.chunk_bytes());
        self.overwritten += 1;
    }

    /// Lets go of a span that is still open. It is lost rather than old, and this is its last chance to be slow.
    fn give_up(&mut self, copy @ (_, origin): (u64, u64), sites: &[&'static Site]) {
        let judge = |held: &Held| self.watch.judge(&held.chunk, 0, clock::now(), self.missed.filter, sites);
        if let Some(cause) = self.held.get(&origin).and_then(judge) {
            self.raise(cause, Position(origin + 1), sites);
        }
        self.drop_copy(copy);
        self.overwritten -= 1;
        self.missed.count(Kind::Span);
    }

    fn release(&mut self, origin: u64) -> Option<Held> {
        let held = self.held.remove(&origin)?;
        self.bytes.all -= held.bytes();
        self.bytes.moved_amendments -= size_of_val(&held.moved_amendments[..]);
        Some(held)
    }

    /// Puts the amendment at the start of `words` beside its span, if that is still here. Returns its length.
    fn move_amendment(&mut self, words: &[AtomicU64]) -> usize {
        let record = &words[..record_words(words)];
        if let Some((target, _)) = holder(&mut self.held, Position(record[1].load(Relaxed))) {
            // A span that is added to for ever must not take the ring over.
            let (own, all) = (size_of_val(&target.moved_amendments[..]), self.bytes.moved_amendments);
            if own + size_of_val(record) > self.budget / 32 || all > self.budget / 4 {
                self.missed.count(Kind::Amendment);
            } else {
                target.moved_amendments.extend(held::copied(record));
                self.bytes.moved_amendments += size_of_val(record);
                self.bytes.all += size_of_val(record);
            }
        }
        record.len()
    }
}
