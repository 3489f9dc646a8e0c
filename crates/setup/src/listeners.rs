//! The sockets that the environment can ask for. Each needs a feature.

use std::io;

use crate::variables::Asked;

/// Serves until it is dropped.
pub(crate) type Listener = Box<dyn Send>;

#[cfg(feature = "remote")]
pub(crate) fn for_captures(address: &str, asked: &Asked) -> io::Result<Listener> {
    let memory_budget = asked.memory_budget;
    let configure = move |session| crate::builders::configured(session, memory_budget);
    let listener = tracewright_remote::CaptureService::new().session(configure).listen_on(address)?;
    let address = listener.address();
    let caution = if address.ip().is_loopback() { "" } else { ", from anyone who can reach it" };
    tracewright_process::internal::tell(format_args!("waiting for captures on {address}{caution}"));
    Ok(Box::new(listener))
}

#[cfg(not(feature = "remote"))]
pub(crate) fn for_captures(_: &str, _: &Asked) -> io::Result<Listener> {
    Err(io::Error::other("this build cannot wait for captures; turn on the feature `remote`, or unset the variable"))
}

#[cfg(feature = "prometheus")]
pub(crate) fn for_metrics(address: &str, asked: &Asked) -> io::Result<Listener> {
    use tracewright_prometheus::internal::add_fine_bounds;

    /// A watched span's histogram is fine from its limit over this to its limit times this.
    const NEAR_A_LIMIT: f64 = 4.0;

    let mut page = tracewright_prometheus::ScrapePage::new();
    if let Some(level) = asked.level {
        page = page.level(level);
    }
    for (name, limit) in &asked.slow_spans {
        let seconds = limit.as_secs_f64();
        add_fine_bounds(&mut page, Some(name), seconds / NEAR_A_LIMIT..=seconds * NEAR_A_LIMIT);
    }
    if let Some(range) = &asked.fine_range {
        add_fine_bounds(&mut page, None, range.start().as_secs_f64()..=range.end().as_secs_f64());
    }
    let listener = page.spans(&asked.timed_spans).listen_on(address)?;
    tracewright_process::internal::tell(format_args!("serving http://{}/metrics", listener.address()));
    Ok(Box::new(listener))
}

#[cfg(not(feature = "prometheus"))]
pub(crate) fn for_metrics(_: &str, _: &Asked) -> io::Result<Listener> {
    Err(io::Error::other("this build cannot serve the page; turn on the feature `prometheus`, or unset the variable"))
}
