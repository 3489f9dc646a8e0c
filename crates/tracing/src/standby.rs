//! A bridge that becomes the process's subscriber at the first span, unless the program makes its own before then.
//!
//! A process has one subscriber, and setting a second is an error or a panic. So the bridge waits as a `Dispatch` that
//! is nobody's default. `tracing` still tells such a dispatch of each new call site, provided that it has ever known two
//! at once. It also asks every dispatch for its level whenever another is made, and that is when the bridge gives way.
//! It has to go altogether, since merely being there changes what `tracing` asks of the program's subscriber.

use std::cell::Cell;
use std::mem;

use tracewright_process::internal::{Lock, LockRank, is_own_thread, tell, tell_once};
use tracing_core::{Dispatch, LevelFilter, callsite, dispatcher};

use crate::subscriber::{BridgeSubscriber, Hooks};
use crate::{BridgeError, TracingBridge, bridge};

static PHASE: Lock<Phase> = Lock::new(LockRank::Source, Phase::Away);

thread_local!(static IS_ARRIVING: Cell<bool> = const { Cell::new(false) });

enum Phase {
    Away,
    Arriving,
    Waiting(Dispatch),
    Installed,
}

pub(crate) fn is_waiting() -> bool {
    PHASE.lock().is_some_and(|phase| matches!(*phase, Phase::Waiting(_)))
}

/// Starts waiting, unless the program has a subscriber alive, even one that is not the default.
pub(crate) fn begin() {
    let dispatch = |hooks| Dispatch::new(BridgeSubscriber::new(TracingBridge::new(), Some(hooks)));
    // This one asks for no level, so any level that is on afterwards is another subscriber's.
    let first = dispatch(Hooks { max_level: || LevelFilter::OFF, on_span_callsite: || () });
    if LevelFilter::current() != LevelFilter::OFF {
        drop(first);
        return callsite::rebuild_interest_cache();
    }
    if let Some(mut phase) = PHASE.lock() {
        *phase = Phase::Arriving;
    }
    IS_ARRIVING.set(true);
    let waiting = dispatch(Hooks { max_level: give_way_unless_installed, on_span_callsite: install });
    IS_ARRIVING.set(false);
    if let Some(mut phase) = PHASE.lock()
        && matches!(*phase, Phase::Arriving)
    {
        *phase = Phase::Waiting(waiting);
    }
}

fn give_way_unless_installed() -> LevelFilter {
    let Some(mut phase) = PHASE.lock() else { return LevelFilter::TRACE };
    if IS_ARRIVING.get() || matches!(*phase, Phase::Installed) {
        return LevelFilter::TRACE;
    }
    drop((mem::replace(&mut *phase, Phase::Away), phase));
    if !bridge::is_in_a_subscriber() {
        tell_once(BridgeError);
    }
    LevelFilter::OFF
}

fn install() {
    // The capture service's HTTP library has spans too.
    if is_own_thread() {
        return;
    }
    let Some(mut phase) = PHASE.lock() else { return };
    let Phase::Waiting(dispatch) = &*phase else { return };
    let is_installed = dispatcher::set_global_default(dispatch.clone()).is_ok();
    *phase = if is_installed { Phase::Installed } else { Phase::Away };
    drop(phase);
    if is_installed {
        tell(
            "the program has made a `tracing` span and has no subscriber, so the bridge is its subscriber from now on. \
             Setting another would fail: set that one before the first span, as \
             `TracingBridge::new().around(subscriber).init()`",
        );
    }
}
