//! The calls to backends. Each is told only what differs from what it was last told.

use std::sync::Arc;
use std::time::Duration;

use tracewright_arm_pipe::{CounterCapture, Selection};
use tracewright_counters::CounterIdMap;
use tracewright_process::internal::locked;

use crate::backend::AddedBackend;
use crate::error::contain;
use crate::shared::Shared;
use crate::{BackendContext, CaptureData, HostError};

/// Sorts the selected uids by who keeps their values.
pub(super) fn divide(selection: &Selection, ids: &CounterIdMap) -> CaptureData {
    let mut capture =
        CaptureData { period: Duration::from_micros(selection.period_us.into()), ..CaptureData::default() };
    for &uid in &selection.uids {
        match ids.backend_id(uid) {
            Ok((backend, id)) => capture.active_backends.entry(backend.into()).or_default().push(id),
            Err(_) => capture.host_uids.push(uid),
        }
    }
    capture
}

pub(super) struct BackendCalls<'a> {
    shared: &'a Shared,
    /// What a backend assumes until it is told otherwise.
    is_timeline_on_at_first: bool,
    told: Vec<Told>,
}

struct Told {
    backend: Arc<AddedBackend>,
    period: Duration,
    ids: Vec<u16>,
}

impl<'a> BackendCalls<'a> {
    pub(super) fn new(shared: &'a Shared, is_timeline_on_at_first: bool) -> Self {
        Self { shared, is_timeline_on_at_first, told: Vec::new() }
    }

    pub(super) fn catch_up(&mut self, backends: &[Arc<AddedBackend>], capture: &CaptureData, is_timeline_on: bool) {
        let (shared, at_first) = (self.shared, self.is_timeline_on_at_first);
        let is_removed = |told: &mut Told| !backends.iter().any(|added| Arc::ptr_eq(added, &told.backend));
        self.told.extract_if(.., is_removed).for_each(|told| told.switch_off(shared, at_first));
        for backend in backends {
            if !self.told.iter().any(|told| Arc::ptr_eq(backend, &told.backend)) {
                let told = Told { backend: backend.clone(), period: Duration::ZERO, ids: Vec::new() };
                told.call(shared, "enable profiling", |context| context.enable_profiling(true));
                self.told.push(told);
            }
        }
        for told in &mut self.told {
            told.set_timeline(shared, is_timeline_on, at_first);
            match capture.active_backends.get(told.backend.handle.id()) {
                Some(ids) => told.select(shared, capture.period, ids),
                None => told.select(shared, Duration::ZERO, &[]),
            }
        }
    }

    pub(super) fn sample(&self) -> Vec<CounterCapture> {
        let mut all = Vec::new();
        for told in self.told.iter().filter(|told| !told.ids.is_empty()) {
            told.call(self.shared, "report its counters", |context| {
                let (captures, result) = told.backend.handle.record(&context.report_counter_values(), true);
                all.extend(captures);
                Ok(result?)
            });
        }
        all
    }

    pub(super) fn switch_off(self) {
        self.told.into_iter().for_each(|told| told.switch_off(self.shared, self.is_timeline_on_at_first));
    }
}

impl Told {
    fn set_timeline(&self, shared: &Shared, is_on: bool, at_first: bool) {
        if locked(&self.backend.is_timeline_on).replace(is_on).unwrap_or(at_first) != is_on {
            self.call(shared, "switch its timeline", |context| context.enable_timeline_reporting(is_on));
        }
    }

    fn select(&mut self, shared: &Shared, period: Duration, ids: &[u16]) {
        if (self.period, &self.ids[..]) != (period, ids) {
            (self.period, self.ids) = (period, ids.into());
            self.call(shared, "activate its counters", |context| context.activate_counters(period, ids));
        }
    }

    fn switch_off(mut self, shared: &Shared, is_timeline_on_at_first: bool) {
        self.select(shared, Duration::ZERO, &[]);
        if !is_timeline_on_at_first {
            self.set_timeline(shared, false, false);
        }
        self.call(shared, "disable profiling", |context| context.enable_profiling(false));
    }

    fn call(&self, shared: &Shared, what: &str, call: impl FnOnce(&dyn BackendContext) -> Result<(), HostError>) {
        if let Err(error) = contain(|| call(&*self.backend.context)) {
            shared.report(format_args!("the backend {:?} could not {what}: {error}", self.backend.handle.id()));
        }
    }
}
