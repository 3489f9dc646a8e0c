//! What a few chosen steps spent their time on.

use foldhash::HashMap;
use tracewright_record::internal::keys::{OPEN_AT_STOP, PARTLY_OVERWRITTEN, STEP_NUMBER, TRIGGER};
use tracewright_xplane::Value;

use super::intervals::Intervals;
use super::queues::{self, Trails};
use super::{Relation, Usage};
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
    /// By relation, and then by path.
    costs: [HashMap<u32, Cost>; Relation::ALL.len()],
}

/// A span's path within one step that it counts for.
#[derive(Clone, Copy)]
struct Part {
    /// The step's anchor.
    step: u32,
    path: u32,
    relation: Relation,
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
            parts.retain(|part| !is_tied || part.relation != Relation::Concurrent);
            if let Some(anchor) = anchor {
                if let Some(anatomy) = anatomies.get_mut(&anchor) {
                    anatomy.describe(span, thread);
                    parts.retain(|part| part.step != anchor);
                    join(&mut parts, anchor, Relation::Inside);
                }
                if let Some(steps) = linked_steps.get(&anchor) {
                    let is_partly_overwritten = span.event.arguments().any(|(key, _)| key == PARTLY_OVERWRITTEN);
                    for &step in steps {
                        join(&mut parts, step, Relation::Linked);
                        anatomies.entry(step).or_default().has_partial_linked_work |= is_partly_overwritten;
                    }
                }
            }
            if !is_tied && span.kind == Kind::Nested {
                let around = windows.reaching(thread.nanos(span.start), thread.nanos(span.end));
                around.for_each(|(.., step)| join(&mut parts, step, Relation::Concurrent));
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
fn join(parts: &mut Vec<Part>, step: u32, relation: Relation) {
    if parts.iter().all(|part| part.step != step) {
        parts.push(Part { step, path: ROOT, relation });
    }
}

fn cost_of<'a>(anatomies: &'a mut HashMap<u32, Anatomy>, part: &Part) -> &'a mut Cost {
    anatomies.entry(part.step).or_default().cost(part.relation, part.path)
}

impl Anatomy {
    pub(super) fn costs(&self, relation: Relation) -> &HashMap<u32, Cost> {
        &self.costs[relation as usize]
    }

    pub(super) fn cost(&mut self, relation: Relation, path: u32) -> &mut Cost {
        self.costs[relation as usize].entry(path).or_default()
    }

    fn describe(&mut self, step: &Span<'_>, thread: &Thread<'_>) {
        (self.thread, self.is_clipped, self.usage) =
            (thread.name().into(), step.event.arguments().any(|(key, _)| key == OPEN_AT_STOP), Usage::of(&step.event));
        let is_ours = |key: &str| {
            key.starts_with('_')
                || [STEP_NUMBER, OPEN_AT_STOP, PARTLY_OVERWRITTEN, TRIGGER].contains(&key)
                || Usage::KEYS.contains(&key)
        };
        for (key, value) in step.event.arguments().filter(|(key, _)| !is_ours(key)) {
            let value = match value {
                Value::Int(value) => value.to_string(),
                Value::Uint(value) => value.to_string(),
                Value::Float(value) => value.to_string(),
                Value::Text(text) => text.into(),
                _ => continue,
            };
            self.arguments.push((key.into(), value));
        }
    }
}
