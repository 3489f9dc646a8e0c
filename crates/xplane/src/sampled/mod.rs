//! How a profile holds samples of stacks and of the heap. The names of the planes and the keys are stored data.
//!
//! Each kind has a plane that XProf does not show, with one line. A [`Tree`] comes first, as an event for each node.
//! Reading trusts nothing, and passes over an event that refers to a node which is not there.

pub(crate) mod heap;
pub(crate) mod stacks;

use foldhash::HashMap;
use tracewright_record::internal::{MODULE_MARK, Tree};

use crate::role::Role;
use crate::{Event, Line, Space, Value};

/// The samplers write no longer names. One that is longer is cut, since outputs repeat a name for each stack.
pub(crate) const MAX_NAME_CHARS: usize = 512;
/// The keys of a node's event, which has the node's name.
pub(crate) const NODE: [&str; 2] = ["node", "parent"];

/// The event's first arguments, if they have these keys and are unsigned integers.
fn numbers<const N: usize>(event: &Event<'_>, keys: [&str; N]) -> Option<[u64; N]> {
    let (mut arguments, mut numbers) = (event.arguments(), [0; N]);
    for (wanted, number) in keys.into_iter().zip(&mut numbers) {
        let (_, Value::Uint(found)) = arguments.next().filter(|&(key, _)| key == wanted)? else { return None };
        *number = found;
    }
    Some(numbers)
}

fn nanos(event: &Event<'_>) -> u64 {
    event.offset_ps().max(0) as u64 / 1000
}

/// `None` if the profile has no such plane.
fn events_of<'a>(space: &'a Space, name: &str) -> Option<impl Iterator<Item = Event<'a>> + use<'a>> {
    let plane = space.planes().iter().find(|plane| plane.name() == name)?;
    let encoded = plane.lines.iter().find(|line| line.role == Role::Sampled)?;
    Some(Line { tables: &plane.tables, encoded }.events_by_start())
}

/// Builds a tree from its nodes' events.
#[derive(Default)]
struct TreeReader {
    tree: Tree,
    /// By a node's number in the file, its number in the tree and its depth.
    known: HashMap<u64, (u32, usize)>,
    /// For a tree of functions: the module of each.
    modules: Option<HashMap<String, String>>,
}

impl TreeReader {
    /// Returns whether the event is a node's. A node deeper than `max_depth` is passed over, which bounds the work for
    /// each sample.
    fn take(&mut self, event: &Event<'_>, max_depth: usize) -> bool {
        let Some([number, parent]) = numbers(event, NODE) else { return false };
        if let Some((parent, depth)) = self.find(parent).filter(|&(_, depth)| depth < max_depth) {
            let mut name = format!("{:.MAX_NAME_CHARS$}", event.name());
            if let Some(modules) = &mut self.modules
                && let Some((function, module)) = name.split_once(MODULE_MARK)
            {
                modules.entry(function.into()).or_insert_with(|| module.into());
                name.truncate(function.len());
            }
            self.known.insert(number, (self.tree.child(parent, &name), depth + 1));
        }
        true
    }

    fn path(&self, number: u64) -> Option<u32> {
        self.find(number).map(|(path, _)| path)
    }

    fn find(&self, number: u64) -> Option<(u32, usize)> {
        if number == 0 { Some((Tree::ROOT, 0)) } else { self.known.get(&number).copied() }
    }
}
