//! The sockets that the environment can ask for. Each needs a feature.

use crate::InitError;
use crate::variables::Asked;

/// Serves until it is dropped.
pub(crate) type Listener = Box<dyn Send>;

#[cfg(feature = "remote")]
pub(crate) fn for_captures(address: &str, asked: &Asked) -> Result<Listener, InitError> {
    let memory_budget = asked.memory_budget;
    let configure = move |session| crate::builders::configured(session, memory_budget);
    let listener = tracewright_remote::CaptureService::new().session(configure).listen_on(address);
    let listener = listener.map_err(InitError::Listen)?;
    let address = listener.address();
    let caution = if address.ip().is_loopback() { "" } else { ", from anyone who can reach it" };
    tracewright_session::internal::tell(format_args!("waiting for captures on {address}{caution}"));
    Ok(Box::new(listener))
}

#[cfg(not(feature = "remote"))]
pub(crate) fn for_captures(_: &str, _: &Asked) -> Result<Listener, InitError> {
    Err(InitError::ListenUnavailable)
}

#[cfg(feature = "prometheus")]
pub(crate) fn for_metrics(address: &str, asked: &Asked) -> Result<Listener, InitError> {
    let mut page = tracewright_prometheus::ScrapePage::new();
    if let Some(level) = asked.level {
        page = page.level(level);
    }
    let listener = page.spans(&asked.timed_spans).listen_on(address).map_err(InitError::Metrics)?;
    tracewright_session::internal::tell(format_args!("serving http://{}/metrics", listener.address()));
    Ok(Box::new(listener))
}

#[cfg(not(feature = "prometheus"))]
pub(crate) fn for_metrics(_: &str, _: &Asked) -> Result<Listener, InitError> {
    let remedy = "this build cannot serve the page; turn on the feature `prometheus`, or unset it";
    Err(crate::variables::refusal(crate::variables::METRICS, remedy))
}
