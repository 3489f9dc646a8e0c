//! The thread that makes the calls to CUPTI, and moves its records into the recordings' stores.
//!
//! It is no sampler, since the driver needs the program's descriptors. CUPTI starts a thread too, which inherits this
//! one's blocked signals.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, io, process, ptr, thread};

use tracewright_process::internal::{locked, tell_once};
use tracewright_sampler::internal::stamp_beside;
use tracewright_traceme::internal::mute_thread;

use crate::api::{Cupti, Subscription};
use crate::clock::{Conversion, Rate};
use crate::launches::{self, Launch};
use crate::layout::{Name, WorkRecord};
use crate::requests::{self, Request};
use crate::store::{Placed, Store, Timing};
use crate::{buffers, exit, search};

const FLUSH_PERIOD: Duration = Duration::from_millis(100);
/// A stop or a snapshot waits this long for work that is still queued or running.
const WAIT_FOR_WORK: Duration = Duration::from_millis(500);
/// One unfinished kernel holds back all later buffers. It is given up when they take this much, and have waited so long.
const MAX_HELD_BACK: (usize, Duration) = (128 << 20, Duration::from_secs(1));
/// The launching threads wait while their launches are looked up, so that is done for a few records at a time.
const RECORDS_AT_A_TIME: usize = 128;

/// The process that first subscribed, or 0.
static SUBSCRIBED_IN: AtomicU32 = AtomicU32::new(0);

/// The thread's work. It sleeps while CUPTI has no buffer, so an idle program pays nothing.
pub(crate) fn run() {
    mute_thread();
    let mut tracer: Option<Tracer> = None;
    while !exit::has_begun() {
        for (request, _tells_when_dropped) in requests::take() {
            serve(request, &mut tracer);
        }
        let pause = tracer.as_mut().and_then(Tracer::take_turn);
        // Writing a notice may have used up this thread's wake-up.
        if !requests::are_waiting() && !exit::has_begun() {
            pause.map_or_else(thread::park, thread::park_timeout);
        }
    }
    if let Some(tracer) = &mut tracer {
        tracer.collect();
    }
    exit::let_go_on();
    // The subscription stays, since CUDA is being taken apart. The stores have all that they will get.
    loop {
        drop(requests::take());
        thread::park();
    }
}

fn serve(request: Request, tracer: &mut Option<Tracer>) {
    match (request, tracer.as_mut()) {
        (Request::Join(store), Some(tracer)) => tracer.stores.push(store),
        (Request::Join(store), None) => match Tracer::start(Arc::clone(&store)) {
            Ok(started) => *tracer = Some(started),
            Err(cause) => stand_aside(&store, &cause),
        },
        (Request::Collect, Some(tracer)) => tracer.collect(),
        (Request::Leave(store), Some(running)) => {
            running.stores.retain(|other| !Arc::ptr_eq(other, &store));
            if let Some(unwanted) = tracer.take_if(|tracer| tracer.stores.is_empty()) {
                unwanted.stop();
            }
        }
        (Request::Collect | Request::Leave(_), None) => {}
    }
}

/// Leaves a notice and a warning. The recording goes on.
pub(crate) fn stand_aside(store: &Mutex<Store>, cause: &io::Error) {
    let warning = format!("This recording has no GPU work: {cause}.");
    tell_once(&warning);
    locked(store).warnings.push(warning);
}

struct Tracer {
    cupti: &'static Cupti,
    subscription: Subscription,
    stores: Vec<Arc<Mutex<Store>>>,
    rate: Rate,
    /// `None` while CUPTI has no buffer.
    next_flush: Option<Instant>,
    /// When CUPTI got its oldest buffer, and how many calls there had been when that was first the oldest.
    oldest_buffer: (Instant, u64),
}

impl Tracer {
    #[allow(unsafe_code)]
    fn start(store: Arc<Mutex<Store>>) -> io::Result<Self> {
        if env::var_os("CUDA_INJECTION64_PATH").is_some_and(|tool| !tool.is_empty()) {
            return Err(io::Error::other(
                "the program runs under a tool such as Nsight Systems, which needs CUPTI itself",
            ));
        }
        if ![0, process::id()].contains(&SUBSCRIBED_IN.load(SeqCst)) {
            return Err(io::Error::other("CUPTI does not survive a fork, so trace only the process that uses the GPU"));
        }
        let cupti = search::cupti()?;
        if SUBSCRIBED_IN.swap(process::id(), SeqCst) == 0 {
            exit::add_handler();
        }
        let rate = Rate::new();
        launches::start(cupti);
        // SAFETY: the three do not unwind or call CUDA, and the buffers are aligned and last until they are completed.
        let subscribed = unsafe { cupti.subscribe(launches::on_call, buffers::on_request, buffers::on_completion) };
        let subscription = subscribed.inspect_err(|_| launches::stop())?;
        Ok(Self {
            cupti,
            subscription,
            stores: vec![store],
            rate,
            next_flush: None,
            oldest_buffer: (Instant::now(), 0),
        })
    }

    fn stop(self) {
        drop(self.subscription);
        launches::stop();
        if buffers::lent().is_some() {
            self.cupti.flush(true);
        }
        buffers::release();
    }

    /// Returns the time until the next turn, if one is needed before CUPTI asks for a buffer.
    fn take_turn(&mut self) -> Option<Duration> {
        if self.next_flush.take_if(|due| *due <= Instant::now()).is_some() {
            let is_forced = self.holds_back_too_much();
            self.flush(is_forced);
        }
        self.read_completed();
        buffers::lent()?;
        let now = Instant::now();
        Some(self.next_flush.get_or_insert(now + FLUSH_PERIOD).saturating_duration_since(now))
    }

    fn holds_back_too_much(&mut self) -> bool {
        let (Some(lent), calls) = (buffers::lent(), launches::count()) else { return false };
        if self.oldest_buffer.0 != lent.since {
            self.oldest_buffer = (lent.since, calls);
        }
        let will_forget_launches = calls - self.oldest_buffer.1 > launches::REMEMBERED as u64 / 2;
        will_forget_launches || (lent.bytes > MAX_HELD_BACK.0 && lent.since.elapsed() > MAX_HELD_BACK.1)
    }

    /// Stores all the work that has been launched. What has not finished after a short wait is stored as unfinished.
    fn collect(&mut self) {
        let (began, mut pause) = (Instant::now(), Duration::from_millis(1));
        let is_pending = || buffers::lent().is_some_and(|lent| lent.since <= began);
        self.flush(false);
        while is_pending() {
            let Some(left) = WAIT_FOR_WORK.checked_sub(began.elapsed()) else {
                self.flush(true);
                break;
            };
            // Each flush has a busy thread take a new buffer, so the pauses grow.
            thread::sleep(pause.min(left));
            pause *= 2;
            self.flush(false);
        }
        self.read_completed();
    }

    fn flush(&self, is_forced: bool) {
        if buffers::lent().is_some() {
            self.cupti.flush(is_forced);
        }
    }

    fn read_completed(&mut self) {
        let mut records = Vec::new();
        buffers::read_completed(|buffer| {
            let (stamp, cupti_nanos) = stamp_beside(|| self.cupti.now());
            let conversion = Conversion { stamp, cupti_nanos, ticks_per_nano: self.rate.ticks_per_nano() };
            let dropped = self.cupti.take_dropped();
            let mut stores: Vec<_> = self.stores.iter().map(|store| locked(store)).collect();
            stores.iter_mut().for_each(|store| store.losses.dropped += dropped);

            records.clear();
            self.cupti.for_each_record(buffer, |record| records.extend(WorkRecord::read(record)));
            for records in records.chunks(RECORDS_AT_A_TIME) {
                for (record, launch) in
                    records.iter().zip(launches::find(records.iter().map(|record| record.correlation)))
                {
                    let work = placed(record, launch.as_ref(), &conversion);
                    stores.iter_mut().for_each(|store| store.add(&work));
                }
            }
            stores.iter_mut().for_each(|store| store.end_batch());
        });
    }
}

#[inline]
#[allow(unsafe_code)]
fn placed<'a>(record: &'a WorkRecord, launch: Option<&'a Launch>, conversion: &Conversion) -> Placed<'a> {
    let name = match record.name {
        Name::Fixed(name) => name.as_bytes(),
        Name::At(0) => b"(unnamed kernel)",
        // SAFETY: the address is from a record of CUPTI's, which keeps one copy of each name for the life of the process.
        Name::At(address) => unsafe { CStr::from_ptr(ptr::with_exposed_provenance(address)) }.to_bytes(),
    };
    let launched = launch.map(|launch| launch.stamp);
    let timing = if record.start == 0 || record.end == 0 {
        Timing::Unfinished
    } else {
        conversion.start_of(record.start, record.end, launched).map_or(Timing::Impossible, Timing::Started)
    };
    Placed {
        record,
        name,
        annotation: launch.and_then(|launch| launch.annotation.as_deref()).map_or(&[], |text| text.as_bytes()),
        correlation_id: launches::shown_id(record.correlation),
        launched: launched.unwrap_or(if let Timing::Started(start) = timing { start } else { conversion.stamp }),
        timing,
    }
}
