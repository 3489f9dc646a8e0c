//! What a few chosen steps spent their time on.

use foldhash::HashMap;
use tracewright_xplane::Stat;

use super::Usage;
use crate::SpanPath;
use crate::path::{Paths, ROOT};
use crate::timeline::{Coverage, Nesting, Owners, Span, Step, Thread};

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
    /// By path: inside the step, and inside the spans that its links lead to.
    pub(super) own: HashMap<u32, Cost>,
    pub(super) linked: HashMap<u32, Cost>,
}

/// A span's path within one step that it works for.
#[derive(Clone, Copy)]
struct Part {
    /// The step's anchor.
    step: u32,
    path: u32,
    is_linked: bool,
}

/// The anatomy of each step by its anchor, and the paths that they number.
pub(super) fn examine(
    steps: &[&Step],
    owners: &Owners<'_>,
) -> (HashMap<u32, Anatomy>, impl Fn(u32) -> SpanPath + use<>) {
    let (mut anatomies, mut linked_steps) = (HashMap::default(), HashMap::<u32, Vec<u32>>::default());
    for step in steps {
        if anatomies.insert(step.anchor, Anatomy::default()).is_none() {
            owners
                .linked_from(step)
                .into_iter()
                .for_each(|anchor| linked_steps.entry(anchor).or_default().push(step.anchor));
        }
    }
    let mut paths = Paths::default();
    for thread in &owners.survey.threads {
        let (mut anchor_of, mut nesting) =
            (owners.survey.anchors.finder(thread), Nesting::<(Vec<Part>, Coverage)>::new());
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
            if let Some(anchor) = anchor_of(span) {
                if let Some(anatomy) = anatomies.get_mut(&anchor) {
                    anatomy.describe(span, thread);
                    parts.retain(|part| part.step != anchor);
                    parts.push(Part { step: anchor, path: ROOT, is_linked: false });
                }
                for &step in linked_steps.get(&anchor).into_iter().flatten() {
                    if parts.iter().all(|part| part.step != step) {
                        parts.push(Part { step, path: ROOT, is_linked: true });
                    }
                }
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

fn cost_of<'a>(anatomies: &'a mut HashMap<u32, Anatomy>, part: &Part) -> &'a mut Cost {
    let anatomy = anatomies.entry(part.step).or_default();
    if part.is_linked { &mut anatomy.linked } else { &mut anatomy.own }.entry(part.path).or_default()
}

impl Anatomy {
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
