//! A subscriber that does the least that CUPTI allows. It is the limit on the tracer's speed, the other profiler in a
//! check, and the recorder of raw records.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{mem, ptr, slice};

use anyhow::Result;
use tracewright_cupti::internal::layout::{CALLBACK_CORRELATION, CALLBACK_SITE, Name, WorkRecord};
use tracewright_cupti::internal::{Cupti, Subscription, cupti};
use tracewright_process::internal::locked;

const BUFFER_WORDS: usize = 32 << 10;

static KEEPS_ALL: AtomicBool = AtomicBool::new(false);
static SEEN: Mutex<Seen> = Mutex::new(Seen::NOTHING);
/// The addresses of buffers that can be used again.
static SPARE: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// What CUPTI delivered. All but the count are empty unless they were asked for.
#[derive(Debug)]
pub struct Seen {
    /// Of every kind.
    pub record_count: usize,
    /// The function's id, the site, the correlation id and CUPTI's time.
    pub callbacks: Vec<(u32, u32, u32, u64)>,
    /// Each buffer, cut into its records.
    pub buffers: Vec<Vec<Vec<u8>>>,
    /// The names of kernels, by their addresses.
    pub names: BTreeMap<usize, String>,
}

impl Seen {
    const NOTHING: Self = Self { record_count: 0, callbacks: Vec::new(), buffers: Vec::new(), names: BTreeMap::new() };
}

/// The subscription.
#[derive(Debug)]
pub struct Tracer(&'static Cupti, Subscription);

impl Tracer {
    /// With `keeps_all`, everything that CUPTI delivers is kept.
    ///
    /// # Errors
    ///
    /// If there is no CUPTI, or it has a subscriber.
    pub fn start(keeps_all: bool) -> Result<Self> {
        KEEPS_ALL.store(keeps_all, Relaxed);
        let cupti = cupti()?;
        // SAFETY: the three call no function of the driver, and the buffers are aligned and never freed.
        Ok(Self(cupti, unsafe { cupti.subscribe(on_call, on_request, on_completion) }?))
    }

    /// Call this only after a launch.
    pub fn stop(self) -> Seen {
        self.0.flush(true);
        drop(self.1);
        mem::replace(&mut locked(&SEEN), Seen::NOTHING)
    }
}

unsafe extern "C" fn on_call(_: *mut c_void, _: u32, function: u32, data: *const u8) {
    if KEEPS_ALL.load(Relaxed)
        && let Ok(cupti) = cupti()
    {
        // SAFETY: CUPTI passes a structure that has these fields.
        let [site, correlation] = [CALLBACK_SITE, CALLBACK_CORRELATION].map(|at| unsafe { *data.add(at).cast() });
        locked(&SEEN).callbacks.push((function, site, correlation, cupti.now()));
    }
}

unsafe extern "C" fn on_request(address: *mut *mut u8, size: *mut usize, max_records: *mut usize) {
    let new = || vec![0_u64; BUFFER_WORDS].leak().as_mut_ptr().expose_provenance();
    let buffer = ptr::with_exposed_provenance_mut(locked(&SPARE).pop().unwrap_or_else(new));
    // SAFETY: CUPTI passes three live values to fill in.
    unsafe { (*address, *size, *max_records) = (buffer, 8 * BUFFER_WORDS, 0) };
}

unsafe extern "C" fn on_completion(_: *mut c_void, _: u32, address: *mut u8, _: usize, valid_bytes: usize) {
    let (Ok(cupti), mut seen) = (cupti(), locked(&SEEN)) else { return };
    // SAFETY: this is one of our buffers, and CUPTI has finished with it.
    let buffer = unsafe { slice::from_raw_parts_mut(address, valid_bytes) };
    if KEEPS_ALL.load(Relaxed) {
        let records = records_of(cupti, buffer);
        for record in records.iter().filter_map(|record| WorkRecord::read(record)) {
            if let Name::At(name @ 1..) = record.name {
                // SAFETY: CUPTI keeps the name.
                let text = unsafe { CStr::from_ptr(ptr::with_exposed_provenance(name)) };
                seen.names.insert(name, text.to_string_lossy().into());
            }
        }
        seen.buffers.push(records);
    }
    cupti.for_each_record(buffer, |_| seen.record_count += 1);
    locked(&SPARE).push(address.expose_provenance());
}

/// Cuts a buffer where CUPTI says that its records start.
pub fn records_of(cupti: &Cupti, buffer: &mut [u8]) -> Vec<Vec<u8>> {
    let (len, mut edges) = (buffer.len(), Vec::new());
    cupti.for_each_record(buffer, |rest| edges.push(len - rest.len()));
    edges.push(len);
    edges.windows(2).map(|edges| buffer[edges[0]..edges[1]].to_vec()).collect()
}
