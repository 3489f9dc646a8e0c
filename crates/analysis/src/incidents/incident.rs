//! One incident, whichever way it was found.

use tracewright_xplane::internal::whole_run;

use super::source::SourceId;
use crate::slowest::Cause;

/// So many of the files that list an incident are searched for its spans.
const MAX_SOURCES: usize = 4;

/// Tells a listed incident from all others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Identity {
    pub(super) recording: u64,
    pub(super) id: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// The request ended over its limit.
    Slow,
    /// No profile has the request's end.
    Hang,
    Crash,
}

#[derive(Clone, Debug)]
pub(super) struct Incident {
    /// `None` for an incident that was found among a profile's events.
    pub(super) identity: Option<Identity>,
    pub(super) kind: Kind,
    /// The name of its request.
    pub(super) name: String,
    /// When the request began, or when the process died.
    pub(super) unix_ns: u64,
    pub(super) duration_ns: u64,
    pub(super) arguments: Vec<(String, String)>,
    /// Empty if the path is not known.
    pub(super) path: Vec<String>,
    /// The files that have the incident. There is at least one.
    pub(super) sources: Vec<SourceId>,
    /// `None` until the incident's spans have been analysed.
    pub(super) diagnosis: Option<Diagnosis>,
}

/// What the full analysis says of an incident, and how a user gets the same.
#[derive(Clone, Debug)]
pub(super) struct Diagnosis {
    pub(super) cause: Option<Cause>,
    pub(super) source: SourceId,
    pub(super) route: Route,
}

/// The command that shows an incident in its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    /// `summary`, which starts with a dead process's last moments.
    Summary,
    /// `slowest --root`, of whose entries the incident has this place, from 0.
    Ranked(usize),
    /// `slowest --root --step`, with this number.
    Step(i64),
}

impl Incident {
    pub(super) fn listed(listed: whole_run::Incident, recording: u64, source: SourceId) -> Self {
        Self {
            identity: Some(Identity { recording, id: listed.id }),
            kind: if listed.is_open { Kind::Hang } else { Kind::Slow },
            name: listed.name,
            unix_ns: listed.start_unix_ns,
            duration_ns: listed.duration_ns,
            arguments: pairs(listed.arguments),
            path: listed.path,
            sources: vec![source],
            diagnosis: None,
        }
    }

    /// Joins two versions of one incident. The one that knows more stands, and takes what it lacks from the other.
    pub(super) fn joined(self, other: Self) -> Self {
        let knowledge = |version: &Self| (version.kind != Kind::Hang, version.duration_ns);
        let (mut better, worse) = if knowledge(&other) > knowledge(&self) { (other, self) } else { (self, other) };
        if better.path.is_empty() {
            better.path = worse.path;
        }
        if better.kind == worse.kind {
            for source in worse.sources {
                better.add_source(source);
            }
        }
        better
    }

    pub(super) fn add_source(&mut self, source: SourceId) {
        if self.sources.len() < MAX_SOURCES && !self.sources.contains(&source) {
            self.sources.push(source);
        }
    }
}

pub(super) fn pairs(arguments: Vec<whole_run::Argument>) -> Vec<(String, String)> {
    arguments.into_iter().map(|argument| (argument.key, argument.value)).collect()
}
