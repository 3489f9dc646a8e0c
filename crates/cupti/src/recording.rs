//! One recording's share of the tracer.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, mem, process, thread};

use tracewright_process::internal::locked;
use tracewright_record::internal::Note;
use tracewright_sampler::internal::{Allowance, Thinning};
use tracewright_traceme::internal::{Records, prepare_to_record};

use crate::requests::{self, LONGEST_WAIT, Request};
use crate::store::Store;
use crate::{buffers, reader, tracer};

/// The tracer's thread has CUPTI deliver what is finished three times in this time.
const WAIT_FOR_DELIVERY: Duration = tracer::FLUSH_PERIOD.saturating_mul(3);

/// Keeps the work of the process's GPUs until it is dropped. In the child of a `fork`, it does nothing.
#[derive(Debug)]
pub struct GpuRecording {
    store: Arc<Mutex<Store>>,
    has_tracer: bool,
    process: u32,
}

impl GpuRecording {
    /// Keeps about `bytes` of work, where `allowance` keeps its samples. If GPUs cannot be traced, there is a notice,
    /// and each profile has a warning.
    pub fn start(bytes: usize, allowance: &Allowance) -> Self {
        prepare_to_record();
        let is_ring = allowance.thinning == Thinning::OlderHalf;
        let store = Arc::new(Mutex::new(Store::new(bytes, is_ring, allowance.file.clone())));
        let started = requests::start_thread(tracer::run);
        if let Err(cause) = &started {
            tracer::stand_aside(&store, &io::Error::other(format!("its thread cannot start: {cause}")));
        } else if !requests::ask(Request::Join(Arc::clone(&store))) {
            locked(&store).warn(format!(
                "CUPTI took over {LONGEST_WAIT:?} to start, as it does while a kernel runs. GPU work from before \
                 then is missing."
            ));
        }
        Self { store, has_tracer: started.is_ok(), process: process::id() }
    }

    /// Adds the work that was launched up to the records' stop. It waits a moment for work that has not finished.
    pub fn add_to(&self, records: &mut Records) {
        if self.process != process::id() {
            return;
        }
        let stop = records.window.stop.stamp;
        if !locked(&self.store).is_ring() {
            locked(&self.store).stop_at(stop);
            return self.collect_into(&self.store, records);
        }
        // A ring goes on turning during the wait, and could push out the very work that the snapshot is about.
        let sequel = reader::add_sequel(&self.store, |store| {
            store.add_to(records);
            store.sequel(stop)
        });
        self.collect_into(&sequel, records);
        reader::remove_store(&sequel);
    }

    /// Adds the work that CUPTI delivers by itself soon after the records' stop, and returns whether that is all. Unlike
    /// [`add_to`](Self::add_to), it never gives up on running work, which would lose its times for every recording.
    pub fn add_delivered_to(&self, records: &mut Records) -> bool {
        if self.process != process::id() {
            return true;
        }
        let stopped = records.stopped();
        let is_pending = || buffers::lent().is_some_and(|lent| lent.since <= stopped);
        while is_pending() && stopped.elapsed() < WAIT_FOR_DELIVERY {
            thread::sleep(WAIT_FOR_DELIVERY / 100);
        }
        let is_all = !is_pending();
        locked(&self.store).add_to(records);
        is_all
    }

    fn collect_into(&self, store: &Mutex<Store>, records: &mut Records) {
        if self.has_tracer && !requests::ask(Request::Collect) {
            let warning = format!("CUPTI did not answer within {LONGEST_WAIT:?}, so the latest GPU work is missing.");
            records.add_notes([Note::Warning(warning)]);
        }
        locked(store).add_to(records);
    }
}

impl Drop for GpuRecording {
    fn drop(&mut self) {
        let store = Arc::clone(&self.store);
        if self.process != process::id() {
            // This keeps the store from being dropped, since the parent's thread may have been halfway through a change.
            mem::forget(store);
        } else if self.has_tracer {
            requests::ask(Request::Leave(store));
        }
    }
}
