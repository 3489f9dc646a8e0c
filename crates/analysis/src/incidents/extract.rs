//! All that a census needs of one profile, which any thread can take from it.

use std::collections::BTreeMap;

use tracewright_xplane::Space;
use tracewright_xplane::internal::whole_run::Incidents;

use super::from_events::{self, Found};
use super::source::SourceId;
use crate::Program;

/// One profile's incidents and labels, without its events.
#[derive(Debug)]
pub struct Extract {
    pub(super) source: SourceId,
    pub(super) labels: BTreeMap<String, String>,
    pub(super) list: Option<Incidents>,
    pub(super) in_events: Option<InEvents>,
}

/// The incident that a profile has among its events, and in no list.
#[derive(Debug)]
pub(super) enum InEvents {
    /// With when the ring's events start, since 1970.
    Crash(Found, u64),
    /// With the host that the profile names, which a copy under another name still has.
    Trigger(Found, String),
}

impl Extract {
    /// `source` is the profile's place among its census's sources. `space` needs only its environment, unless it [has
    /// incidents in its events](super::has_incidents_in_events).
    pub fn of(source: usize, space: Option<&Space>, list: Option<Incidents>) -> Self {
        let in_events = match space {
            Some(space) if space.is_recovered() => {
                let requests = || list.iter().flat_map(|list| list.listed.iter().chain(&list.ordinary));
                let found = from_events::crash(space, source, |name| requests().any(|request| request.name == name));
                Some(InEvents::Crash(found, from_events::started_unix_ns(space)))
            }
            Some(space) if list.is_none() => from_events::trigger(space, source)
                .map(|found| InEvents::Trigger(found, space.host_name().unwrap_or_default().into())),
            _ => None,
        };
        let labels = space.and_then(Program::of).map(|program| program.labels).unwrap_or_default();
        Self { source, labels, list, in_events }
    }
}
