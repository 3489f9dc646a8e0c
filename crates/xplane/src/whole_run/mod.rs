//! The planes that say what a profile's events cannot: the totals of the whole run, its worst requests, and its
//! incidents. The names of the planes and of their stats are stored data.
//!
//! The planes have no lines, so other readers pass over them. Each stat holds one message of `proto/whole_run.proto`.

#[allow(missing_docs)]
#[rustfmt::skip]
mod proto;

use prost::Message;
use tracewright_record::internal as record;

pub use self::proto::filed::Content as FiledContent;
pub use self::proto::{
    Argument, Checkpoint, Durations, Filed, Footing, Incident, Incidents, KeptRequest, PathTotals, Period, Totals,
};
use crate::environment::add;
use crate::proto::XPlane;
use crate::proto::x_stat::Value as Stored;
use crate::{Plane, Space, Value};

/// A run keeps so many requests of a path.
pub const WORST_OF_A_KIND: usize = 16;
const NANOS_OF_A_SECOND: u128 = 1_000_000_000;
const PLANE: &str = "Whole Run";
/// The incidents have a plane of their own, which can be [skimmed](crate::internal::skim) from a large file.
pub const INCIDENTS_PLANE: &str = "Incidents";
const TOTALS: &str = "tracewright_totals";
const KEPT_REQUEST: &str = "tracewright_kept_request";
const INCIDENTS: &str = "tracewright_incidents";

/// What a builder puts in those planes.
#[derive(Clone, Debug, Default)]
pub struct WholeRun {
    /// Every span, added up by path. A ring's file may have had no room for them.
    pub totals: Option<Totals>,
    /// The requests that are most worth keeping come first.
    pub kept_requests: Vec<KeptRequest>,
    /// Only a flight recorder with limits has them.
    pub incidents: Option<Incidents>,
}

impl WholeRun {
    /// The planes, with ids from `first_id` on.
    pub(crate) fn planes(&self, first_id: i64) -> Vec<Plane> {
        let mut planes = vec![whole_run_plane(first_id, self.totals.as_ref(), &self.kept_requests)];
        if let Some(incidents) = &self.incidents {
            planes.push(plane(first_id + 1, INCIDENTS_PLANE, [(INCIDENTS.into(), incidents.encode_to_vec())]));
        }
        planes
    }
}

pub(crate) fn is_plane_of_whole_run(name: &str) -> bool {
    [PLANE, INCIDENTS_PLANE].contains(&name)
}

impl Durations {
    /// The stored form of durations whose unit is so many nanoseconds.
    pub fn of(durations: &record::Durations, nanos_per_unit: f64) -> Self {
        let total_ns = if nanos_per_unit == 1.0 {
            durations.total
        } else {
            (durations.total as f64 * nanos_per_unit).round() as u128
        };
        let (buckets, bucket_counts) = durations.buckets().unzip();
        Self {
            count: durations.count,
            total_seconds: (total_ns / NANOS_OF_A_SECOND) as u64,
            total_subsec_ns: (total_ns % NANOS_OF_A_SECOND) as u32,
            max_ns: (durations.longest as f64 * nanos_per_unit).round() as u64,
            buckets,
            bucket_counts,
        }
    }
}

impl PathTotals {
    /// How long its spans took, in nanoseconds.
    pub fn nanos(&self) -> record::Durations {
        let mut nanos = record::Durations::default();
        if let Some(stored) = &self.durations {
            (nanos.count, nanos.longest) = (stored.count, stored.max_ns);
            nanos.total = u128::from(stored.total_seconds) * NANOS_OF_A_SECOND + u128::from(stored.total_subsec_ns);
            for (&bucket, &count) in stored.buckets.iter().zip(&stored.bucket_counts) {
                nanos.fill_bucket(bucket, count);
            }
        }
        nanos
    }
}

impl FiledContent {
    /// The bytes of a message for a ring file.
    pub fn into_message(self) -> Vec<u8> {
        Filed { content: Some(self) }.encode_to_vec()
    }

    /// `None` if the message is damaged, or holds what only a later release knows.
    pub fn of_message(message: &[u8]) -> Option<Self> {
        Filed::decode(message).ok()?.content
    }
}

fn whole_run_plane(id: i64, totals: Option<&Totals>, requests: &[KeptRequest]) -> Plane {
    let stat = |(request, place): (&KeptRequest, usize)| (format!("{KEPT_REQUEST}:{place}"), request.encode_to_vec());
    let totals = totals.map(|totals| (TOTALS.into(), totals.encode_to_vec()));
    plane(id, PLANE, totals.into_iter().chain(requests.iter().zip(0..).map(stat)))
}

fn plane(id: i64, name: &str, stats: impl IntoIterator<Item = (String, Vec<u8>)>) -> Plane {
    let mut tables = XPlane { id, name: name.into(), ..XPlane::default() };
    for (key, message) in stats {
        add(&mut tables, key, Stored::BytesValue(message));
    }
    Plane::with_tables(&tables, Vec::new())
}

/// The messages in the stats of a plane whose keys start so. One that is damaged is passed over.
fn messages<M: Message + Default>(space: &Space, plane: &'static str, key: &'static str) -> impl Iterator<Item = M> {
    let stats = space.planes.iter().find(|found| found.name() == plane).into_iter().flat_map(Plane::stats);
    stats.filter_map(move |(found, value)| match value {
        Value::Bytes(bytes) if found.starts_with(key) => M::decode(bytes).ok(),
        _ => None,
    })
}

/// `None` for other producers' files, and for our older ones.
pub fn totals(space: &Space) -> Option<Totals> {
    messages(space, PLANE, TOTALS).next()
}

/// The worst requests of the run. The profile's own events may have some of them too.
pub fn kept_requests(space: &Space) -> impl Iterator<Item = KeptRequest> {
    messages(space, PLANE, KEPT_REQUEST)
}

/// `None` unless the profile is from a flight recorder with limits, and for our older files.
pub fn incidents(space: &Space) -> Option<Incidents> {
    messages(space, INCIDENTS_PLANE, INCIDENTS).next()
}

/// Leaves out the last of the kept requests, until the others take at most `max_bytes`.
pub(crate) fn limit_kept_requests(space: &mut Space, max_bytes: u64) {
    let (totals, mut requests) = (totals(space), Vec::from_iter(kept_requests(space)));
    let mut bytes = 0;
    requests.retain(|request| {
        bytes += request.encoded_len() as u64;
        bytes <= max_bytes
    });
    if let Some(plane) = space.planes.iter_mut().find(|plane| plane.name() == PLANE) {
        *plane = whole_run_plane(plane.decode_tables().id, totals.as_ref(), &requests);
    }
}
