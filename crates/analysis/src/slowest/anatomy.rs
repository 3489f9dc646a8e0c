//! What a few chosen steps spent their time on.

use foldhash::HashMap;
use tracewright_xplane::__private::{OPEN_AT_STOP, PARTLY_OVERWRITTEN, TRIGGER};
use tracewright_xplane::Stat;

use super::Usage;
use super::intervals::Intervals;
use super::queues::{self, Trails};
use crate::SpanPath;
use crate::path::{Paths, ROOT};
use crate::timeline::{Coverage, Kind, Nesting, Owners, Ownership, Span, Step, Thread};

#[derive(Default)]
pub(super) struct Cost {
    pub(super) self_ps: u64,
    pub(super) count: u64,
}

impl Cost {
    pub(super) fn add(&mut self, picos: u64) {
        (self.self_ps, self.count) = (self.self_ps.saturating_add(picos), self.count + 1);
    }

    pub(super) fn give_to_child(&mut self, picos: u64) {
        self.self_ps = self.self_ps.saturating_sub(picos);
    }
}

#[derive(Default)]
pub(super) struct Anatomy {
    pub(super) thread: String,
    pub(super) arguments: Vec<(String, String)>,
    pub(super) is_clipped: bool,
    pub(super) has_partial_linked_work: bool,
    pub(super) usage: Option<Usage>,
    /// By place, and then by path.
    costs: [HashMap<u32, Cost>; 5],
}

/// How a span comes to count for a step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Inside,
    Linked,
    /// It is tied to no step, and began and ended while this one ran.
    Meanwhile,
    /// The step's work waited for it to begin.
    Queued,
    /// It had the thread that the step's work was waiting for.
    Ahead,
}

/// A span's path within one step that it counts for.
#[derive(Clone, Copy)]
struct Part {
    /// The step's anchor.
    step: u32,
    path: u32,
    place: Place,
}

/// The anatomy of each step by its anchor, and the paths that they number. No step is given twice.
pub(super) fn examine(
    steps: &[&Step],
    owners: &Owners<'_>,
) -> (HashMap<u32, Anatomy>, impl Fn(u32) -> SpanPath + use<>) {
    let trails: Trails = steps.iter().map(|step| (step.anchor, owners.linked_from(step))).collect();
    let mut anatomies: HashMap<_, _> = trails.keys().map(|&step| (step, Anatomy::default())).collect();
    let windows = Intervals::new(steps.iter().map(|step| (step.start_ns, step.end_ns(), step.anchor)).collect());
    let (mut paths, mut linked_steps) = (Paths::default(), HashMap::<u32, Vec<u32>>::default());
    for step in steps {
        trails[&step.anchor].keys().for_each(|&anchor| linked_steps.entry(anchor).or_default().push(step.anchor));
    }
    for thread in &owners.survey.threads {
        let mut owner_of = owners.finder(thread);
        let mut nesting = Nesting::<(Vec<Part>, Coverage)>::new();
        thread.walk(|span| {
            let mut parts = Vec::new();
            if let Some((above, coverage)) = nesting.parent_of(span) {
                let taken = coverage.add(span);
                above.iter().for_each(|part| cost_of(&mut anatomies, part).give_to_child(taken));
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
                if let Some(steps) = linked_steps.get(&anchor) {
                    let is_partial = span.event.stats().any(|(key, _)| key == PARTLY_OVERWRITTEN);
                    for &step in steps {
                        join(&mut parts, step, Place::Linked);
                        anatomies.entry(step).or_default().has_partial_linked_work |= is_partial;
                    }
                }
            }
            if !is_tied && span.kind == Kind::Nested {
                let around = windows.reaching(thread.nanos(span.start), thread.nanos(span.end));
                around.for_each(|(.., step)| join(&mut parts, step, Place::Meanwhile));
            }
            for part in &mut parts {
                part.path = paths.child(part.path, span.event.name(), 0);
                cost_of(&mut anatomies, part).add(span.duration_ps);
            }
            if !parts.is_empty() {
                nesting.enter(span, (parts, Coverage::of(span)));
            }
        });
    }
    queues::examine(&trails, owners, &mut anatomies, &mut paths);
    (anatomies, paths.finish())
}

/// A span counts once for a step.
fn join(parts: &mut Vec<Part>, step: u32, place: Place) {
    if parts.iter().all(|part| part.step != step) {
        parts.push(Part { step, path: ROOT, place });
    }
}

fn cost_of<'a>(anatomies: &'a mut HashMap<u32, Anatomy>, part: &Part) -> &'a mut Cost {
    anatomies.entry(part.step).or_default().cost(part.place, part.path)
}

impl Anatomy {
    pub(super) fn costs(&self, place: Place) -> &HashMap<u32, Cost> {
        &self.costs[place as usize]
    }

    pub(super) fn cost(&mut self, place: Place, path: u32) -> &mut Cost {
        self.costs[place as usize].entry(path).or_default()
    }

    fn describe(&mut self, step: &Span<'_>, thread: &Thread<'_>) {
        (self.thread, self.is_clipped, self.usage) =
            (thread.name().into(), step.event.stats().any(|(key, _)| key == OPEN_AT_STOP), Usage::of(&step.event));
        let is_ours = |key: &str| {
            key.starts_with('_')
                || ["step_num", OPEN_AT_STOP, PARTLY_OVERWRITTEN, TRIGGER].contains(&key)
                || Usage::KEYS.contains(&key)
        };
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
