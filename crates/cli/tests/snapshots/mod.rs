//! Snapshots whose incidents are known.

use std::time::{Duration, Instant, UNIX_EPOCH};

use tracewright_xplane::internal::tally;
use tracewright_xplane::internal::whole_run::{Argument, Incident, Incidents, WholeRun};
use tracewright_xplane::{SpaceBuilder, Value};

pub const MILLI: u64 = 1_000_000;
/// 2026-01-01 00:00:00 UTC, at which every recording starts.
const START_UNIX_NS: u64 = 1_767_225_600_000 * MILLI;
const TENANTS: [&str; 4] = ["acme", "globex", "initech", "umbrella"];
const ORDINARY_REQUESTS: u64 = 20;

/// A request that spent all but a millisecond in one span. The one with id N starts N seconds into its recording.
#[derive(Clone)]
pub struct Slow {
    pub id: u64,
    pub millis: u64,
    pub span: String,
    pub arguments: Vec<(&'static str, String)>,
    pub is_open: bool,
    pub has_path: bool,
    pub has_events: bool,
}

pub fn slow(id: u64, millis: u64, span: &str, tenant: &str) -> Slow {
    let arguments = arguments(id, tenant);
    Slow { id, millis, span: span.into(), arguments, is_open: false, has_path: true, has_events: true }
}

fn arguments(id: u64, tenant: &str) -> Vec<(&'static str, String)> {
    vec![("id", id.to_string()), ("tenant", tenant.into()), ("route", "/v1/embed".into())]
}

#[derive(Clone)]
pub struct Snapshot {
    pub recording: u64,
    pub saves_before: u64,
    /// The first is the trigger.
    pub slow: Vec<Slow>,
    /// How many more incidents, of 100 ms each, were only counted.
    pub unlisted: u64,
    pub labels: Vec<(&'static str, &'static str)>,
    /// Whether it is as an earlier release saved it.
    pub is_old: bool,
    pub is_recovered: bool,
}

pub fn snapshot(recording: u64, saves_before: u64, slow: impl IntoIterator<Item = Slow>) -> Snapshot {
    let slow = slow.into_iter().collect();
    Snapshot { recording, saves_before, slow, unlisted: 0, labels: Vec::new(), is_old: false, is_recovered: false }
}

impl Snapshot {
    pub fn bytes(&self) -> Vec<u8> {
        let (mut builder, mut end_ns) = (SpaceBuilder::new(Instant::now()), 1000 * MILLI);
        for number in 0..ORDINARY_REQUESTS {
            let (start, tenant) = (number * 10 * MILLI, TENANTS[number as usize % TENANTS.len()]);
            let mut line = builder.host_plane().line(0, "main");
            line.add_event("request", start..start + MILLI, values(&arguments(9000 + number, tenant), MILLI));
        }
        for (place, slow) in self.slow.iter().enumerate().filter(|(_, slow)| slow.has_events) {
            let nanos = slow.id * 1000 * MILLI..(slow.id * 1000 + slow.millis) * MILLI;
            end_ns = end_ns.max(nanos.end);
            let clipped = slow.is_open.then_some(("open_at_stop", Value::Int(1)));
            let trigger = (place == 0 && !self.is_recovered).then_some(("tracewright_trigger", Value::Int(1)));
            let own = values(&slow.arguments, slow.millis * MILLI).into_iter().chain(clipped.clone()).chain(trigger);
            let mut line = builder.host_plane().line(slow.id, format!("handler {}", slow.id));
            line.add_event("request", nanos.clone(), own);
            line.add_event(&slow.span, nanos.start + MILLI..nanos.end, clipped);
            builder.add_clipped_spans(2 * u64::from(slow.is_open));
        }
        let facts = tally(&mut builder);
        facts.program = vec![("name".into(), "server".into())];
        facts.program.extend(self.labels.iter().map(|(key, value)| (format!("label:{key}"), (*value).into())));
        facts.is_recovered = self.is_recovered;
        if !self.is_old {
            facts.is_snapshot = !self.is_recovered;
            facts.whole_run = Some(WholeRun { incidents: Some(self.list()), ..WholeRun::default() });
        }
        let (started, mut file) = (UNIX_EPOCH + Duration::from_nanos(START_UNIX_NS), Vec::new());
        builder.finish_imported(Some(started..started + Duration::from_nanos(end_ns))).write_to(&mut file).unwrap();
        file
    }

    fn list(&self) -> Incidents {
        let request = |arguments: &[(&str, String)]| Incident {
            name: "request".into(),
            arguments: arguments
                .iter()
                .map(|(key, value)| Argument { key: (*key).into(), value: value.clone() })
                .collect(),
            ..Incident::default()
        };
        let listed = |slow: &Slow| Incident {
            id: slow.id,
            start_unix_ns: START_UNIX_NS + slow.id * 1000 * MILLI,
            duration_ns: slow.millis * MILLI,
            is_open: slow.is_open,
            path: if slow.has_path { vec!["request".into(), slow.span.clone()] } else { Vec::new() },
            ..request(&slow.arguments)
        };
        let ended = || self.slow.iter().filter(|slow| !slow.is_open);
        Incidents {
            recording: self.recording,
            saves_before: self.saves_before,
            count: ended().count() as u64 + self.unlisted,
            total_ns: (ended().map(|slow| slow.millis).sum::<u64>() + 100 * self.unlisted) * MILLI,
            // A ring lists no request that was open when its process died.
            listed: self.slow.iter().filter(|slow| !(slow.is_open && self.is_recovered)).map(listed).collect(),
            ordinary: TENANTS.iter().map(|tenant| request(&arguments(9000, tenant))).collect(),
        }
    }
}

/// The arguments of a request that was on a CPU throughout, so that its cause is `computing`.
fn values<'a>(arguments: &'a [(&'static str, String)], cpu_ns: u64) -> Vec<(&'static str, Value<'a>)> {
    let usage = tracewright_record::internal::keys::USAGE;
    let counts = usage.into_iter().zip([cpu_ns, 0, 0, 0, 0, 0]).map(|(key, count)| (key, Value::Uint(count)));
    arguments.iter().map(|(key, value)| (*key, Value::from(value.as_str()))).chain(counts).collect()
}
