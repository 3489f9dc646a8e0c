use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tonic::Status;
use tracewright_record::internal::Filter;
use tracewright_session::internal::with_open_spans;
use tracewright_session::{Session, SessionBuilder};

use crate::proto::{ProfileOptions, ProfileRequest};

const MAX_DURATION: Duration = Duration::from_secs(600);
const MAX_DELAY: Duration = Duration::from_secs(600);

/// A request that is within the limits.
pub(super) struct Plan {
    pub(super) delay: Duration,
    pub(super) duration: Duration,
    pub(super) session: SessionBuilder,
}

impl Plan {
    pub(super) fn of(request: &ProfileRequest) -> Result<Self, Status> {
        let options = request.opts.clone().unwrap_or_default();
        let duration =
            Duration::from_millis(if options.duration_ms > 0 { options.duration_ms } else { request.duration_ms });
        if duration.is_zero() || duration > MAX_DURATION {
            return Err(Status::invalid_argument(format!(
                "a capture lasts from 1ms to {MAX_DURATION:?}, not {duration:?}"
            )));
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let delay = Duration::from_nanos(options.start_timestamp_ns).saturating_sub(now);
        if delay > MAX_DELAY {
            return Err(Status::invalid_argument(format!(
                "the start is {delay:.0?} ahead by this host's clock, and may be {MAX_DELAY:?} at most; \
                 shorten the delay, or set the two clocks alike"
            )));
        }
        Ok(Self { delay, duration, session: with_open_spans(session_for(&options)) })
    }
}

/// The options for continuous profiling. XProf's client always sends a host level of 0 for that, since it is meant for
/// TPUs, and a ring that records no span is of no use here.
pub(super) fn options_of_ring(request: &ProfileRequest) -> SessionBuilder {
    let options = request.opts.clone().unwrap_or_default();
    let session = session_for(&options);
    if options.host_tracer_level == 0 { session.level(Filter::DEFAULT.level) } else { session }
}

/// The host name that the client wants its profile to have, if any.
pub(super) fn host_name_for(request: &ProfileRequest) -> Option<String> {
    request.opts.as_ref().map(|options| options.override_hostname.clone()).filter(|name| !name.is_empty())
}

fn session_for(options: &ProfileOptions) -> SessionBuilder {
    let session = Session::builder().mask(options.trace_options.map_or(0, |trace| trace.host_traceme_filter_mask));
    let level = |level: u32| u8::try_from(level).unwrap_or(u8::MAX);
    match options.version {
        0 => session,
        _ => session.level(level(options.host_tracer_level)).device_level(level(options.device_tracer_level)),
    }
}
