//! The memory that CUPTI writes records in.

use std::collections::VecDeque;
use std::time::Instant;
use std::{mem, ptr, slice};

use tracewright_process::internal::{Lock, LockRank, Pages};

use crate::requests;

/// This holds 1,200 kernels. With an eighth of it, changing buffers added a third to CUPTI's cost of a launch.
const BUFFER_BYTES: usize = 256 << 10;
const MAX_SPARE_BUFFERS: usize = 16;

static BUFFERS: Lock<Buffers> = Lock::new(
    LockRank::Source,
    Buffers { spare: Vec::new(), lent: VecDeque::new(), given_up: Vec::new(), is_watched: false },
);

struct Buffers {
    spare: Vec<Pages<u8>>,
    /// Oldest first.
    lent: VecDeque<Loan>,
    /// These stay mapped, since CUPTI or another profiler may still use them, but nobody waits for them.
    given_up: Vec<Loan>,
    /// Whether the tracer's thread will look again without being woken.
    is_watched: bool,
}

struct Loan {
    /// No reference to these may be made while CUPTI has them.
    pages: Pages<u8>,
    address: usize,
    since: Instant,
}

/// The buffers that CUPTI has now.
pub(crate) struct Lent {
    pub(crate) bytes: usize,
    /// When it got the oldest.
    pub(crate) since: Instant,
}

/// It refuses only if the system has no memory, since CUPTI before 12.9 can crash when it is refused.
#[allow(unsafe_code)]
pub(crate) unsafe extern "C" fn on_request(address: *mut *mut u8, size: *mut usize, max_records: *mut usize) {
    let (start, len) = lend().unwrap_or((ptr::null_mut(), 0));
    // SAFETY: CUPTI passes three live values to fill in.
    unsafe { (*address, *size, *max_records) = (start, len, 0) };
}

fn lend() -> Option<(*mut u8, usize)> {
    let mut buffers = BUFFERS.lock()?;
    let mut pages = buffers.spare.pop().or_else(|| Pages::new(BUFFER_BYTES, 0))?;
    let lent = (pages.as_mut_ptr(), pages.len());
    buffers.lent.push_back(Loan { pages, address: lent.0.addr(), since: Instant::now() });
    if !mem::replace(&mut buffers.is_watched, true) {
        drop(buffers);
        requests::wake();
    }
    Some(lent)
}

/// Calls `read` with the buffer at this address, and then uses it again. It counts as lent until then. A buffer that an
/// earlier profiler left with CUPTI is not ours to read.
#[allow(unsafe_code)]
pub(crate) fn take_back(address: *mut u8, read: impl FnOnce(&mut [u8])) {
    let index_in = |buffers: &Buffers| buffers.lent.iter().position(|loan| loan.address == address.addr());
    let Some(mut buffers) = BUFFERS.lock() else { return };
    if let Some(index) = buffers.given_up.iter().position(|loan| loan.address == address.addr()) {
        let late = buffers.given_up.swap_remove(index);
        buffers.lent.push_front(late);
    }
    if index_in(&buffers).is_none() {
        return;
    }
    drop(buffers);
    // SAFETY: this is a buffer of ours that CUPTI has finished with, and only this call takes it off the list.
    read(unsafe { slice::from_raw_parts_mut(address, BUFFER_BYTES) });
    if let Some(mut buffers) = BUFFERS.lock()
        && let Some(Loan { pages, .. }) = index_in(&buffers).and_then(|index| buffers.lent.remove(index))
        && buffers.spare.len() < MAX_SPARE_BUFFERS
    {
        buffers.spare.push(pages);
    }
}

/// `None` if CUPTI has no buffer.
pub(crate) fn lent() -> Option<Lent> {
    let buffers = BUFFERS.lock()?;
    Some(Lent { bytes: buffers.lent.len() * BUFFER_BYTES, since: buffers.lent.front()?.since })
}

/// Call this after a forced flush, which should have completed them all. Returns whether there were any.
pub(crate) fn give_up_on_those_lent_by(moment: Instant) -> bool {
    let Some(mut buffers) = BUFFERS.lock() else { return false };
    let Buffers { lent, given_up, .. } = &mut *buffers;
    let count = lent.iter().take_while(|loan| loan.since <= moment).count();
    given_up.extend(lent.drain(..count));
    count > 0
}

/// Returns whether CUPTI has a buffer. If it has none, its request for the next wakes the tracer's thread.
pub(crate) fn need_watching() -> bool {
    BUFFERS.lock().is_some_and(|mut buffers| {
        buffers.is_watched = !buffers.lent.is_empty();
        buffers.is_watched
    })
}

/// Frees the buffers that CUPTI does not have.
pub(crate) fn release() {
    drop(BUFFERS.lock().map(|mut buffers| mem::take(&mut buffers.spare)));
}
