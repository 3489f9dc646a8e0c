//! The few functions of CUPTI that the tracer calls.
//!
//! Two are left out on purpose. `cuptiFinalize` has crashed PyTorch and JAX, and with a clock of the caller's own, some
//! releases give kernels wrong times.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::{io, ptr};

use tracewright_process::internal::Library;

use crate::layout::{DRIVER_API, FLUSH_FORCED, MULTIPLE_SUBSCRIBERS, TRACED_KINDS};

/// CUDA 11.8 has 18, and 12.x follow it. From 13.0 on, the first two of six digits are CUDA's major version.
const KNOWN_VERSIONS: [std::ops::Range<u32>; 2] = [18..100, 130_000..140_000];
/// The driver's functions have ids below this. CUDA 13 has about 830.
const CALLBACK_IDS: u32 = 2048;

type Status = u32;
type Handle = *mut c_void;

/// Hears of the entry to a function of the driver, and of the exit. It gets the domain, the function's id and the
/// call's data.
pub type Callback = unsafe extern "C" fn(*mut c_void, u32, u32, *const u8);
/// Fills in a buffer's address, its size and a limit on its records.
pub type BufferRequested = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
/// Takes back a buffer: two unused values, its address, its size and how much of it has records.
pub type BufferCompleted = unsafe extern "C" fn(Handle, u32, *mut u8, usize, usize);

/// A loaded CUPTI of a version whose layouts are known.
#[derive(Debug)]
pub struct Cupti {
    /// As `cuptiGetVersion` gives it.
    pub version: u32,
    subscribe: unsafe extern "C" fn(*mut Handle, Callback, *mut c_void) -> Status,
    unsubscribe: unsafe extern "C" fn(Handle) -> Status,
    callback_name: unsafe extern "C" fn(u32, u32, *mut *const c_char) -> Status,
    enable_callback: unsafe extern "C" fn(u32, Handle, u32, u32) -> Status,
    register_buffers: unsafe extern "C" fn(BufferRequested, BufferCompleted) -> Status,
    enable: unsafe extern "C" fn(u32) -> Status,
    disable: unsafe extern "C" fn(u32) -> Status,
    flush: unsafe extern "C" fn(u32) -> Status,
    next_record: unsafe extern "C" fn(*mut u8, usize, *mut *mut u8) -> Status,
    dropped_records: unsafe extern "C" fn(Handle, u32, *mut usize) -> Status,
    timestamp: unsafe extern "C" fn(*mut u64) -> Status,
}

/// The place of CUPTI's one subscriber. Dropping it ends the callbacks and the records, and frees that place.
#[derive(Debug)]
pub struct Subscription {
    cupti: &'static Cupti,
    handle: Handle,
}

impl Cupti {
    /// # Errors
    ///
    /// If its version is unknown, or it lacks a function.
    ///
    /// # Safety
    ///
    /// The library must be CUPTI. Without a driver in the process, CUPTI 13.2 overflows the stack in any call.
    pub unsafe fn of(library: &Library) -> io::Result<Self> {
        let mut version = 0;
        // SAFETY: each type is the signature that CUPTI's headers give, and the one call gets a live number.
        unsafe {
            let get_version: unsafe extern "C" fn(*mut u32) -> Status = library.function(c"cuptiGetVersion")?;
            checked("cuptiGetVersion", get_version(&mut version))?;
            if !KNOWN_VERSIONS.iter().any(|known| known.contains(&version)) {
                return Err(io::Error::other(format!("its version is {version}, and only CUDA 11.8 to 13 are known")));
            }
            Ok(Self {
                version,
                subscribe: library.function(c"cuptiSubscribe")?,
                unsubscribe: library.function(c"cuptiUnsubscribe")?,
                callback_name: library.function(c"cuptiGetCallbackName")?,
                enable_callback: library.function(c"cuptiEnableCallback")?,
                register_buffers: library.function(c"cuptiActivityRegisterCallbacks")?,
                enable: library.function(c"cuptiActivityEnable")?,
                disable: library.function(c"cuptiActivityDisable")?,
                flush: library.function(c"cuptiActivityFlushAll")?,
                next_record: library.function(c"cuptiActivityGetNextRecord")?,
                dropped_records: library.function(c"cuptiActivityGetNumDroppedRecords")?,
                timestamp: library.function(c"cuptiGetTimestamp")?,
            })
        }
    }

    /// The id and the name of each function of the driver that launches work or waits for it.
    pub fn traced_functions(&self) -> impl Iterator<Item = (u32, &'static str)> {
        const PREFIXES: [&str; 7] = [
            "cuLaunch",
            "cuGraphLaunch",
            "cuMemcpy",
            "cuMemset",
            "cuStreamSynchronize",
            "cuCtxSynchronize",
            "cuEventSynchronize",
        ];
        (1..CALLBACK_IDS).filter_map(|id| {
            let mut name = ptr::null();
            // SAFETY: the call gets a live pointer to fill in.
            if unsafe { (self.callback_name)(DRIVER_API, id, &mut name) } != 0 || name.is_null() {
                return None;
            }
            // SAFETY: the name is a constant of a library that is never unloaded.
            let name = unsafe { CStr::from_ptr(name) }.to_str().ok()?;
            PREFIXES.iter().any(|prefix| name.starts_with(prefix)).then_some((id, name))
        })
    }

    /// Has `callback` hear of the [traced functions](Self::traced_functions), and their work recorded in buffers. The
    /// first time, this waits for the kernels that are running.
    ///
    /// # Errors
    ///
    /// If CUPTI refuses, as it does a second subscriber.
    ///
    /// # Safety
    ///
    /// The three functions must keep CUPTI's rules, on any thread.
    pub unsafe fn subscribe(
        &'static self,
        callback: Callback,
        requested: BufferRequested,
        completed: BufferCompleted,
    ) -> io::Result<Subscription> {
        let mut handle = ptr::null_mut();
        // SAFETY: the caller vouches for the functions, and the handle is used only once CUPTI has given it.
        unsafe {
            match (self.subscribe)(&mut handle, callback, ptr::null_mut()) {
                MULTIPLE_SUBSCRIBERS => {
                    return Err(io::Error::other("another profiler is using CUPTI, which serves one at a time"));
                }
                status => checked("cuptiSubscribe", status)?,
            }
            let subscription = Subscription { cupti: self, handle };
            checked("cuptiActivityRegisterCallbacks", (self.register_buffers)(requested, completed))?;
            for (id, _) in self.traced_functions() {
                checked("cuptiEnableCallback", (self.enable_callback)(1, handle, DRIVER_API, id))?;
            }
            TRACED_KINDS.into_iter().try_for_each(|kind| self.enable(kind))?;
            Ok(subscription)
        }
    }

    /// Has one more kind of record made.
    ///
    /// # Errors
    ///
    /// If CUPTI refuses.
    pub fn enable(&self, kind: u32) -> io::Result<()> {
        // SAFETY: the call takes no pointer.
        checked("cuptiActivityEnable", unsafe { (self.enable)(kind) })
    }

    pub(crate) fn stop_records(&self) {
        for kind in TRACED_KINDS {
            // SAFETY: the call takes no pointer.
            unsafe { (self.disable)(kind) };
        }
    }

    /// Has the buffers completed whose work has finished. Unfinished work holds back its buffer and the later ones,
    /// unless the flush is forced, and its record then has no times. CUPTI can deadlock if it has not had a buffer yet.
    pub fn flush(&self, is_forced: bool) {
        // SAFETY: the call takes no pointer.
        unsafe { (self.flush)(if is_forced { FLUSH_FORCED } else { 0 }) };
    }

    /// Calls `each` with the bytes from each record's start to the buffer's end. Only CUPTI knows a record's size.
    pub fn for_each_record(&self, buffer: &mut [u8], mut each: impl FnMut(&[u8])) {
        let mut offset = None;
        loop {
            let start = buffer.as_mut_ptr();
            let mut record = offset.map_or(ptr::null_mut(), |offset| start.wrapping_add(offset));
            // SAFETY: the pointer and the length are those of a live slice, and `record` is null or CUPTI's last answer.
            if unsafe { (self.next_record)(start, buffer.len(), &mut record) } != 0 {
                return;
            }
            let next = record.addr().wrapping_sub(start.addr());
            match buffer.get(next..) {
                Some(rest) if Some(next) > offset => each(rest),
                _ => return,
            }
            offset = Some(next);
        }
    }

    /// How many records CUPTI has dropped since the last call.
    pub(crate) fn take_dropped(&self) -> u64 {
        let mut count = 0;
        // SAFETY: a null context is allowed, and the count is a live number.
        unsafe { (self.dropped_records)(ptr::null_mut(), 0, &mut count) };
        count as u64
    }

    /// The nanoseconds on the clock of the records, which is the wall clock.
    pub fn now(&self) -> u64 {
        let mut nanos = 0;
        // SAFETY: the call gets a live number.
        unsafe { (self.timestamp)(&mut nanos) };
        nanos
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.cupti.stop_records();
        // SAFETY: the handle is CUPTI's, and is given back once.
        unsafe { (self.cupti.unsubscribe)(self.handle) };
    }
}

fn checked(function: &str, status: Status) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::other(format!("{function} failed with CUPTI's error {status}"))) }
}
