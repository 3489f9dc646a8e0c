//! What all the tables of one profile have in common: its id, its time axis and its repeats.

use std::collections::{HashMap, HashSet};
use std::hash::Hasher;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::time::UNIX_EPOCH;

use tracewright_analysis::Selection;
use tracewright_model::internal::{Model, trigger_name};
use tracewright_record::internal::keys::REQUEST;
use tracewright_xplane::Space;
use tracewright_xplane::internal::{has_event_named, lasted_nanos, thread_cpu};
use twox_hash::XxHash64;

use crate::discover::library;

pub struct Profile<'p> {
    /// A hash of its content and its host's name, so that it has the same files whenever it is converted.
    pub id: String,
    pub host: &'p str,
    pub file: &'p Path,
    pub model: Model<'p>,
    /// Whether a later snapshot has the spans that were open at this one's end.
    pub is_continued: bool,
    /// What takes the file's times to nanoseconds since 1970. It is 0 if the file does not say when it ran.
    origin_ns: i64,
    /// The latest stretch that the earlier profiles of the same recorder cover without a gap.
    seen: Range<i64>,
    /// The same for the profiles of all the libraries of its process.
    vitals_seen: Range<i64>,
}

/// What the profiles so far have covered.
#[derive(Default)]
pub struct Covered {
    ids: HashSet<String>,
    /// By host, recorder and the system's id of a thread, the latest stretch that profiles with that thread cover.
    by_thread: HashMap<(String, Recorder, i64), Range<i64>>,
}

/// The libraries of a process each have spans of their own, while they all sample the same vitals.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Recorder {
    /// A library, or the program itself.
    One(Option<String>),
    Any,
}

impl Covered {
    /// Notes that a profile with these threads covers a stretch, and returns what was covered before.
    fn add(&mut self, host: &str, recorder: Recorder, threads: &[i64], stretch: &Range<i64>) -> Range<i64> {
        let keys = || threads.iter().map(|&thread| (host.to_owned(), recorder.clone(), thread));
        let earlier = keys().filter_map(|key| self.by_thread.get(&key)).max_by_key(|stretch| stretch.end);
        let earlier = earlier.cloned().unwrap_or_default();
        self.by_thread.extend(keys().map(|key| (key, joined(&earlier, stretch.clone()))));
        earlier
    }
}

impl<'p> Profile<'p> {
    /// Profiles must come oldest first. `root` names the requests. `None` for a copy of a profile that came before.
    pub fn of(space: &'p Space, host: &'p str, file: &'p Path, root: Option<&str>, seen: &mut Covered) -> Option<Self> {
        let id = id(space, host);
        if !seen.ids.insert(id.clone()) {
            return None;
        }
        let model = with_requests(space, root);
        let origin_ns = if model.table.counts_from_1970() { 0 } else { started_ns(space).unwrap_or(0) };
        let mut profile = Self { id, host, file, model, is_continued: false, origin_ns, seen: 0..0, vitals_seen: 0..0 };
        // A ring's snapshots overlap. Only our captures on Linux list threads, whose ids then tell their process.
        let threads =
            profile.model.vitals().threads.keys().copied().chain(thread_cpu(space).map(|thread| thread.id as i64));
        let threads: Vec<_> = threads.filter(|&id| id != 0).collect();
        if let Some(covered) = profile.covered() {
            let mut cover = |recorder| seen.add(host, recorder, &threads, &covered);
            (profile.seen, profile.vitals_seen) = (cover(Recorder::One(library(space))), cover(Recorder::Any));
        }
        Some(profile)
    }

    /// From the capture's start to its stop, since 1970.
    pub fn covered(&self) -> Option<Range<i64>> {
        let start = started_ns(self.model.space)?;
        Some(start..start.saturating_add_unsigned(lasted_nanos(self.model.space)?))
    }

    /// A time of the file, as the tables have it.
    pub fn time(&self, nanos: i64) -> i64 {
        nanos.saturating_add(self.origin_ns)
    }

    /// Whether an earlier profile has what ended at this time of the file.
    pub fn is_repeat(&self, ended_ns: i64) -> bool {
        self.seen.contains(&self.time(ended_ns))
    }

    /// Whether an earlier profile has the vitals of this time of the file.
    pub fn repeats_vitals(&self, nanos: i64) -> bool {
        self.vitals_seen.contains(&self.time(nanos))
    }
}

/// `next`, with `earlier` if the two overlap. Until a ring turns over, its snapshots all start within nanoseconds of
/// each other, so a short one can come after a long one.
fn joined(earlier: &Range<i64>, next: Range<i64>) -> Range<i64> {
    if next.start <= earlier.end { earlier.start.min(next.start)..earlier.end.max(next.end) } else { next }
}

fn started_ns(space: &Space) -> Option<i64> {
    space.started()?.duration_since(UNIX_EPOCH).ok()?.as_nanos().try_into().ok()
}

/// The requests are the spans called `root` or else `request`. A profile without any has its steps in their place, and
/// a snapshot without steps has the spans of its trigger's name.
fn with_requests<'p>(space: &'p Space, root: Option<&str>) -> Model<'p> {
    let rooted = |root: &str| {
        let mut selection = Selection::default();
        selection.root = Some(root.into());
        Model::with_selection(space, &selection).ok()
    };
    let has_requests = space.planes().iter().any(|plane| has_event_named(plane, REQUEST));
    if let Some(model) = root.or(has_requests.then_some(REQUEST)).and_then(rooted) {
        return model;
    }
    match Model::of(space) {
        model if model.steps.all.is_empty() => trigger_name(space).and_then(rooted).unwrap_or(model),
        model => model,
    }
}

fn id(space: &Space, host: &str) -> String {
    struct Hashing(XxHash64);

    impl Write for Hashing {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.write(bytes);
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut hashing = Hashing(XxHash64::with_seed(XxHash64::oneshot(0, host.as_bytes())));
    space.write_to(&mut hashing).expect("a hash takes any bytes");
    format!("{:016x}", hashing.0.finish())
}

#[cfg(test)]
mod tests {
    use super::joined;

    #[test]
    fn a_short_snapshot_after_a_long_one_leaves_the_long_one_covered() {
        assert_eq!(joined(&(100..900), 101..300), 100..900);
        assert_eq!(joined(&(100..900), 500..1200), 100..1200);
        assert_eq!(joined(&(100..900), 1000..1200), 1000..1200);
    }
}
