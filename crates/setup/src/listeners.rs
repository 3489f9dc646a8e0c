//! The sockets that the environment can ask for. Each needs a feature.

use std::io;

use crate::family::Place;
use crate::shared_port::{Role, Service};
use crate::variables::Asked;

#[cfg(feature = "remote")]
pub(crate) fn for_captures(address: &str, asked: &Asked, _: &Place, role: Role) -> io::Result<Service> {
    use tracewright_remote::internal::{answerer, share};

    let (memory_budget, address) = (asked.memory_budget, address.to_owned());
    let configure = move |session| crate::builders::configured(session, memory_budget);
    let service = move || tracewright_remote::CaptureService::new().session(configure);
    let listen = move || {
        let listener = share(service(), role.relatives.clone()).listen_on(&address)?;
        let address = listener.address();
        let caution = if address.ip().is_loopback() { "" } else { ", from anyone who can reach it" };
        tracewright_process::internal::tell(format_args!("waiting for captures on {address}{caution}"));
        Ok(listener)
    };
    Ok(Service { listen: Box::new(listen), answer: Box::new(answerer(service())) })
}

#[cfg(not(feature = "remote"))]
pub(crate) fn for_captures(_: &str, _: &Asked, _: &Place, _: Role) -> io::Result<Service> {
    let lack = "this build cannot wait for captures; turn on the feature `remote`, or unset the variable";
    Err(io::Error::new(io::ErrorKind::Unsupported, lack))
}

#[cfg(feature = "prometheus")]
pub(crate) fn for_metrics(address: &str, asked: &Asked, place: &Place, role: Role) -> io::Result<Service> {
    use std::sync::Arc;

    use tracewright_prometheus::internal::{add_fine_bounds, answer_holder, listen_on, share};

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
    let labels = [("process", Some(std::process::id().to_string())), ("library", place.library_in_its_folder())];
    let labels = labels.into_iter().filter_map(|(name, value)| Some((name, value.filter(|_| !role.is_first)?)));
    let page = Arc::new(share(page.spans(&asked.timed_spans), role.relatives.clone(), labels.collect()));
    let (served, address) = (Arc::clone(&page), address.to_owned());
    let listen = move || {
        let listener = listen_on(Arc::clone(&served), &address)?;
        tracewright_process::internal::tell(format_args!("serving http://{}/metrics", listener.address()));
        Ok(listener)
    };
    Ok(Service { listen: Box::new(listen), answer: Box::new(move |call| answer_holder(&page, &call)) })
}

#[cfg(not(feature = "prometheus"))]
pub(crate) fn for_metrics(_: &str, _: &Asked, _: &Place, _: Role) -> io::Result<Service> {
    let lack = "this build cannot serve the page; turn on the feature `prometheus`, or unset the variable";
    Err(io::Error::new(io::ErrorKind::Unsupported, lack))
}
