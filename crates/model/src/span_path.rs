//! A path as results show it. Paths share one table, so depth costs nothing for each.

use std::sync::Arc;
use std::{fmt, iter};

use foldhash::HashMap;
use tracewright_record::internal::{Node, Tree};

use crate::ids::PathId;
use crate::names::readable;

/// Text and JSON spell out this many names, or else their size would grow with the square of the depth.
const MAX_SPELLED: usize = 64;

/// What tells apart the children of one name.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Qualifier {
    /// How many siblings of its name come before it, if they are numbered.
    pub(crate) place: u32,
    pub(crate) footing: Footing,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) enum Footing {
    #[default]
    Nested,
    Activity,
    Lifetime,
}

pub(crate) struct Finished {
    pub(crate) tree: Tree<Qualifier>,
    pub(crate) depths: Vec<u32>,
    /// By the number of an async span's name, what the path of its lifetime is called.
    pub(crate) lifetime_names: HashMap<u32, String>,
}

impl Finished {
    #[inline]
    fn node(&self, id: PathId) -> Node<Qualifier> {
        self.tree.nodes()[id.index()]
    }

    #[inline]
    pub(crate) fn parent(&self, id: PathId) -> Option<PathId> {
        self.node(id).parent.checked_sub(1).map(|index| PathId::at(index as usize))
    }

    #[inline]
    pub(crate) fn name(&self, id: PathId) -> &str {
        let node = self.node(id);
        if node.qualifier.footing == Footing::Lifetime {
            &self.lifetime_names[&node.name]
        } else {
            self.tree.name(node)
        }
    }

    pub(crate) fn place(&self, id: PathId) -> Option<u32> {
        let node = self.node(id);
        let second = Node { qualifier: Qualifier { place: 1, ..node.qualifier }, ..node };
        self.tree.number_of(second).is_some().then_some(node.qualifier.place)
    }
}

/// A span's name and those of the spans around it. It displays as `model > layer[3] > matmul`.
///
/// In text and JSON, a path of more than 64 names starts with `…` and has the last 64.
#[derive(Clone)]
pub struct SpanPath {
    pub(crate) table: Arc<Finished>,
    pub(crate) id: PathId,
}

impl SpanPath {
    /// The last name, exactly as in the file. The exceptions are `ProfilerStep` for each `ProfilerStep#N`, and
    /// `NAME (lifetime)` for the lifetimes of an async span.
    pub fn name(&self) -> &str {
        self.table.name(self.id)
    }

    /// The last name without `(lifetime)`. It selects the path's spans as a [root](crate::Selection::root).
    pub fn span_name(&self) -> &str {
        self.table.tree.name(self.table.node(self.id))
    }

    /// Which of its parent's children of that name this is, from 0, if those were numbered and there are several.
    pub fn place(&self) -> Option<u32> {
        self.table.place(self.id)
    }

    /// How many spans are around it.
    pub fn depth(&self) -> usize {
        self.table.depths[self.id.index()] as usize
    }

    /// Every name, from the outermost to the last.
    pub fn names(&self) -> Vec<&str> {
        let upwards = iter::successors(Some(self.id), |&id| self.table.parent(id));
        let mut names: Vec<_> = upwards.map(|id| self.table.name(id)).collect();
        names.reverse();
        names
    }

    /// The path without its last name.
    pub fn parent(&self) -> Option<Self> {
        self.table.parent(self.id).map(|id| Self { table: Arc::clone(&self.table), id })
    }

    /// The last name with its place, such as `layer[3]`.
    pub fn label(&self) -> String {
        self.with_place(self.name())
    }

    /// The [label](Self::label) as the path displays it, with a kernel's name demangled.
    pub fn readable_label(&self) -> String {
        self.with_place(&readable(self.name()))
    }

    fn with_place(&self, name: &str) -> String {
        match self.place() {
            Some(place) => format!("{name}[{place}]"),
            None => name.into(),
        }
    }

    fn labels(&self, label: fn(&Self) -> String) -> Vec<String> {
        let upwards = iter::successors(Some(self.clone()), Self::parent).take(MAX_SPELLED);
        let mut labels: Vec<_> = upwards.map(|path| label(&path)).collect();
        if self.depth() >= MAX_SPELLED {
            labels.push("…".into());
        }
        labels.reverse();
        labels
    }
}

/// What Tracewright's other crates know of a path besides its names.
pub trait InTable {
    /// Stands for the path among those that [share its table](Self::shares_table).
    fn id(&self) -> PathId;

    /// Whether the two paths are of one tree.
    fn shares_table(&self, other: &Self) -> bool;
}

impl InTable for SpanPath {
    fn id(&self) -> PathId {
        self.id
    }

    fn shares_table(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.table, &other.table)
    }
}

impl fmt::Display for SpanPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.labels(Self::readable_label).join(" > "))
    }
}

impl fmt::Debug for SpanPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.labels(Self::label).fmt(f)
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for SpanPath {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;
        let mut fields = serializer.serialize_struct("SpanPath", 4)?;
        fields.serialize_field("name", self.name())?;
        fields.serialize_field("place", &self.place())?;
        fields.serialize_field("depth", &self.depth())?;
        fields.serialize_field("path", &self.labels(Self::label))?;
        fields.end()
    }
}
