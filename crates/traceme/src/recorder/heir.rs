//! Starts recording in the child of a `fork`, at its first event.
//!
//! The child has none of its parent's recordings, but its gate stays open. So its first event takes the slow path and
//! comes here, and a child that only calls `exec` pays nothing.

use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use once_cell::race::OnceRef;
use tracewright_process::internal::{Background, is_own_thread, tell};
use tracewright_record::internal::Filter;

use super::hub;

/// An event waits no longer than this for the recordings to start. They may need a lock that its thread holds.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_micros(100);

const NOT_DUE: u8 = 0;
const DUE: u8 = 1;
const STARTING: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(NOT_DUE);
static START: OnceRef<'static, fn()> = OnceRef::new();

/// Has each child of a later `fork` call `start`, on a thread of its own, before the first event that `filter` admits.
pub fn record_in_children(filter: Filter, start: &'static fn()) {
    let _ = START.set(start);
    if let Some(mut hub) = hub::lock() {
        hub.bequeath(Some(filter));
    }
}

/// Takes that back, for this process too if it is such a child and has had no event.
pub fn record_in_no_children() {
    let _ = STATE.compare_exchange(DUE, NOT_DUE, SeqCst, SeqCst);
    if let Some(mut hub) = hub::lock() {
        hub.bequeath(None);
    }
}

/// The hub calls this in a child.
pub(super) fn make_due() {
    STATE.store(DUE, SeqCst);
}

/// In a child that has had no event, starts its recordings and waits for them.
pub fn start_if_due() {
    if STATE.load(SeqCst) == NOT_DUE || is_own_thread() {
        return;
    }
    if STATE.compare_exchange(DUE, STARTING, SeqCst, SeqCst).is_ok() {
        // This thread may be inside an allocator or the bridge, where it is refused the locks that starting takes.
        let start = |_: &_| {
            START.get().inspect(|start| start());
            finish();
        };
        if let Err(error) = Background::spawn("fork-start", start).map(Background::detached) {
            tell(format_args!("this forked process records nothing, since no thread can be started: {error}"));
            finish();
        }
    }
    let began = Instant::now();
    while STATE.load(SeqCst) == STARTING {
        if began.elapsed() > LONGEST_WAIT {
            return STATE.store(NOT_DUE, SeqCst);
        }
        thread::sleep(PAUSE);
    }
}

fn finish() {
    if let Some(mut hub) = hub::lock() {
        hub.stop_awaiting_first_event();
    }
    STATE.store(NOT_DUE, SeqCst);
}
