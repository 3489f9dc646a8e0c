//! The calling thread's side of the recorder: what happens when the [hot path](super::current) will not do.
//!
//! A thread has an [`Outlet`] for each [stream](super::stream) that it writes in the running epoch. Usually
//! that is one. The chunk that got the thread's last span is the hot one.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::race::OnceRef;
use tracewright_process::internal::{FULL_WORDS, UntilExit, idle};
use tracewright_record::internal::{Body, BodyValue, Filter, Kind, NO_SITE, Record};

use super::chunk::{Chunk, Position};
use super::current::{self, Busy, Ending, HotChunk};
use super::draft::{AnyBody, Draft, Source};
use super::follower::follower;
use super::identity::Identity;
use super::mirror::MIRROR;
use super::outlet::Outlet;
use super::scan::Scan;
use super::site::Site;
use super::stream::{StreamId, Topic};
use super::{gate, heir, hub, losses};
use crate::clock::{self, Clock};
use crate::secrets;
use crate::sync::per_thread;

/// A write starts over only if a recording starts or stops, the clock jumps, the samplers begin to listen or another
/// thread takes the room, just as its chunk is being made.
const MAX_ATTEMPTS: usize = 8;

per_thread! {
    static WRITER: UntilExit<RefCell<Writer>> = UntilExit::new(RefCell::new(Writer::NEW));
}

/// Stack samples have one hook, and saving on signals has the other.
static ON_FIRST_RECORD: [OnceRef<'static, fn()>; 2] = [const { OnceRef::new() }; 2];

/// The quickest way to write a record, which is compiled in place and makes no call. On `None`, use [`write`].
#[inline(always)]
pub(crate) fn try_write(kind: Kind, source: Source, body: &impl Body) -> Option<Position> {
    if body.has_only_short_text() { current::append(&Draft::new(kind, source, body), Clock::Counter) } else { None }
}

/// Writes a record, or counts it as lost and returns [`Position::NONE`].
#[inline(always)]
pub(crate) fn write(kind: Kind, source: Source, values: &[BodyValue<'_>]) -> Position {
    write_any(kind, source, AnyBody::Values(values))
}

/// Writes a macro's record, without its secrets. The arguments of this function all go in registers.
#[inline(never)]
pub(crate) fn write_at_site(kind: Kind, site: &'static Site, values: &[BodyValue<'_>]) -> Position {
    if site.may_have_secrets() && secrets::are_among(site.keys, values) {
        return write(kind, Source::Site(site), &secrets::redacted(site.keys, values));
    }
    write(kind, Source::Site(site), values)
}

#[inline(never)]
pub(crate) fn write_any(kind: Kind, source: Source, body: AnyBody<'_>) -> Position {
    let draft = Draft::new(kind, source, &body);
    current::append(&draft, Clock::Selected).unwrap_or_else(|| write_slowly(&draft))
}

/// Adds pairs of key and value to the record at `position`.
pub(crate) fn amend(position: Position, pairs: &[BodyValue<'_>]) {
    write(Kind::Amendment, Source::Amends(position, NO_SITE), pairs);
}

/// Adds numbers that go with the keys of `site`, which then take no room in the record.
#[inline(always)]
pub(crate) fn amend_with_keys<const N: usize>(position: Position, site: &'static Site, numbers: [u64; N]) {
    let Some(id) = site.register() else { return losses::count_stray(Kind::Amendment, Topic::ANY_SPAN) };
    // Each path makes its own values, so that those of the quick one stay in registers.
    let (source, values) = (Source::Amends(position, id), || ManuallyDrop::new(numbers.map(BodyValue::Uint)));
    if try_write(Kind::Amendment, source, &*values()).is_none() {
        write(Kind::Amendment, source, &*values());
    }
}

/// Ends a span now. It stays on the thread that began it.
#[inline(always)]
pub(crate) fn end(position: Position) {
    #[inline(never)]
    fn by_any_clock(position: Position) {
        end_at(position, clock::now());
    }
    match current::end_by_counter(position) {
        Some(Ending::Done) => {}
        Some(Ending::MayBeLong(stamp)) => end_at(position, stamp),
        None => by_any_clock(position),
    }
}

#[inline(never)]
pub(crate) fn end_at(position: Position, stamp: u64) {
    idle::note_work();
    if current::end(position, stamp).is_none() {
        end_slowly(position, stamp, false);
    }
}

/// Ends an activity, which moves it to this thread.
pub(crate) fn end_activity(position: Position) {
    end_activity_at(position, clock::now());
}

#[inline]
pub(crate) fn end_activity_at(position: Position, stamp: u64) {
    idle::note_work();
    if current::end(position, stamp).is_none() {
        end_slowly(position, stamp, true);
    }
}

/// Ends an activity that was written `unwritten_ticks` after it began. That time counts towards its length.
pub(crate) fn end_backdated_activity(position: Position, unwritten_ticks: u64) {
    idle::note_work();
    end_in_hub(position, clock::now(), true, unwritten_ticks);
}

/// Leaves the calling thread out of every recording. Tracewright's own threads call it as they start, since an
/// allocator that records spans would add them to the profile.
pub fn mute_thread() {
    with_writer(|writer, _| writer.is_muted = true);
}

/// Has each thread call `hook` before its first record of a recording. Only the first two hooks count.
pub fn on_first_record(hook: &'static fn()) {
    for place in &ON_FIRST_RECORD {
        if std::ptr::eq(place.get_or_init(|| hook), hook) {
            return;
        }
    }
}

/// `None` once the thread's storage is gone, or when an allocator or a signal handler has come back in.
fn with_writer<R>(action: impl FnOnce(&mut Writer, &mut Busy) -> R) -> Option<R> {
    let mut busy = Busy::enter()?;
    WRITER.try_with(|writer| action(&mut writer.borrow_mut(), &mut busy)).ok()
}

#[cold]
#[inline(never)]
fn write_slowly(draft: &Draft<'_>) -> Position {
    with_writer(|writer, busy| writer.write(draft, busy)).flatten().unwrap_or_else(|| {
        losses::count_stray(draft.kind, draft.topic());
        Position::NONE
    })
}

#[cold]
#[inline(never)]
fn end_slowly(position: Position, stamp: u64, is_activity: bool) {
    if let Some(mirror) = MIRROR.get()
        && position.stream() != StreamId::DEVICES
        && let Some(_busy) = Busy::enter()
    {
        mirror.end(position.address());
    }
    if !is_activity
        && let Some(follower) = follower()
        && let Some(_busy) = Busy::enter()
    {
        follower.end(position.address());
    }
    if !gate::is_open() || with_writer(|writer, _| writer.end(position, stamp)).flatten().is_some() {
        return;
    }
    end_in_hub(position, stamp, is_activity, 0);
}

fn end_in_hub(position: Position, stamp: u64, is_activity: bool, unwritten_ticks: u64) {
    let ender = is_activity.then(|| with_writer(|writer, _| Arc::clone(writer.identity()))).flatten();
    // The hub allocates and frees, which a handler that interrupts it must not do on top.
    let _busy = Busy::enter();
    hub::end(position, stamp, ender.as_ref(), unwritten_ticks);
}

struct Writer {
    hot_chunk: HotChunk,
    /// The epoch that the outlets belong to.
    epoch: u64,
    outlets: Vec<Outlet>,
    /// The part of the hub's table of streams that this thread has used.
    known_streams: Vec<(Filter, StreamId)>,
    identity: Option<Arc<Identity>>,
    is_muted: bool,
}

impl Writer {
    const NEW: Self = Self {
        hot_chunk: HotChunk::NONE,
        epoch: 0,
        outlets: Vec::new(),
        known_streams: Vec::new(),
        identity: None,
        is_muted: false,
    };

    fn identity(&mut self) -> &Arc<Identity> {
        self.identity.get_or_insert_with(|| Arc::new(Identity::of_this_thread()))
    }

    /// `None` if the record was neither written nor counted.
    fn write(&mut self, draft: &Draft<'_>, busy: &mut Busy) -> Option<Position> {
        if self.is_muted {
            return Some(Position::NONE);
        }
        // A child may end a span of its parent's, which is no event of its own.
        if draft.kind != Kind::Amendment {
            heir::start_if_due();
        }
        if let Source::Site(site) = draft.source {
            site.register()?;
        }
        let cut_values = (draft.words() > FULL_WORDS).then(|| draft.cut_values()).flatten();
        let body = cut_values.as_deref().map_or(*draft.body, AnyBody::Values);
        let draft = &Draft::new(draft.kind, draft.source, &body);

        for _ in 0..MAX_ATTEMPTS {
            gate::note_work();
            self.enter_epoch(busy);
            let index = self.outlet_for(draft)?;
            let outlet = &mut self.outlets[index];
            if let Some(position) = outlet.write_or_count(draft) {
                if let Some(mirror) = MIRROR.get() {
                    if let Some(chunk) = &outlet.chunk
                        && let Some(at) = chunk.index_of(position.address())
                        && let Some(record) = Record::at(&chunk.words, at)
                    {
                        mirror.begin(&record, position.address());
                    }
                } else if outlet.stream != StreamId::DEVICES {
                    self.hot_chunk.set(outlet.chunk.as_ref(), busy);
                }
                if cut_values.is_some() && position != Position::NONE {
                    for counts in hub::lock()?.loss_counts(outlet.stream) {
                        counts.cut_texts.fetch_add(1, Relaxed);
                    }
                }
                return Some(position);
            }
            if let Some(chunk) = outlet.next_chunk(draft.words(), self.epoch)? {
                if let Some(follower) = follower() {
                    follower.begin(&chunk);
                }
                if let Some(finished) = outlet.chunk.replace(chunk) {
                    self.hot_chunk.set(None, busy);
                    retire(finished);
                }
            }
        }
        None
    }

    /// `None` if the hub must hear of it.
    fn end(&self, position: Position, stamp: u64) -> Option<()> {
        let outlet = self.outlets.iter().find(|outlet| outlet.stream == position.stream())?;
        current::end_in(outlet.chunk.as_ref()?, position, stamp)
    }

    fn enter_epoch(&mut self, busy: &mut Busy) {
        let epoch = gate::epoch();
        if self.epoch != epoch {
            self.epoch = epoch;
            self.close_outlets(busy);
            if let Some(identity) = &self.identity {
                identity.refresh_os_id();
            }
            for hook in ON_FIRST_RECORD.iter().filter_map(OnceRef::get) {
                hook();
            }
        }
    }

    fn close_outlets(&mut self, busy: &mut Busy) {
        self.hot_chunk.set(None, busy);
        for chunk in self.outlets.drain(..).filter_map(|outlet| outlet.chunk) {
            retire(chunk);
        }
    }

    /// The index of the outlet that this record goes to.
    fn outlet_for(&mut self, draft: &Draft<'_>) -> Option<usize> {
        let stream = match (draft.topic(), draft.source) {
            (Topic::Devices, _) => StreamId::DEVICES,
            _ if !gate::is_split(self.epoch) => StreamId::ALL_SPANS,
            (_, Source::Amends(target, _)) => target.stream(),
            (Topic::Spans(span), _) => self.stream_for(span)?,
        };
        self.outlets.iter().position(|outlet| outlet.stream == stream).or_else(|| {
            let outlet = Outlet::new(stream, Arc::clone(self.identity()));
            self.outlets.reserve_exact(1);
            self.outlets.push(outlet);
            Some(self.outlets.len() - 1)
        })
    }

    fn stream_for(&mut self, span: Filter) -> Option<StreamId> {
        if let Some(&(_, stream)) = self.known_streams.iter().find(|(known, _)| *known == span) {
            return Some(stream);
        }
        let stream = hub::lock()?.stream_for(span);
        self.known_streams.push((span, stream));
        Some(stream)
    }
}

fn retire(chunk: Arc<Chunk>) {
    if chunk.needs_scan || follower().is_some() {
        let scan = Scan::of(&chunk, chunk.first_index());
        if let Some(follower) = follower() {
            follower.finish(&chunk, &scan);
        }
        hub::retire(chunk, Some(Arc::new(scan)));
    } else if !chunk.readers.is_empty() {
        hub::retire(chunk, None);
    }
}

// Loom tears its statics down before the main thread's storage.
#[cfg(not(tracewright_loom))]
impl Drop for Writer {
    fn drop(&mut self) {
        if let Some(identity) = &self.identity {
            identity.note_exit();
        }
        if let Some(mut busy) = Busy::enter() {
            self.close_outlets(&mut busy);
            if let Some(follower) = follower() {
                follower.exit();
            }
        }
    }
}
