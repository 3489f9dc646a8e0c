//! What a recording knows of its whole run: the totals of every span, its worst requests, and its incidents.
//!
//! ```text
//! chunks ─► adder ─► long spans ─► worst of each kind, incidents ─► frozen past ─► trails ─► excerpts ─► store
//!                    └──────── `books`, on whichever thread folds ────────┘        └──── on the worker ────┘
//! ```
//!
//! The [books](books) notice a request that is among the worst, and *freeze* the recent past, which copies
//! only the chunks of a ring file. The worker then finds the request's [trail](trails) there, and makes a small profile of it, an
//! [excerpt](excerpts), which the [store](store) keeps.

mod books;
mod excerpts;
mod filing;
mod growth;
mod incidents;
mod kernels;
mod kinds;
mod limits;
mod marks;
mod past;
mod periods;
mod recovery;
mod store;
mod stored;
mod stretches;
mod trails;
mod walk;

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::Duration;

use tracewright_process::internal::{Background, StopRequest, is_address_space_limited, locked};
use tracewright_record::internal::Address;
use tracewright_ring::internal::Arena;
use tracewright_sampler::internal::{Sampler, Samplers};
use tracewright_totals::internal::{Adder, Pace, Paths, Scope};
use tracewright_traceme::internal::{Plan, Records, Room, mute_thread};
use tracewright_xplane::internal::whole_run::{Incidents, WholeRun};

use self::books::Books;
use self::kernels::Kernels;
use self::kinds::Candidate;
use self::past::Frozen;
pub(crate) use self::past::Past;
pub(crate) use self::recovery::recover;
use self::store::Store;
pub(crate) use self::store::bytes_in_file;
use self::trails::{Trails, Wanted};
use self::walk::Walk;
use crate::device::DeviceClocks;
use crate::device::cuda::Cuda;

/// A quiet thread's spans are added up this soon, so that a request is kept while its vitals and samples are there.
const TICK: Duration = Duration::from_secs(1);
/// One span may take this much, however small the recording's budget is.
const LEAST_ROOM: usize = 128 << 10;

/// Keeps a recording's whole run, until it is dropped. In the child of a `fork`, it knows nothing.
#[derive(Debug)]
pub(crate) struct Keeper {
    // In this order, so that nothing uses the adder when it goes.
    _ticks: Samplers,
    /// Without one, the threads that record add their spans up, and excerpts wait for a reader.
    _worker: Option<Background<()>>,
    shared: Arc<Shared>,
}

#[derive(Debug)]
struct Shared {
    adder: Adder<Books>,
    /// Its holder is the one thread that makes excerpts.
    store: Mutex<Store>,
    samplers: Arc<Samplers>,
    cuda: Arc<Cuda>,
    has_devices: bool,
}

impl Keeper {
    /// `plan` is the recording's own, and a request is kept with what `samplers` and `cuda` have of its time.
    pub(crate) fn start(
        plan: Plan,
        past: Past,
        limits: &[(String, Duration)],
        samplers: Arc<Samplers>,
        cuda: Arc<Cuda>,
        file: Option<Arc<Arena>>,
    ) -> Self {
        /// The recording counts the events that it loses, and those include these.
        static UNREAD: AtomicU64 = AtomicU64::new(0);
        // Waking the worker is dear, but a request must still be in the past when it is found in the backlog.
        let pace = Pace { wake_bytes: past.bytes / 8, help_bytes: past.bytes / 3, wait_bytes: past.bytes / 2 };
        let store = Mutex::new(Store::new(past.store_bytes, file.clone()));
        let books = Books::new(past, limits, file);
        let paths = Paths::new(Scope::Everything(books.incidents.limits.reserved()), books.least_long_seconds());
        let spans = Plan { takes_devices: false, memory_budget: plan.memory_budget.max(LEAST_ROOM), ..plan };
        let adder = Adder::start(spans, paths, pace, books, &UNREAD);
        let shared = Arc::new(Shared { adder, store, samplers, cuda, has_devices: plan.takes_devices });
        let own = Arc::clone(&shared);
        let work = move |stop: &StopRequest| {
            mute_thread();
            thread::park();
            while !stop.is_made() {
                own.adder.fold();
                own.make_excerpts();
                // Waiting for a lock may have used up this thread's wake-up.
                if !stop.is_made() {
                    thread::park();
                }
            }
        };
        // A thread takes megabytes of address space, which the host may need.
        let worker = if is_address_space_limited() { None } else { Background::spawn("span-totals", work).ok() };
        let mut ticks = Samplers::default();
        if let Some(worker) = worker.as_ref().and_then(Background::thread) {
            shared.adder.set_worker(worker.clone());
            ticks.start("worst requests of quiet threads", || {
                Ok(Ticker { shared: Arc::clone(&shared), worker: worker.clone() })
            });
        }
        Self { _ticks: ticks, _worker: worker, shared }
    }

    /// Tells the keeper of a capture how much room the capture has.
    pub(crate) fn watch_capture(&self, room: Room) {
        self.shared.adder.with(|_, books| books.past.watch_capture(room));
    }

    /// The whole run until now, for a profile that is made of `records`. `hung` is a request there that is still open.
    ///
    /// If the profile `will_be_saved` by the recorder, call [`note_saved`](Self::note_saved) once it has been.
    pub(crate) fn read(&self, records: &Records, hung: Option<Address>, will_be_saved: bool) -> Option<WholeRun> {
        let adder = &self.shared.adder;
        // This makes room to freeze the past for the latest requests.
        self.shared.make_excerpts();
        let totals = adder.read(|fold, books| {
            if will_be_saved {
                books.incidents.seal();
            }
            books.totals(fold, true)
        })?;
        self.shared.make_excerpts();
        let mut incidents = adder.with(|_, books| books.incidents.stored(!will_be_saved))?;
        if let Some((incidents, hung)) = incidents.as_mut().zip(hung) {
            self.add_hang(incidents, records, hung);
        }
        Some(WholeRun {
            totals: Some(totals),
            kept_requests: locked(&self.shared.store).lacking_in(records),
            incidents,
        })
    }

    /// Hears that the incidents of the last snapshot need not be in the next.
    pub(crate) fn note_saved(&self) {
        self.shared.adder.read(|fold, books| {
            books.incidents.forget_sealed();
            books.write_checkpoint(fold);
        });
    }

    /// Whether an incident has been in no saved snapshot.
    pub(crate) fn has_incidents(&self) -> bool {
        self.shared.adder.read(|_, books| books.incidents.has_any()) == Some(true)
    }

    fn add_hang(&self, incidents: &mut Incidents, records: &Records, hung: Address) {
        let Some((limits, typical_ns)) = self.shared.adder.with(|fold, books| books.watched(fold)) else { return };
        let trails = Trails::find(records.decoder().0, None, &[Wanted::bare(hung)], &typical_ns);
        let (decoder, origin) = records.decoder();
        let walk = Walk::through(decoder, &trails);
        incidents::add_open(incidents, &trails, &walk, &limits, origin);
    }
}

impl Shared {
    fn make_excerpts(&self) {
        // Asking the adder first keeps the child of a `fork` away from the store's lock.
        let Some(count) = self.adder.with(|_, books| books.past.frozen_count()) else { return };
        let mut store = locked(&self.store);
        // What is frozen meanwhile is left for the next call, so that a reader gets its answer.
        for _ in 0..count {
            let Some(Some(mut frozen)) = self.adder.with(|_, books| books.past.take_frozen()) else { return };
            let Frozen { records, stamps, wanted, typical_ns, .. } = &mut frozen;
            let mut trails = Trails::find(records.decoder().0, Some(stamps), wanted, typical_ns);
            let mut walk = Walk::through(records.decoder().0, &trails);
            let describe = |books: &mut Books| {
                books.incidents.describe(&trails, &walk);
                (Vec::from_iter(books.incidents.worth_keeping_whole().cloned()), books.ranking())
            };
            let Some((incidents, ranking)) = self.adder.with(|_, books| describe(books)) else { return };
            // Whether an incident is worth keeping whole shows only once the path that grew is known.
            let is_wanted =
                |candidate: &Candidate| wanted.iter().any(|wanted| wanted.address == candidate.span.address);
            let incidents: Vec<_> = incidents.into_iter().filter(is_wanted).collect();
            if !incidents.is_empty() {
                trails.keep_whole(incidents);
                walk = Walk::through(records.decoder().0, &trails);
            }
            if trails.requests.iter().any(|request| request.excerpt.is_some()) {
                self.samplers.add_to(records);
                if self.has_devices {
                    records.add_notes(DeviceClocks::known_anchors());
                }
                if let Some(kernels) = Kernels::during(records, &self.cuda) {
                    trails.kernels = kernels;
                    walk = Walk::through(records.decoder().0, &trails);
                }
                let excerpts = excerpts::make(records, &trails, &walk, store.max_excerpt_bytes());
                store.add(excerpts, &ranking);
            }
            frozen.records.release();
            self.adder.with(|_, books| books.past.note_read());
        }
    }
}

/// Wakes the worker now and then, unless there is nothing for it to do.
struct Ticker {
    shared: Arc<Shared>,
    worker: Thread,
}

impl Sampler for Ticker {
    fn take_round(&mut self, _: Duration) -> Duration {
        if self.shared.adder.has_news() {
            self.worker.unpark();
        }
        TICK
    }
}
