//! What the chunks' headers and notes say, gathered before any event is decoded.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::devices::Devices;
use super::gpu::GpuBatches;
use super::sampled::Sampled;
use super::tracks::Tracks;
use crate::Thread;
use crate::layout::header::{Anchor, Header};
use crate::layout::note::{Note, Piece, SiteNote, ThreadCpu};
use crate::layout::{Head, MAX_SITE, NO_SITE};
use crate::thread::thread;

#[derive(Debug, Default)]
pub(super) struct Descriptions {
    /// By id.
    sites: Vec<Option<SiteNote>>,
    /// By id, the targets of the sites that are `tracing`'s.
    pub(super) targets: BTreeMap<u32, String>,
    pub(super) threads: BTreeMap<u64, Thread>,
    pub(super) anchors: Vec<Anchor>,
    pub(super) devices: Devices,
    pub(super) tracks: Tracks,
    pub(super) cpu_times: Vec<ThreadCpu>,
    pub(super) sampled: Sampled,
    pub(super) gpu: GpuBatches,
    pieces: Vec<Piece>,
}

impl Descriptions {
    pub(super) fn add_header(&mut self, header: &Header<'_>) {
        let describe = || thread(header.thread_number, header.thread_os_id, header.thread_name);
        self.threads.entry(header.thread_number).or_insert_with(describe);
        self.anchors.push(header.anchor);
    }

    pub(super) fn add_note(&mut self, note: Note) {
        match note {
            Note::Site(site) if site.id <= MAX_SITE => {
                let index = site.id as usize;
                self.sites.resize_with(self.sites.len().max(index + 1), || None);
                self.sites[index] = Some(site);
            }
            Note::Site(_) => {}
            Note::Target(site, target) => _ = self.targets.insert(site, target),
            Note::Thread(thread) => _ = self.threads.entry(thread.number()).or_insert(thread),
            Note::Track(track) => self.tracks.add(track),
            Note::DeviceAnchor(anchor) => self.devices.add(anchor),
            Note::ThreadCpu(time) => self.cpu_times.push(time),
            Note::Stacks(batch) => self.sampled.stack_batches.push(batch),
            Note::Allocations(batch) => self.sampled.allocation_batches.push(batch),
            Note::Holder(holder) => self.sampled.holders.push(holder),
            Note::HeapTotals(totals) => self.sampled.heap_totals = Some(totals),
            Note::Warning(text) => _ = self.sampled.warnings.insert(text),
            Note::Gpu(batch) => self.gpu.0.push(batch),
            Note::Piece(piece) => self.pieces.push(piece),
        }
    }

    /// The messages of which no piece is missing, oldest first.
    pub(super) fn take_messages(&mut self) -> Vec<Vec<u8>> {
        let mut pieces = std::mem::take(&mut self.pieces);
        pieces.sort_by_key(|piece| (piece.message, piece.offset));
        let join = |pieces: &[Piece]| {
            let message: Vec<_> = pieces.iter().flat_map(|piece| &piece.bytes).copied().collect();
            (message.len() as u64 == pieces[0].message_bytes).then_some(message)
        };
        pieces.chunk_by(|a, b| a.message == b.message).filter_map(join).collect()
    }

    #[inline]
    pub(super) fn site(&self, id: u32) -> Option<&SiteNote> {
        self.sites.get(id as usize)?.as_ref()
    }

    /// By id, the targets of the `tracing` sites whose name is also that of a site with another target.
    pub(super) fn telling_targets(&self) -> HashMap<u32, String> {
        let named = || self.targets.iter().filter_map(|(&id, target)| Some((id, self.literal_name(id)?, &**target)));
        let mut targets_by_name = HashMap::<&str, HashSet<&str>>::default();
        for (_, name, target) in named() {
            targets_by_name.entry(name).or_default().insert(target);
        }
        named()
            .filter(|(_, name, _)| targets_by_name[name].len() > 1)
            .map(|(id, _, target)| (id, target.into()))
            .collect()
    }

    /// How many values a record has before its pairs of key and value.
    pub(super) fn first_values(&self, head: Head) -> usize {
        self.site(head.site()).map_or(0, |site| site.keys.len() + usize::from(site.name.is_none()))
    }

    /// `None` if each of the site's records holds its own name.
    #[inline]
    pub(super) fn literal_name(&self, id: u32) -> Option<&str> {
        match self.site(id) {
            Some(site) => site.name.as_deref(),
            None => (id != NO_SITE).then_some("(unknown call site)"),
        }
    }
}
