//! Gets the spans of `tracing` into the recordings, and says at once what stands in the way.

use std::fs;

use tracewright_process::internal::{page_bytes, static_bytes, tell, tell_once};
use tracewright_tracing::internal::{Outlook, stand_by};

use crate::InitError;
use crate::family::Place;

/// A program that has only started holds far less memory than this, and one that has loaded a model seldom does.
const BYTES_OF_A_MODEL: usize = 64 << 20;

pub(crate) fn connect(is_compared: bool, place: &Place) -> Result<(), InitError> {
    match stand_by() {
        Outlook::Bridged => {}
        Outlook::HidesModels(advice) => tell_once(advice),
        Outlook::Unbridged(error) if is_compared => return Err(InitError::Bridge(error)),
        Outlook::Unbridged(error) => tell_once(error),
        // That memory is the host's, which has no `tracing` spans of this library's.
        Outlook::StandingBy if place.is_library => {}
        Outlook::StandingBy => {
            // Without a subscriber, `tracing` keeps no sign of the spans that were asked for. Memory is the only clue.
            if let Some(bytes) = resident_bytes().filter(|&bytes| bytes >= BYTES_OF_A_MODEL) {
                tell(format_args!(
                    "the program already holds {} MiB at `init()`. If it has loaded a model, that model's `tracing` \
                     spans cannot be recorded; call `init()` before loading it",
                    bytes >> 20
                ));
            }
        }
    }
    Ok(())
}

/// Only Linux says. The pages that are shared with files, such as the program's code, are left out. So are
/// libraries' own variables, of which cuBLAS fills in 90 MiB before `main`.
fn resident_bytes() -> Option<usize> {
    let figures = fs::read_to_string("/proc/self/statm").ok()?;
    let pages = |index| figures.split(' ').nth(index)?.parse::<usize>().ok();
    Some((pages(1)?.saturating_sub(pages(2)?) * page_bytes()).saturating_sub(static_bytes()))
}
