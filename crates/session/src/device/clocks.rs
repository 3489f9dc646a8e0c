//! Reads the devices' clocks, so that the decoder can place their work on the host's time axis.
//!
//! A device's clock is *anchored* by reading it together with the recorder's. That happens at its first launch in
//! a recording, about once a second while it keeps launching, and once more for a stop or a snapshot. A process that
//! dies has no last anchor, and its device's rate has to be known from the others. So the first few come sooner.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::Instant;
use std::{mem, process};

use tracewright_annotation_stack as annotations;
use tracewright_process::internal::{Lock, LockRank};
use tracewright_record::internal::{DeviceAnchor, Note};
use tracewright_sampler::internal::stamp_beside;
use tracewright_traceme::internal::add_device_anchor;

/// Devices that the program has dropped are kept for their last anchor, but only this many.
const MAX_DROPPED_DEVICES: usize = 1024;
/// The time from one anchor to the next is the time since the first, within these bounds.
const MICROS_BETWEEN_ANCHORS: RangeInclusive<u64> = 1000..=1_000_000;

static WATCHED: Lock<Watched> = Lock::reset_in_child(LockRank::Source, Watched::NOTHING, Watched::forget_captures);
static ANNOTATION_READERS: AtomicUsize = AtomicUsize::new(0);

struct Watched {
    /// The sessions and flight recorders that want device work.
    captures: usize,
    /// Whether annotations are on for their sake.
    owns_annotations: bool,
    /// The devices that have launched since the first of them started, each with its first anchor and its latest.
    /// A ring may overwrite those anchors' records.
    devices: Vec<(Arc<Device>, [DeviceAnchor; 2])>,
}

impl Watched {
    const NOTHING: Self = Self { captures: 0, owns_annotations: false, devices: Vec::new() };

    /// The child of a `fork` has none of its parent's captures.
    fn forget_captures(&mut self) {
        self.captures = 0;
        mem::forget(mem::take(&mut self.devices));
    }

    /// A program without devices does not pay for annotations.
    fn enable_annotations_if_needed(&mut self) {
        if self.captures > 0 && ANNOTATION_READERS.load(SeqCst) > 0 {
            self.owns_annotations |= !annotations::is_enabled();
            annotations::enable(true);
        }
    }

    /// Returns a dropped device that had to make way.
    fn add(&mut self, device: &Arc<Device>, anchor: &DeviceAnchor) -> Option<Arc<Device>> {
        if let Some((_, [_, latest])) = self.devices.iter_mut().find(|(known, _)| known.id == device.id) {
            *latest = anchor.clone();
            return None;
        }
        if self.captures == 0 {
            return None;
        }
        self.devices.push((Arc::clone(device), [anchor.clone(), anchor.clone()]));
        let is_dropped = |(known, _): &(Arc<Device>, _)| Arc::strong_count(known) == 1;
        let oldest = self.devices.iter().position(is_dropped)?;
        (self.devices.iter().filter(|entry| is_dropped(entry)).count() > MAX_DROPPED_DEVICES)
            .then(|| self.devices.remove(oldest).0)
    }
}

/// While there is one, a capture that wants device work turns annotations on.
#[derive(Debug)]
pub(crate) struct AnnotationReader(());

impl AnnotationReader {
    pub(super) fn new() -> Self {
        ANNOTATION_READERS.fetch_add(1, SeqCst);
        if let Some(mut watched) = WATCHED.lock() {
            watched.enable_annotations_if_needed();
        }
        Self(())
    }
}

impl Drop for AnnotationReader {
    fn drop(&mut self) {
        ANNOTATION_READERS.fetch_sub(1, SeqCst);
    }
}

pub(super) struct Device {
    pub(super) id: u64,
    pub(super) name: String,
    clock: Box<dyn Fn() -> u64 + Send + Sync>,
    created: Instant,
    /// The recorder's epoch at the last anchor.
    anchored_epoch: AtomicU64,
    /// The microseconds from `created` to that epoch's first anchor, and to when the next is due.
    first_anchor_micros: AtomicU64,
    next_anchor_micros: AtomicU64,
    _annotations: AnnotationReader,
}

impl Device {
    pub(super) fn new(name: String, clock: Box<dyn Fn() -> u64 + Send + Sync>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, SeqCst);
        Self {
            id,
            name,
            clock,
            created: Instant::now(),
            anchored_epoch: 0.into(),
            first_anchor_micros: 0.into(),
            next_anchor_micros: 0.into(),
            _annotations: AnnotationReader::new(),
        }
    }

    /// Call this before each launch.
    pub(super) fn anchor_if_due(self: &Arc<Self>, epoch: u64) {
        let micros = self.created.elapsed().as_micros() as u64;
        if self.anchored_epoch.load(SeqCst) != epoch {
            self.first_anchor_micros.store(micros, SeqCst);
        } else if micros < self.next_anchor_micros.load(SeqCst) {
            return;
        }
        let anchor = self.anchor();
        let displaced = WATCHED.lock().and_then(|mut watched| watched.add(self, &anchor));
        displaced.iter().map(|device| device.anchor()).chain([anchor]).for_each(add_device_anchor);
        // Last, so that no other thread's work can start before the anchor that it relies on.
        let since_first = micros.saturating_sub(self.first_anchor_micros.load(SeqCst));
        let pause = since_first.clamp(*MICROS_BETWEEN_ANCHORS.start(), *MICROS_BETWEEN_ANCHORS.end());
        self.next_anchor_micros.store(micros + pause, SeqCst);
        self.anchored_epoch.store(epoch, SeqCst);
    }

    /// The clock is a user's code, so this is never called under a lock.
    fn anchor(&self) -> DeviceAnchor {
        let (stamp, ticks) = stamp_beside(&self.clock);
        DeviceAnchor { device: self.id, name: self.name.clone(), ticks, stamp }
    }
}

/// Held by each capture that wants device work, from before it starts until it has been read for the last time.
#[derive(Debug)]
pub(crate) struct DeviceClocks {
    process: u32,
}

impl DeviceClocks {
    pub(crate) fn watch() -> Self {
        if let Some(mut watched) = WATCHED.lock() {
            watched.captures += 1;
            watched.enable_annotations_if_needed();
        }
        Self { process: process::id() }
    }

    /// The first and the latest anchor of each device. It reads no device's clock.
    pub(crate) fn known_anchors() -> Vec<Note> {
        let Some(watched) = WATCHED.lock() else { return Vec::new() };
        watched.devices.iter().flat_map(|(_, anchors)| anchors.clone()).map(Note::DeviceAnchor).collect()
    }

    /// The first anchor of each device, and one from now.
    pub(crate) fn anchors(&self) -> Vec<Note> {
        let devices = WATCHED.lock().map(|watched| watched.devices.clone()).unwrap_or_default();
        devices.into_iter().flat_map(|(device, [first, _])| [first, device.anchor()]).map(Note::DeviceAnchor).collect()
    }
}

impl Drop for DeviceClocks {
    fn drop(&mut self) {
        if self.process != process::id() {
            return;
        }
        let Some(mut watched) = WATCHED.lock() else { return };
        watched.captures = watched.captures.saturating_sub(1);
        if watched.captures == 0 {
            if mem::take(&mut watched.owns_annotations) {
                annotations::enable(false);
            }
            // A device's clock is a user's code, and so is its destructor.
            let devices = mem::take(&mut watched.devices);
            drop(watched);
            drop(devices);
        }
    }
}
