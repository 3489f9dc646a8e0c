//! Trees of nesting paths.

use std::sync::Arc;

use foldhash::HashMap;
use tracewright_record::internal::{Node, Tree};

use crate::SpanPath;
use crate::ids::{PathId, SpanId};
use crate::names::without_step_number;
use crate::span_path::{Finished, Footing, Qualifier};
use crate::table::{Kind, Role, Span, SpanTable};

/// Enough for every path of a model.
const RECENT: usize = 1024;

/// Numbers each distinct path, in the order in which they are first asked for. A parent of `None` starts a path.
///
/// The spans that one tree is asked about must all be of one profile.
pub struct Paths {
    tree: Tree<Qualifier>,
    /// By a span's `NameId`, the last path that ended in that name. With very many names, each has one path as a rule.
    by_name: Vec<Option<(Node<Qualifier>, u32)>>,
    /// The last answers by parent, `NameId` and footing, which spare most spans a hash.
    recent: Box<[(u64, Footing, u32); RECENT]>,
    keeps_step_numbers: bool,
}

impl Default for Paths {
    fn default() -> Self {
        let recent = Box::new([(u64::MAX, Footing::Nested, 0); RECENT]);
        Self { tree: Tree::default(), by_name: Vec::new(), recent, keeps_step_numbers: false }
    }
}

impl Paths {
    /// Paths that tell `ProfilerStep#1` from `ProfilerStep#2`, as other trees do not.
    pub fn with_exact_names() -> Self {
        Self { keeps_step_numbers: true, ..Self::default() }
    }

    /// The path of a span whose parent has this one. An activity and another request's work start paths of their own.
    #[inline(always)]
    pub fn of_span(&mut self, parent: Option<PathId>, span: Span<'_>) -> PathId {
        match span.kind() {
            Kind::Activity if span.role() == Role::Lifetime => self.add(None, span, Footing::Lifetime),
            Kind::Activity => self.add(None, span, Footing::Activity),
            _ if span.is_stolen() => self.add(None, span, Footing::Nested),
            _ => self.add(parent, span, Footing::Nested),
        }
    }

    /// The path of a span's name alone. A lifetime has its own, since the plain name is that of its polls.
    #[inline]
    pub fn of_name(&mut self, span: Span<'_>) -> PathId {
        self.add(None, span, if span.role() == Role::Lifetime { Footing::Lifetime } else { Footing::Nested })
    }

    /// The path that has a span's name after `parent`, whatever kind of span it is.
    #[inline]
    pub fn under(&mut self, parent: Option<PathId>, span: Span<'_>) -> PathId {
        self.add(parent, span, Footing::Nested)
    }

    /// The path that has the names of some spans, from the outermost. There is at least one.
    pub fn of_chain(&mut self, spans: &[Span<'_>]) -> PathId {
        let first = self.under(None, spans[0]);
        spans[1..].iter().fold(first, |parent, &span| self.under(Some(parent), span))
    }

    /// The path that has any name after `parent`.
    pub fn child(&mut self, parent: Option<PathId>, name: &str) -> PathId {
        let name = self.name_number(name);
        id(self.tree.qualified_child(number(parent), name, Qualifier::default()))
    }

    /// The path of the activities of any name, or of the lifetimes.
    pub fn activity(&mut self, name: &str, is_lifetime: bool) -> PathId {
        let (name, footing) = (self.name_number(name), if is_lifetime { Footing::Lifetime } else { Footing::Activity });
        id(self.tree.qualified_child(Tree::ROOT, name, Qualifier { place: 0, footing }))
    }

    /// The path of a later sibling of the same name, which has `place` such siblings before it.
    pub fn sibling(&mut self, first: PathId, place: u32) -> PathId {
        let node = self.tree.nodes()[first.index()];
        id(self.tree.qualified_child(node.parent, node.name, Qualifier { place, ..node.qualifier }))
    }

    /// Takes in every path of the table that `path` is from. Gives the new ids, by the old.
    pub fn adopt(&mut self, path: &SpanPath) -> Vec<PathId> {
        let (theirs, mut adopted) = (&path.table.tree, Vec::<PathId>::new());
        let names: Vec<_> = theirs.names().iter().map(|name| self.name_number(name)).collect();
        for node in theirs.nodes() {
            let parent = node.parent.checked_sub(1).map(|parent| adopted[parent as usize]);
            adopted.push(id(self.tree.qualified_child(number(parent), names[node.name as usize], node.qualifier)));
        }
        adopted
    }

    /// Ends the numbering, so that the paths can be shown.
    pub fn finish(self) -> PathTable {
        let mut depths = Vec::<u32>::with_capacity(self.tree.nodes().len());
        let mut lifetime_names = HashMap::default();
        for &node in self.tree.nodes() {
            depths.push(node.parent.checked_sub(1).map_or(0, |parent| depths[parent as usize] + 1));
            if node.qualifier.footing == Footing::Lifetime {
                lifetime_names.insert(node.name, format!("{} (lifetime)", self.tree.name(node)));
            }
        }
        PathTable(Arc::new(Finished { tree: self.tree, depths, lifetime_names }))
    }

    #[inline(always)]
    fn add(&mut self, parent: Option<PathId>, span: Span<'_>, footing: Footing) -> PathId {
        let (parent, name) = (number(parent), span.name_id().index());
        let key = u64::from(parent) << 32 | name as u64;
        let slot = (parent as usize).wrapping_mul(37).wrapping_add(name + 512 * footing as usize) % RECENT;
        if (self.recent[slot].0, self.recent[slot].1) != (key, footing) {
            self.recent[slot] = (key, footing, self.add_slowly(parent, span, footing));
        }
        id(self.recent[slot].2)
    }

    #[inline(never)]
    fn add_slowly(&mut self, parent: u32, span: Span<'_>, footing: Footing) -> u32 {
        let index = span.name_id().index();
        if self.by_name.len() <= index {
            self.by_name.resize(index + 1, None);
        }
        let qualifier = Qualifier { place: 0, footing };
        let name = match self.by_name[index] {
            Some((last, number)) if (last.parent, last.qualifier) == (parent, qualifier) => return number,
            Some((last, _)) => last.name,
            None => self.name_number(span.name()),
        };
        let number = self.tree.qualified_child(parent, name, qualifier);
        self.by_name[index] = Some((Node { parent, name, qualifier }, number));
        number
    }

    fn name_number(&mut self, name: &str) -> u32 {
        self.tree.name_number(if self.keeps_step_numbers { name } else { without_step_number(name) })
    }
}

/// The tree counts its paths from 1, and has 0 for no path.
#[inline(always)]
fn number(path: Option<PathId>) -> u32 {
    path.map_or(0, |path| path.index() as u32 + 1)
}

#[inline(always)]
fn id(number: u32) -> PathId {
    PathId::at(number as usize - 1)
}

/// A finished tree of paths.
pub struct PathTable(Arc<Finished>);

impl PathTable {
    /// A path that keeps the table alive.
    pub fn get(&self, id: PathId) -> SpanPath {
        SpanPath { table: Arc::clone(&self.0), id }
    }

    /// The path without its last name.
    #[inline]
    pub fn parent(&self, id: PathId) -> Option<PathId> {
        self.0.parent(id)
    }

    /// The last name, as [`SpanPath::name`] gives it.
    #[inline]
    pub fn name(&self, id: PathId) -> &str {
        self.0.name(id)
    }

    /// Each distinct name of a span in these paths.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.tree.names().iter().map(|name| &**name)
    }

    /// The place of a path's last name among the [names](Self::names).
    #[inline]
    pub fn name_index(&self, id: PathId) -> usize {
        self.0.tree.nodes()[id.index()].name as usize
    }

    /// As [`SpanPath::place`] gives it.
    pub fn place(&self, id: PathId) -> Option<u32> {
        self.0.place(id)
    }
}

/// Every span's path from the outermost span on its thread.
pub struct SpanPaths {
    /// What the ids stand for.
    pub table: PathTable,
    by_span: Vec<PathId>,
}

impl SpanPaths {
    pub(crate) fn of(table: &SpanTable<'_>) -> Self {
        let (mut paths, mut by_span) = (Paths::default(), Vec::<PathId>::with_capacity(table.count()));
        for span in table.spans() {
            by_span.push(paths.of_span(span.parent().map(|parent| by_span[parent.id.index()]), span));
        }
        Self { table: paths.finish(), by_span }
    }

    /// The path of one span.
    #[inline]
    pub fn of_span(&self, span: SpanId) -> PathId {
        self.by_span[span.index()]
    }
}
