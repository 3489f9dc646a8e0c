//! Starting the process's recordings: when the program asks, and at a forked child's first event.

use tracewright_controller::{ProfileOptions, ProfilerLock};
use tracewright_process::internal::variables::Refusal;
use tracewright_process::internal::{tell, tell_once};
use tracewright_session::internal::Ending;
use tracewright_session::{SessionError, TriggerHandle};
use tracewright_traceme::internal::mute_thread;
use tracewright_tracing::internal::keep_log_level;

use crate::captures::Captures;
use crate::family::{self, Place, Starter};
use crate::variables::{self, Asked};
use crate::{InitError, InitGuard, bridge, endings, guard, nvtx};

pub(crate) fn as_asked(starter: Starter) -> Result<InitGuard, InitError> {
    keep_log_level();
    variables::report_ineffective();
    let mut asked = Asked::read();
    if ProfilerLock::is_disabled() {
        if asked.is_anything() || asked.nvtx_library.is_some() {
            tell(SessionError::Disabled);
        }
        return Ok(InitGuard::idle());
    }
    if asked.comparison.is_some()
        && let Some(Refusal { name, value, remedy }) = asked.refusals.pop()
    {
        return Err(InitError::Variable { name, value, remedy });
    }
    asked.refusals.iter().for_each(tell_once);
    if !asked.is_anything() && asked.nvtx_library.is_none() {
        return Ok(InitGuard::idle());
    }
    let place = Place::find(starter);
    if place.is_library
        && variables::is_log_dir_relative()
        && let Some(shared) = asked.log_dir.as_ref().and_then(|own| place.log_dir_of_relatives(own.file_name()?))
    {
        asked.log_dir = Some(shared);
    }
    if asked.is_anything() {
        // A child's own call replaces what it has inherited.
        if guard::stand_for_heir(None) {
            endings::end(Ending::Return);
        }
        if endings::is_running() {
            return Err(InitError::CalledTwice);
        }
        family::disinherit();
    }
    if asked.records_spans() || asked.nvtx_library.is_some() {
        bridge::connect(asked.comparison.is_some(), &place)?;
    }
    if let Some(library) = &asked.nvtx_library {
        nvtx::connect(library, asked.level);
    }
    if !asked.is_anything() {
        return Ok(InitGuard::idle());
    }
    Ok(InitGuard::active(captures(&asked, place)?, asked.saves_on_signals != Some(false)))
}

fn in_forked_child() {
    // An allocator that records spans must not add this thread to the profile.
    mute_thread();
    let Some(asked) = family::inherited_settings() else { return };
    if let Ok(trigger) = captures(&asked, Place::find(Starter::FirstEvent)) {
        guard::stand_for_heir(Some(trigger));
    }
}

fn captures(asked: &Asked, place: Place) -> Result<TriggerHandle, InitError> {
    static IN_FORKED_CHILD: fn() = in_forked_child;
    let captures = Captures::start(asked, &place)?;
    let (trigger, needs_signals) = (captures.trigger_handle(), captures.needs_signals);
    // The children of a compared program must run as they would have.
    if asked.comparison.is_none() {
        family::bequeath(asked, &place, asked.level.unwrap_or(ProfileOptions::default().level), &IN_FORKED_CHILD);
    }
    endings::adopt(Box::new(move |ending| {
        family::disinherit();
        captures.save(ending, &place);
    }));
    match asked.saves_on_signals {
        Some(true) => endings::save_on_signals(),
        None if needs_signals => endings::save_on_signals_by_default(),
        _ => {}
    }
    Ok(trigger)
}
