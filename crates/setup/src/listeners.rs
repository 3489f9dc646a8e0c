//! The sockets that the environment can ask for. Each needs a feature.

use std::io;

use tracewright_process::internal::Relatives;
#[cfg(any(feature = "prometheus", feature = "remote"))]
use tracewright_process::{Listener, internal::Call, internal::tell};
#[cfg(feature = "prometheus")]
use tracewright_prometheus::internal::{SharedPage, add_fine_bounds};
#[cfg(feature = "remote")]
use tracewright_remote::internal::SharedService;

use crate::family::Place;
use crate::shared_port::Service;
use crate::variables::Asked;

#[cfg(feature = "remote")]
pub(crate) fn for_captures(asked: &Asked, _: &Place, relatives: Relatives) -> io::Result<Box<dyn Service>> {
    let memory_budget = asked.memory_budget;
    let configure = move |session| crate::builders::configured(session, memory_budget);
    Ok(Box::new(SharedService::new(tracewright_remote::CaptureService::new().session(configure), relatives)))
}

#[cfg(feature = "remote")]
impl Service for SharedService {
    fn listen(&self, address: &str, _: bool) -> io::Result<Listener> {
        let listener = self.for_port().listen_on(address)?;
        let address = listener.address();
        let caution = if address.ip().is_loopback() { "" } else { ", from anyone who can reach it" };
        tell(format_args!("waiting for captures on {address}{caution}"));
        Ok(listener)
    }

    fn answer(&self, call: Call) {
        Self::answer(self, call);
    }
}

#[cfg(not(feature = "remote"))]
pub(crate) fn for_captures(_: &Asked, _: &Place, _: Relatives) -> io::Result<Box<dyn Service>> {
    let lack = "this build cannot wait for captures; turn on the feature `remote`, or unset the variable";
    Err(io::Error::new(io::ErrorKind::Unsupported, lack))
}

#[cfg(feature = "prometheus")]
pub(crate) fn for_metrics(asked: &Asked, place: &Place, relatives: Relatives) -> io::Result<Box<dyn Service>> {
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
    let page = page.spans(&asked.timed_spans);
    Ok(Box::new(SharedPage::new(page, relatives, place.library_in_its_folder(), place.has_running_original())))
}

#[cfg(feature = "prometheus")]
impl Service for SharedPage {
    fn listen(&self, address: &str, is_main: bool) -> io::Result<Listener> {
        let listener = self.listen_on(address, is_main)?;
        tell(format_args!("serving http://{}/metrics", listener.address()));
        Ok(listener)
    }

    fn answer(&self, call: Call) {
        Self::answer(self, &call);
    }
}

#[cfg(not(feature = "prometheus"))]
pub(crate) fn for_metrics(_: &Asked, _: &Place, _: Relatives) -> io::Result<Box<dyn Service>> {
    let lack = "this build cannot serve the page; turn on the feature `prometheus`, or unset the variable";
    Err(io::Error::new(io::ErrorKind::Unsupported, lack))
}
