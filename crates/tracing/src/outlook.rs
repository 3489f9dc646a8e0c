//! Whether the spans of `tracing` will reach a recording, and what to do if not.

use tracewright_process::internal::add_adviser;
use tracing_core::dispatcher;
use tracing_core::subscriber::NoSubscriber;

use crate::{BridgeError, TracingBridge, bridge, standby};

/// What will become of the spans of `tracing`.
#[derive(Debug)]
pub enum Outlook {
    /// The program's subscriber has a bridge.
    Bridged,
    /// The bridge is a layer, and a filter keeps a model's spans from it. This has the advice.
    HidesModels(String),
    /// The program's subscriber has no bridge.
    Unbridged(BridgeError),
    /// There is no subscriber, and the bridge will become that at the first span.
    StandingBy,
}

/// Has the bridge wait for the first span, unless the program has a subscriber.
pub fn stand_by() -> Outlook {
    if bridge::note_spans_wanted() {
        add_adviser(|| if let Outlook::Unbridged(error) = outlook() { Some(error.to_string()) } else { None });
    }
    if !has_subscriber() && !standby::is_waiting() {
        standby::begin();
    }
    outlook()
}

fn has_subscriber() -> bool {
    dispatcher::get_default(|dispatch| !dispatch.is::<NoSubscriber>())
}

fn outlook() -> Outlook {
    #[cfg(feature = "layer")]
    if let Some(advice) = crate::layer::advice() {
        return Outlook::HidesModels(advice);
    }
    if standby::is_waiting() {
        Outlook::StandingBy
    } else if TracingBridge::is_installed() || bridge::is_in_a_subscriber() {
        Outlook::Bridged
    } else {
        Outlook::Unbridged(BridgeError)
    }
}
