//! The memory that CUPTI writes records in. Its callbacks only pass buffers on, and the tracer's thread reads them.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ffi::c_void;
use std::time::Instant;
use std::{mem, ptr};

use tracewright_process::internal::{Lock, Pages, Rank};

use crate::requests;

/// This holds 1,200 kernels. With an eighth of it, changing buffers added a third to CUPTI's cost of a launch.
const BUFFER_BYTES: usize = 256 << 10;
const MAX_SPARE_BUFFERS: usize = 16;

static BUFFERS: Lock<Buffers> =
    Lock::new(Rank::Source, Buffers { spare: Vec::new(), lent: VecDeque::new(), completed: Vec::new() });

struct Buffers {
    spare: Vec<Pages<u8>>,
    /// Oldest first, each with when it was lent.
    lent: VecDeque<(Pages<u8>, Instant)>,
    /// Each with how many of its bytes have records.
    completed: Vec<(Pages<u8>, usize)>,
}

/// The buffers that CUPTI has now.
pub(crate) struct Lent {
    pub(crate) bytes: usize,
    /// When it got the oldest.
    pub(crate) since: Instant,
}

/// It refuses only if the system has no memory, since CUPTI before 12.9 can crash when it is refused.
pub(crate) unsafe extern "C" fn on_request(address: *mut *mut u8, size: *mut usize, max_records: *mut usize) {
    let (start, len) = lend().unwrap_or((ptr::null_mut(), 0));
    // SAFETY: CUPTI passes three live values to fill in.
    unsafe { (*address, *size, *max_records) = (start, len, 0) };
}

fn lend() -> Option<(*mut u8, usize)> {
    let mut buffers = BUFFERS.lock()?;
    let mut pages = buffers.spare.pop().or_else(|| Pages::new(BUFFER_BYTES, 0))?;
    let (lent, is_first) = ((pages.as_mut_ptr(), pages.len()), buffers.lent.is_empty());
    buffers.lent.push_back((pages, Instant::now()));
    drop(buffers);
    if is_first {
        requests::wake();
    }
    Some(lent)
}

/// A buffer that an earlier profiler left with CUPTI is not ours to read or to free.
pub(crate) extern "C" fn on_completion(_: *mut c_void, _: u32, address: *mut u8, _: usize, valid_bytes: usize) {
    if let Some(mut buffers) = BUFFERS.lock()
        && let Some(index) = buffers.lent.iter().position(|(pages, _)| pages.as_ptr() == address)
        && let Some((pages, _)) = buffers.lent.remove(index)
    {
        buffers.completed.push((pages, valid_bytes.min(BUFFER_BYTES)));
    }
    requests::wake();
}

/// `None` if CUPTI has no buffer.
pub(crate) fn lent() -> Option<Lent> {
    let buffers = BUFFERS.lock()?;
    Some(Lent { bytes: buffers.lent.len() * BUFFER_BYTES, since: buffers.lent.front()?.1 })
}

/// Calls `read` with the records of each buffer that CUPTI has completed, and then uses that buffer again.
pub(crate) fn read_completed(mut read: impl FnMut(&mut [u8])) {
    let completed = BUFFERS.lock().map(|mut buffers| mem::take(&mut buffers.completed)).unwrap_or_default();
    for (mut pages, valid_bytes) in completed {
        read(&mut pages[..valid_bytes]);
        if let Some(mut buffers) = BUFFERS.lock()
            && buffers.spare.len() < MAX_SPARE_BUFFERS
        {
            buffers.spare.push(pages);
        }
    }
}

/// Frees the buffers that CUPTI does not have.
pub(crate) fn release() {
    drop(BUFFERS.lock().map(|mut buffers| (mem::take(&mut buffers.spare), mem::take(&mut buffers.completed))));
}
