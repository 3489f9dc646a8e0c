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

pub(crate) struct Service {
    pub(crate) listen: Box<dyn Fn() -> io::Result<Listener> + Send>,
    /// Answers a call of the holder's.
    pub(crate) answer: Box<dyn Fn(Call) + Send>,
}

/// What `make` is told.
#[cfg_attr(not(feature = "prometheus"), allow(dead_code, reason = "only the features' services read it"))]
pub(crate) struct Role {
    pub(crate) relatives: Relatives,
    /// Whether this is the program's main process and its first library.
    pub(crate) is_first: bool,
}

/// Starts what `make` gives on the `address` that `variable` has, or else behind the relative that has that port.
pub(crate) fn serve(
    (variable, address): (&str, &str),
    place: &Place,
    make: impl FnOnce(Role) -> io::Result<Service>,
) -> io::Result<Serving> {
    let port = address.rsplit(':').next().unwrap_or_default();
    let relatives = Relatives::new(place.head(), &format!("{variable}={port}"));
    let make = |is_first| make(Role { relatives: relatives.clone(), is_first });
    // A program by itself has no rival for the port, so it spares the descriptor that a claim takes.
    if !place.is_library && !place.is_worker() {
        return Ok(Box::new((make(true)?.listen)()?));
    }
    place.let_parent_of_daemon_end();
    let may_hold = !place.is_served_by_parent();
    let claim = if may_hold { relatives.claim_port()? } else { None };
    let Some(claim) = claim else { return follow(make(false)?, relatives, may_hold, place) };
    let service = make(!place.has_employer())?;
    match (service.listen)() {
        Ok(listener) => Ok(Box::new((listener, claim))),
        Err(error) if error.kind() == ErrorKind::AddrInUse => {
            tell(format_args!("{variable} waits for its port, unless another part of this program has it: {error}"));
            follow(service, relatives, may_hold, place)
        }
        Err(error) => Err(error),
    }
}

fn follow(service: Service, relatives: Relatives, may_hold: bool, place: &Place) -> io::Result<Serving> {
    let (mut post, had_employer, place) = (relatives.take_post()?, place.has_employer(), place.clone());
    if let Some(call) = relatives.call_as_newcomer() {
        (service.answer)(call);
    }
    let work = move |stop: &StopRequest| {
        let take_over = || -> Option<(Listener, PortClaim)> {
            let claim = relatives.claim_port().ok()??;
            // A worker that outlives its program must leave the port to the next start.
            (place.has_employer() == had_employer).then(|| (service.listen)().ok())?.map(|listener| (listener, claim))
        };
        let _held = loop {
            match post.next_call(BETWEEN_CLAIMS) {
                _ if stop.is_made() => return,
                Some(call) => (service.answer)(call),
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
