//! One port for a whole program. A process or library that does not hold it waits for the holder's calls, and may take
//! the port over when the holder has gone, as a server's worker that is replaced does.

use std::io::{self, ErrorKind};
use std::time::Duration;

use tracewright_process::Listener;
use tracewright_process::internal::{Background, Call, PortClaim, Relatives, StopRequest, tell};

use crate::family::Place;

/// How long a port may go unserved after its holder has gone.
const BETWEEN_CLAIMS: Duration = Duration::from_secs(1);

/// Serves until it is dropped.
pub(crate) type Serving = Box<dyn Send>;

/// The scrape page or the capture service.
pub(crate) trait Service: Send {
    /// `is_main` says that this is the program's main process, and that no relative has had the port before.
    fn listen(&self, address: &str, is_main: bool) -> io::Result<Listener>;

    /// Answers a call from the relative that holds the port.
    fn answer(&self, call: Call);
}

/// Serves on `address`, which `variable` gave, or else behind the relative that holds that port.
pub(crate) fn serve(
    (variable, address): (&str, &str),
    place: &Place,
    make_service: impl FnOnce(Relatives) -> io::Result<Box<dyn Service>>,
) -> io::Result<Serving> {
    let port = address.rsplit(':').next().unwrap_or_default();
    let relatives = Relatives::new(place.head(), &format!("{variable}={port}"));
    let service = make_service(relatives.clone())?;
    // Most programs have no relatives, so they spare the descriptor that a claim takes. Any that come find the port in use.
    if !place.is_library && !place.is_worker() {
        return Ok(Box::new(service.listen(address, true)?));
    }
    let claim = if place.is_served_by_parent() { None } else { relatives.claim_port()? };
    let Some(claim) = claim else { return follow(service, address, relatives, place) };
    match service.listen(address, !place.has_employer()) {
        Ok(listener) => Ok(Box::new((listener, claim))),
        Err(error) if error.kind() == ErrorKind::AddrInUse => {
            let serving = follow(service, address, relatives, place)?;
            tell(format_args!(
                "{variable} is {address}, which is in use. If this program's main process has that port, it serves this \
                 part of the program too. Otherwise give a free port, or 0 for any."
            ));
            Ok(serving)
        }
        Err(error) => Err(error),
    }
}

fn follow(service: Box<dyn Service>, address: &str, relatives: Relatives, place: &Place) -> io::Result<Serving> {
    let (mut post, address, place) = (relatives.take_post()?, address.to_owned(), place.clone());
    let (may_hold, was_employed) = (!place.is_served_by_parent(), place.is_any_employer_running());
    if let Some(call) = relatives.call_as_newcomer() {
        service.answer(call);
    }
    let work = move |stop: &StopRequest| {
        let take_over = || -> Option<(Listener, PortClaim)> {
            let claim = relatives.claim_port().ok()??;
            // A worker that outlives its program must leave the port to the next start.
            if was_employed && !place.is_any_employer_running() {
                return None;
            }
            Some((service.listen(&address, false).ok()?, claim))
        };
        let _held = loop {
            match post.next_call(BETWEEN_CLAIMS) {
                _ if stop.is_made() => return,
                Some(call) => service.answer(call),
                None => {
                    if let Some(held) = may_hold.then(take_over).flatten() {
                        break held;
                    }
                }
            }
        };
        drop(post);
        stop.comes_within(Duration::MAX);
    };
    Ok(Box::new(Follower(Background::spawn("shared-port", work)?.detached())))
}

/// Its thread is asked to end but not waited for, since the process would exit up to a second late.
struct Follower(Background<()>);

impl Drop for Follower {
    fn drop(&mut self) {
        self.0.request_stop();
    }
}
