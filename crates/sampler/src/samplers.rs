//! The samplers of one recording, which start, fail and stop in one way.

use std::sync::{Arc, Mutex};
use std::{io, mem, process};

use tracewright_process::internal::{locked, tell_once};
use tracewright_record::internal::Note;
use tracewright_traceme::internal::Records;

use crate::sampler::Sampler;
use crate::schedule::{Schedule, Slot};

/// Samplers that run until this is dropped. In the child of a `fork`, they do nothing.
#[derive(Debug)]
pub struct Samplers {
    running: Vec<(Slot, Arc<Schedule>)>,
    warnings: Vec<String>,
    process: u32,
}

impl Default for Samplers {
    fn default() -> Self {
        Self { running: Vec::new(), warnings: Vec::new(), process: process::id() }
    }
}

impl Samplers {
    /// Starts the sampler that `make` returns. If that fails or there is no thread, the recording goes on, with a
    /// notice and a warning that it has no `what`.
    pub fn start<S: Sampler>(&mut self, what: &str, make: impl FnOnce() -> io::Result<S>) {
        let lack = |cause| format!("This recording has no {what}: {cause}.");
        let schedule = match Schedule::for_kind::<S>() {
            Ok(schedule) => schedule,
            Err(error) => {
                let cause = format!("the samplers' thread cannot start: {error}; raise the limit on threads or memory");
                // The samplers that share a thread share a notice.
                let lost = if S::may_block() { what } else { "samples or a search for hangs" };
                tell_once(format_args!("spans are recorded without {lost}, since {cause}"));
                return self.warn(lack(cause));
            }
        };
        match make() {
            Ok(sampler) => {
                let slot: Slot = Arc::new(Mutex::new(Some(Box::new(sampler))));
                schedule.add(Arc::clone(&slot));
                self.running.push((slot, schedule));
            }
            Err(error) => {
                let warning = lack(error.to_string());
                tell_once(&warning);
                self.warn(warning);
            }
        }
    }

    /// Leaves a warning in each profile.
    pub fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    /// Has each sampler [add](Sampler::add_to) its samples, in the order in which they started.
    pub fn add_to(&self, records: &mut Records) {
        if self.process != process::id() {
            return;
        }
        for (slot, _) in &self.running {
            if let Some(sampler) = &mut *locked(slot) {
                sampler.add_to(records);
            }
        }
        records.add_notes(self.warnings.iter().cloned().map(Note::Warning));
    }
}

impl Drop for Samplers {
    fn drop(&mut self) {
        if self.process != process::id() {
            // The parent's thread may have left their locks taken.
            return mem::forget(mem::take(&mut self.running));
        }
        for (slot, _) in &self.running {
            let sampler = locked(slot).take();
            drop(sampler);
        }
    }
}
