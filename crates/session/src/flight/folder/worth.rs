//! What a run is worth as evidence. A run makes way only for one that is worth at least as much.

use std::fmt;
use std::time::{Duration, SystemTime};

use tracewright_xplane::Space;
use tracewright_xplane::internal::{LastSnapshot, last_snapshot, worst_incident_nanos};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// An incident counts half after each of these, or one bad day would keep a full folder closed to later incidents.
const HALF_LIFE: Duration = DAY.saturating_mul(7);
/// After this long, a crash or an incident is an ordinary snapshot.
const LIFETIME: Duration = DAY.saturating_mul(30);
/// A crash that comes sooner than this after another repeats it.
const REPEAT_TIME: Duration = DAY;

/// The least comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Worth {
    /// The last snapshot of a program that had nothing to report.
    QuietEnding,
    /// A snapshot that the program asked for, or whose file does not say what it is about.
    Ordinary,
    /// With the time that its worst request took.
    Incident(Duration),
    /// With the time since the crash before it. So the first of a loop stays longest, and its repeats are thinned.
    Crash(Duration),
}

impl Worth {
    /// The worth of a crash before it is [set among the others](rank_crashes).
    pub(super) const CRASH: Self = Self::Crash(Duration::MAX);

    /// It needs only the profile's environment.
    pub(super) fn of(space: &Space) -> Self {
        match (last_snapshot(space), worst_incident_nanos(space)) {
            _ if space.is_recovered() => Self::CRASH,
            (Some(LastSnapshot::AtPanic), _) => Self::CRASH,
            (_, Some(nanos)) => Self::Incident(Duration::from_nanos(nanos)),
            (Some(LastSnapshot::AtEnd), None) => Self::QuietEnding,
            (None, None) => Self::Ordinary,
        }
    }

    pub(super) fn after(self, age: Duration) -> Self {
        match self {
            Self::Incident(_) | Self::Crash(_) if age >= LIFETIME => Self::Ordinary,
            Self::Incident(took) => Self::Incident(took / (1 << (age.as_secs() / HALF_LIFE.as_secs()))),
            _ => self,
        }
    }

    pub(super) fn is_crash(self) -> bool {
        matches!(self, Self::Crash(_))
    }
}

impl fmt::Display for Worth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::QuietEnding => write!(f, "a quiet ending"),
            Self::Ordinary => write!(f, "a snapshot"),
            Self::Incident(took) => write!(f, "an incident of {took:.0?}"),
            Self::Crash(_) => write!(f, "a crash"),
        }
    }
}

/// A crash as [`rank_crashes`] needs it.
pub(super) struct Crash<'a> {
    pub(super) time: SystemTime,
    pub(super) bytes: u64,
    pub(super) is_new: bool,
    pub(super) worth: &'a mut Worth,
}

/// Gives each crash its worth among the others. The first and the newest are worth most. Repeats beyond `allowance`
/// bytes of crashes become ordinary, so that a crash loop cannot push out every incident.
pub(super) fn rank_crashes(mut crashes: Vec<Crash<'_>>, allowance: u64) {
    crashes.sort_by_key(|crash| crash.time);
    let (count, mut previous) = (crashes.len(), None);
    for (place, crash) in crashes.iter_mut().enumerate() {
        let gap = previous.replace(crash.time).and_then(|previous| crash.time.duration_since(previous).ok());
        *crash.worth = match gap {
            None => Worth::CRASH,
            Some(gap) if crash.is_new && gap >= REPEAT_TIME => Worth::CRASH,
            Some(gap) if place + 1 < count => Worth::Crash(gap),
            // The newest crash does not push out the first one, which it repeats.
            Some(_) => Worth::Crash(Duration::MAX - REPEAT_TIME),
        };
    }
    crashes.sort_by_key(|crash| *crash.worth);
    let mut bytes = 0;
    for crash in crashes.into_iter().rev() {
        bytes += crash.bytes;
        if bytes > allowance && !crash.is_new && *crash.worth < Worth::Crash(REPEAT_TIME) {
            *crash.worth = Worth::Ordinary;
        }
    }
}
