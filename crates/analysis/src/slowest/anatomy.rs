//! What a few chosen steps spent their time on.

use foldhash::HashMap;
use tracewright_xplane::Stat;

use super::Usage;
use crate::SpanPath;
use crate::path::{Paths, ROOT};
use crate::timeline::{Coverage, Kind, Nesting, Owners, Ownership, Span, Step, Thread};

const CLIPPED: &str = "open_at_stop";

#[derive(Default)]
pub(super) struct Cost {
    pub(super) self_ps: u64,
    pub(super) count: u64,
}

#[derive(Default)]
pub(super) struct Anatomy {
    pub(super) thread: String,
    pub(super) arguments: Vec<(String, String)>,
    pub(super) is_clipped: bool,
    pub(super) usage: Option<Usage>,
    /// By place, and then by path.
    costs: [HashMap<u32, Cost>; 3],
}

/// How a span comes to count for a step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Inside,
    Linked,
    /// It is tied to no step, and began and ended while this one ran.
    Meanwhile,
}

/// A span's path within one step that it counts for.
#[derive(Clone, Copy)]
struct Part {
    /// The step's anchor.
    step: u32,
    path: u32,
    place: Place,
}

/// The chosen steps in order of start, each with the latest end so far.
struct Windows<'a>(Vec<(&'a Step, i64)>);

impl<'a> Windows<'a> {
    fn new(steps: &[&'a Step]) -> Self {
        let (mut steps, mut reach_ns) = (steps.to_vec(), i64::MIN);
        steps.sort_unstable_by_key(|step| (step.start_ns, step.anchor));
        steps.dedup_by_key(|step| step.anchor);
        let with_reach = |step: &'a Step| {
            reach_ns = reach_ns.max(step.end_ns());
            (step, reach_ns)
        };
        Self(steps.into_iter().map(with_reach).collect())
    }

    /// The anchors of those that ran for the whole of this time.
    fn around(&self, start_ns: i64, end_ns: i64) -> impl Iterator<Item = u32> {
        let started = &self.0[..self.0.partition_point(|(step, _)| step.start_ns <= start_ns)];
        let candidates = started.iter().rev().take_while(move |&&(_, reach_ns)| reach_ns >= end_ns);
        candidates.filter(move |(step, _)| step.end_ns() >= end_ns).map(|(step, _)| step.anchor)
    }
}

/// The anatomy of each step by its anchor, and the paths that they number.
pub(super) fn examine(
    steps: &[&Step],
    owners: &Owners<'_>,
) -> (HashMap<u32, Anatomy>, impl Fn(u32) -> SpanPath + use<>) {
    let (windows, mut paths) = (Windows::new(steps), Paths::default());
    let (mut anatomies, mut linked_steps) = (HashMap::default(), HashMap::<u32, Vec<u32>>::default());
    for (step, _) in &windows.0 {
        anatomies.insert(step.anchor, Anatomy::default());
        owners
            .linked_from(step)
            .into_iter()
            .for_each(|anchor| linked_steps.entry(anchor).or_default().push(step.anchor));
    }
    for thread in &owners.survey.threads {
        let mut owner_of = owners.finder(thread);
        let mut nesting = Nesting::<(Vec<Part>, Coverage)>::new();
        thread.walk(|span| {
            let mut parts = Vec::new();
            if let Some((above, coverage)) = nesting.parent_of(span) {
                let taken = coverage.add(span);
                for part in above.iter() {
                    let cost = cost_of(&mut anatomies, part);
                    cost.self_ps = cost.self_ps.saturating_sub(taken);
                }
                parts.clone_from(above);
            }
            let Ownership { anchor, is_tied, .. } = owner_of(span);
            parts.retain(|part| !is_tied || part.place != Place::Meanwhile);
            if let Some(anchor) = anchor {
                if let Some(anatomy) = anatomies.get_mut(&anchor) {
                    anatomy.describe(span, thread);
                    parts.retain(|part| part.step != anchor);
                    join(&mut parts, anchor, Place::Inside);
                }
                linked_steps.get(&anchor).into_iter().flatten().for_each(|&step| join(&mut parts, step, Place::Linked));
            }
            if !is_tied && span.kind == Kind::Nested {
                let around = windows.around(thread.nanos(span.start), thread.nanos(span.end));
                around.for_each(|step| join(&mut parts, step, Place::Meanwhile));
            }
            for part in &mut parts {
                part.path = paths.child(part.path, span.event.name(), 0);
                let cost = cost_of(&mut anatomies, part);
                (cost.self_ps, cost.count) = (cost.self_ps.saturating_add(span.duration_ps), cost.count + 1);
            }
            if !parts.is_empty() {
                nesting.enter(span, (parts, Coverage::of(span)));
            }
        });
    }
    (anatomies, paths.finish())
}

/// A span counts once for a step.
fn join(parts: &mut Vec<Part>, step: u32, place: Place) {
    if parts.iter().all(|part| part.step != step) {
        parts.push(Part { step, path: ROOT, place });
    }
}

fn cost_of<'a>(anatomies: &'a mut HashMap<u32, Anatomy>, part: &Part) -> &'a mut Cost {
    anatomies.entry(part.step).or_default().costs[part.place as usize].entry(part.path).or_default()
}

impl Anatomy {
    pub(super) fn costs(&self, place: Place) -> &HashMap<u32, Cost> {
        &self.costs[place as usize]
    }

    fn describe(&mut self, step: &Span<'_>, thread: &Thread<'_>) {
        (self.thread, self.is_clipped, self.usage) =
            (thread.name().into(), step.event.stats().any(|(key, _)| key == CLIPPED), Usage::of(&step.event));
        let is_ours =
            |key: &str| key.starts_with('_') || ["step_num", CLIPPED].contains(&key) || Usage::KEYS.contains(&key);
        for (key, stat) in step.event.stats().filter(|(key, _)| !is_ours(key)) {
            let value = match stat {
                Stat::Int(value) => value.to_string(),
                Stat::Uint(value) => value.to_string(),
                Stat::Float(value) => value.to_string(),
                Stat::Text(text) => text.into(),
                _ => continue,
            };
            self.arguments.push((key.into(), value));
        }
    }
}
