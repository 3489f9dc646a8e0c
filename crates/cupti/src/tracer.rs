//! The thread that subscribes to CUPTI, and has it deliver its records.
//!
//! The samplers' thread will not do: it has a table of descriptors of its own, and the driver needs the program's.
//! CUPTI starts a thread too, which inherits this one's blocked signals.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, io, process, thread};

use tracewright_process::internal::{locked, tell_once};
use tracewright_traceme::internal::mute_thread;

use crate::api::{Cupti, Subscription};
use crate::requests::{self, Request};
use crate::store::Store;
use crate::{buffers, calls, exit, launches, reader, search};

pub(crate) const FLUSH_PERIOD: Duration = Duration::from_millis(100);
/// A stop or a snapshot waits this long for work that is still queued or running. Giving up on that work loses its times
/// for every recording.
const WAIT_FOR_WORK: Duration = Duration::from_secs(2);
/// One unfinished kernel holds back all later buffers. It is given up when they take this much, and have waited so long.
const MAX_HELD_BACK: (usize, Duration) = (128 << 20, Duration::from_secs(1));

/// The process that first subscribed, or 0.
static SUBSCRIBED_IN: AtomicU32 = AtomicU32::new(0);

/// The thread's work. It sleeps while CUPTI has no buffer, so an idle program pays nothing.
pub(crate) fn run() {
    mute_thread();
    let mut tracer: Option<Tracer> = None;
    while !exit::has_begun() {
        requests::serve_all(|request| serve(request, &mut tracer));
        let pause = tracer.as_mut().and_then(Tracer::take_turn);
        if !exit::has_begun() {
            pause.map_or_else(thread::park, thread::park_timeout);
        }
    }
    if let Some(tracer) = &tracer {
        tracer.collect();
    }
    exit::let_go_on();
    // The subscription stays, since CUDA is being taken apart. The stores have all that they will get.
    loop {
        requests::serve_all(drop);
        thread::park();
    }
}

fn serve(request: Request, tracer: &mut Option<Tracer>) {
    match request {
        Request::Join(store) => {
            reader::add_store(Arc::clone(&store));
            match tracer.take().map_or_else(Tracer::start, Ok) {
                Ok(running) => {
                    *tracer = Some(running);
                    locked(&store).note_start();
                }
                Err(cause) => {
                    reader::remove_store(&store);
                    stand_aside(&store, &cause);
                }
            }
        }
        Request::Collect => {
            if let Some(tracer) = tracer {
                tracer.collect();
            }
        }
        Request::Leave(store) => {
            let is_wanted = reader::remove_store(&store);
            if let Some(unwanted) = tracer.take_if(|_| !is_wanted) {
                unwanted.stop();
            }
        }
    }
}

/// Leaves a notice and a warning. The recording goes on.
pub(crate) fn stand_aside(store: &Mutex<Store>, cause: &io::Error) {
    let warning = format!("This recording has no GPU work: {cause}.");
    tell_once(&warning);
    locked(store).warn(warning);
}

struct Tracer {
    cupti: &'static Cupti,
    subscription: Subscription,
    /// `None` while CUPTI has no buffer.
    next_flush: Option<Instant>,
    /// When CUPTI got its oldest buffer, and the latest launch when that buffer was first seen to be the oldest.
    oldest_buffer: (Instant, u32),
}

impl Tracer {
    #[allow(unsafe_code)]
    fn start() -> io::Result<Self> {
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
        launches::make_table()?;
        calls::start(cupti);
        // SAFETY: the three do not call the driver, and the buffers are aligned and last until they are completed.
        let subscribed = unsafe { cupti.subscribe(calls::on_call, buffers::on_request, reader::on_completion) };
        let subscription = subscribed.inspect_err(|_| calls::stop())?;
        Ok(Self { cupti, subscription, next_flush: None, oldest_buffer: (Instant::now(), 0) })
    }

    fn stop(self) {
        drop(self.subscription);
        calls::stop();
        flush(self.cupti, true);
        buffers::release();
    }

    /// Returns the time until the next turn, if one is needed before CUPTI asks for a buffer.
    fn take_turn(&mut self) -> Option<Duration> {
        if self.next_flush.take_if(|due| *due <= Instant::now()).is_some() {
            let is_forced = self.holds_back_too_much();
            flush(self.cupti, is_forced);
        }
        if !buffers::need_watching() {
            return None;
        }
        let now = Instant::now();
        Some(self.next_flush.get_or_insert(now + FLUSH_PERIOD).saturating_duration_since(now))
    }

    fn holds_back_too_much(&mut self) -> bool {
        let (Some(lent), latest) = (buffers::lent(), launches::latest()) else { return false };
        if self.oldest_buffer.0 != lent.since {
            self.oldest_buffer = (lent.since, latest);
        }
        let will_forget_launches = latest.wrapping_sub(self.oldest_buffer.1) as i32 > launches::REMEMBERED as i32 / 2;
        will_forget_launches || (lent.bytes > MAX_HELD_BACK.0 && lent.since.elapsed() > MAX_HELD_BACK.1)
    }

    /// Stores all the work that has been launched. What has not finished after a short wait is stored as unfinished.
    fn collect(&self) {
        let (began, mut pause) = (Instant::now(), Duration::from_millis(1));
        let is_pending = || buffers::lent().is_some_and(|lent| lent.since <= began);
        flush(self.cupti, false);
        while is_pending() {
            let Some(left) = WAIT_FOR_WORK.checked_sub(began.elapsed()) else {
                flush(self.cupti, true);
                break;
            };
            // Each flush has a busy thread take a new buffer, so the pauses grow.
            thread::sleep(pause.min(left));
            pause = FLUSH_PERIOD.min(2 * pause);
            flush(self.cupti, false);
        }
        reader::count_dropped(self.cupti);
    }
}

fn flush(cupti: &Cupti, is_forced: bool) {
    if buffers::lent().is_none() {
        return;
    }
    let began = Instant::now();
    cupti.flush(is_forced);
    if is_forced && buffers::give_up_on_those_lent_by(began) {
        let warning =
            "GPU work is missing, since CUPTI did not deliver it. Another profiler in the process may have taken it.";
        reader::for_each_store(|store| store.warn(warning.into()));
    }
}
