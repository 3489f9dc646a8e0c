//! The table of paths, each with its sums.

use std::sync::Arc;

use tracewright_record::internal::keys::OVERFLOW_NAME;
use tracewright_record::internal::{Durations, Node, Selector, Tree, prefix};

/// The spans of further paths count as [overflow](Footing::Overflow) under their parents.
pub const MAX_PATHS: usize = 4096;
/// Names that are made at run time may hold ids, and must leave room for the names in the source.
const MAX_PATHS_FOR_RUN_TIME_NAMES: usize = MAX_PATHS / 4 * 3;
/// Steps and the names that are asked for may go so far beyond the limit.
const RESERVED_PATHS: usize = 256;
const MAX_NAME_BYTES: usize = 512;

/// A path's number. A child's is above its parent's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PathId(pub u32);

impl PathId {
    /// The parent of the outermost spans. It also stands for an event that is not added up.
    pub const NONE: Self = Self(Tree::ROOT);
}

/// How the spans of a path stand to their thread's other spans.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Footing {
    /// They nest with them.
    #[default]
    Nested,
    /// They have no parent and no child.
    Activity,
    /// They are the activities that last as long as an async span does.
    Lifetime,
    /// They found the table full. The spans inside them have a second such path, under the first.
    Overflow,
}

/// What tells apart the children of one name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Qualifier {
    footing: Footing,
    tracing_site: Option<u32>,
    selection: Option<Selection>,
}

/// Which of a scope's selectors take a span. It tells apart only those of the span's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Selection(u64);

impl Selection {
    pub(crate) fn of(takes: impl Iterator<Item = bool>) -> Self {
        Self(takes.zip(0..).fold(0, |bits, (takes, index)| bits | u64::from(takes).rotate_left(index)))
    }

    /// Whether the selector at this index takes it.
    pub fn has(self, index: usize) -> bool {
        self.0.rotate_right(index as u32) & 1 != 0
    }
}

/// Which spans get a path.
#[derive(Clone, Debug)]
pub enum Scope {
    /// Every span. Those with one of these names get theirs even when the table is full.
    Everything(Vec<Selector>),
    /// Only the spans of these names, whatever is around them. Each call site of `tracing` has its own path, and so has each
    /// [selection](Selection).
    Names(Vec<Selector>),
}

/// What a span says of its path, besides its parent.
#[derive(Clone, Copy, Debug)]
pub struct NewPath<'a> {
    /// The span's name.
    pub name: &'a str,
    /// Whether that name is in the program's source.
    pub is_literal: bool,
    /// How the span stands to its thread's others.
    pub footing: Footing,
    /// Whether the span is a step.
    pub is_step: bool,
    /// The id of its call site, if that is one of `tracing`.
    pub tracing_site: Option<u32>,
}

/// The sums of one path.
#[derive(Clone, Debug, Default)]
pub struct Path {
    /// The spans since the last [`take_recent`](Self::take_recent).
    pub recent: Durations,
    /// A span of more seconds than this is [long](crate::fold::LongSpan).
    pub long_seconds: f64,
    /// Whether its spans are steps.
    pub is_step: bool,
    /// Whether some of its spans are those of `tracing`, and so may be polls.
    pub is_of_tracing: bool,
    /// Whether a selector for its name has conditions, so that its spans' arguments have to be read.
    pub(crate) has_conditions: bool,
    /// Whether one of its lifetimes has been taken back.
    has_withdrawn: bool,
    /// The stamp at which its first span ended, or 0.
    pub first_end: u64,
    /// The stamp at which the span that was counted last ended.
    pub(crate) last_end: u64,
    earlier: Option<Box<Durations>>,
}

impl Path {
    /// How many spans have ended.
    pub fn count(&self) -> u64 {
        self.recent.count + self.earlier.as_ref().map_or(0, |earlier| earlier.count)
    }

    /// The time of the spans that have ended.
    pub fn total(&self) -> u128 {
        self.recent.total + self.earlier.as_ref().map_or(0, |earlier| earlier.total)
    }

    /// All the spans that have ended.
    pub fn durations(&self) -> Durations {
        let mut all = self.earlier.as_deref().cloned().unwrap_or_default();
        all.merge(&self.recent);
        all
    }

    /// The spans since the last call. They stay in the other figures.
    pub fn take_recent(&mut self) -> Durations {
        self.earlier.get_or_insert_default().merge(&self.recent);
        std::mem::take(&mut self.recent)
    }
}

/// A bounded tree of paths.
#[derive(Clone, Debug)]
pub struct Paths {
    tree: Tree<Qualifier>,
    /// By id. The first is no path.
    pub(crate) sums: Vec<Path>,
    scope: Scope,
    /// What a new path has for [`Path::long_seconds`].
    long_seconds: f64,
}

impl Paths {
    /// An empty table. A span of more than `long_seconds` is long until its path is told otherwise.
    pub fn new(scope: Scope, long_seconds: f64) -> Self {
        Self { tree: Tree::default(), sums: vec![Path::default()], scope, long_seconds }
    }

    /// The path of a span inside `parent`, which is added if it is new and there is room.
    pub fn child(&mut self, parent: PathId, path: NewPath<'_>) -> PathId {
        let NewPath { name, is_literal, footing, is_step, tracing_site } = path;
        let reserved = match &self.scope {
            Scope::Everything(reserved) => reserved,
            Scope::Names(chosen) if chosen.iter().any(|chosen| chosen.name() == name) => {
                return self.add(PathId::NONE, name, Qualifier { footing, tracing_site, selection: None }, is_step);
            }
            Scope::Names(_) => return PathId::NONE,
        };
        let limit = if is_step && is_literal || reserved.iter().any(|reserved| reserved.name() == name) {
            MAX_PATHS + RESERVED_PATHS
        } else if is_literal {
            MAX_PATHS
        } else {
            MAX_PATHS_FOR_RUN_TIME_NAMES
        };
        let (name, qualifier) = (prefix(name, MAX_NAME_BYTES), Qualifier { footing, ..Qualifier::default() });
        let path = if let Some(known) = self.find(parent, name, footing) {
            known
        } else if self.is_inside_overflow(parent) {
            parent
        } else if self.sums.len() > limit || [footing, self.footing(parent)].contains(&Footing::Overflow) {
            // Activities take no time of a thread, so their overflow must not count as any.
            let footing = if matches!(footing, Footing::Activity | Footing::Lifetime) {
                Footing::Activity
            } else {
                Footing::Overflow
            };
            self.add(parent, OVERFLOW_NAME, Qualifier { footing, ..Qualifier::default() }, false)
        } else {
            self.add(parent, name, qualifier, is_step)
        };
        self.get_mut(path).is_of_tracing |= tracing_site.is_some();
        path
    }

    /// A path that is there already.
    pub fn find(&self, parent: PathId, name: &str, footing: Footing) -> Option<PathId> {
        self.tree.find_qualified(parent.0, name, Qualifier { footing, ..Qualifier::default() }).map(PathId)
    }

    /// Parents come before their children.
    pub fn ids(&self) -> impl Iterator<Item = PathId> + use<> {
        (1..self.sums.len() as u32).map(PathId)
    }

    /// The sums of a path.
    pub fn get(&self, path: PathId) -> &Path {
        &self.sums[path.0 as usize]
    }

    /// The sums of a path, to be changed.
    pub fn get_mut(&mut self, path: PathId) -> &mut Path {
        &mut self.sums[path.0 as usize]
    }

    /// The last name of a path.
    pub fn name(&self, path: PathId) -> &str {
        self.node(path).map_or("", |node| self.tree.name(node))
    }

    /// The path without its last name.
    pub fn parent(&self, path: PathId) -> PathId {
        self.node(path).map_or(PathId::NONE, |node| PathId(node.parent))
    }

    /// How a path's spans stand to their thread's others.
    pub fn footing(&self, path: PathId) -> Footing {
        self.node(path).map_or(Footing::Nested, |node| node.qualifier.footing)
    }

    /// Whether a path has the spans inside those of the overflow, at any depth. Its total counts some time twice.
    pub fn is_inside_overflow(&self, path: PathId) -> bool {
        self.footing(self.parent(path)) == Footing::Overflow
    }

    /// Whether a path has the lifetimes of an async span. One that was only presumed to be async has none.
    pub fn has_lifetimes(&self, path: PathId) -> bool {
        self.footing(path) == Footing::Lifetime && (self.get(path).count() > 0 || !self.get(path).has_withdrawn)
    }

    /// Notes that a lifetime has been taken back, so the spans of its name are not polls after all.
    pub(crate) fn withdraw(&mut self, lifetimes: PathId) {
        self.get_mut(lifetimes).has_withdrawn = true;
        for path in self.ids() {
            if self.name(path) == self.name(lifetimes) {
                self.get_mut(path).long_seconds = self.get(path).long_seconds.min(self.long_seconds);
            }
        }
    }

    pub(crate) fn selectors(&self) -> &[Selector] {
        let (Scope::Everything(selectors) | Scope::Names(selectors)) = &self.scope;
        selectors
    }

    /// The path that counts those of another's spans which have this selection.
    pub(crate) fn for_selection(&mut self, path: PathId, selection: Option<Selection>) -> PathId {
        match (self.node(path), &self.scope) {
            (Some(node), Scope::Names(_)) if selection.is_some() => {
                let name = Arc::clone(&self.tree.names()[node.name as usize]);
                self.add(PathId::NONE, &name, Qualifier { selection, ..node.qualifier }, false)
            }
            _ => path,
        }
    }

    pub(crate) fn selection(&self, path: PathId) -> Option<Selection> {
        self.node(path)?.qualifier.selection
    }

    /// Whether instants are added up, as spans of no length.
    pub(crate) fn counts_instants(&self) -> bool {
        matches!(self.scope, Scope::Everything(_))
    }

    pub(crate) fn tracing_site(&self, path: PathId) -> Option<u32> {
        self.node(path)?.qualifier.tracing_site
    }

    fn node(&self, path: PathId) -> Option<Node<Qualifier>> {
        self.tree.node(path.0)
    }

    fn add(&mut self, parent: PathId, name: &str, qualifier: Qualifier, is_step: bool) -> PathId {
        let name = self.tree.name_number(name);
        let path = self.tree.qualified_child(parent.0, name, qualifier);
        if path as usize == self.sums.len() {
            let is_named = |selector: &&Selector| selector.name() == &*self.tree.names()[name as usize];
            let has_conditions =
                qualifier.selection.is_none() && self.selectors().iter().filter(is_named).any(Selector::has_conditions);
            // A long span takes the slow way through a fold, where its arguments can be read.
            let long_seconds =
                if has_conditions && matches!(self.scope, Scope::Names(_)) { -1.0 } else { self.long_seconds };
            self.sums.push(Path { is_step, has_conditions, long_seconds, ..Path::default() });
        }
        PathId(path)
    }
}
