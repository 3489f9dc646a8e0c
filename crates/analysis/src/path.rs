//! Nesting paths. They share one table, so depth costs nothing for each.

use std::borrow::Cow;
use std::sync::Arc;
use std::{fmt, iter};

use foldhash::HashMap;

use crate::names::{readable, shared_step_name};

/// The parent of a thread's outermost spans.
pub(crate) const ROOT: u32 = u32::MAX;
/// The parent of spans that go on beside those, and whose paths are kept apart.
pub(crate) const ASIDE: u32 = u32::MAX - 1;

/// Text and JSON spell out this many names, or else their size would grow with the square of the depth.
const MAX_SPELLED: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Node {
    parent: u32,
    name: u32,
    /// Among the siblings of this name.
    place: u32,
}

struct Table {
    names: Vec<Box<str>>,
    /// With each one's depth, and whether it has a sibling of its name. Parents come first.
    nodes: Vec<(Node, u32, bool)>,
}

/// Numbers each distinct path, from 0.
#[derive(Default)]
pub(crate) struct Paths<'a> {
    names: HashMap<Cow<'a, str>, u32>,
    nodes: HashMap<Node, u32>,
}

impl<'a> Paths<'a> {
    /// Steps that have their numbers in their names share a path.
    #[inline]
    pub(crate) fn child(&mut self, parent: u32, name: impl Into<Cow<'a, str>>, place: u32) -> u32 {
        let name = name.into();
        self.exact_child(parent, shared_step_name(&name).map_or(name, Cow::Borrowed), place)
    }

    #[inline]
    pub(crate) fn exact_child(&mut self, parent: u32, name: Cow<'a, str>, place: u32) -> u32 {
        let (next_name, next_node) = (self.names.len() as u32, self.nodes.len() as u32);
        let name = *self.names.entry(name).or_insert(next_name);
        *self.nodes.entry(Node { parent, name, place }).or_insert(next_node)
    }

    /// Takes in every path of another table. Returns the new numbers, by the old.
    pub(crate) fn adopt(&mut self, SpanPath { table, .. }: &'a SpanPath) -> Vec<u32> {
        let mut adopted = Vec::with_capacity(table.nodes.len());
        for (Node { parent, name, place }, ..) in &table.nodes {
            let parent = adopted.get(*parent as usize).copied().unwrap_or(*parent);
            adopted.push(self.child(parent, &*table.names[*name as usize], *place));
        }
        adopted
    }

    /// Gives the path for a number.
    pub(crate) fn finish(self) -> impl Fn(u32) -> SpanPath + use<> {
        let mut names = vec![Box::default(); self.names.len()];
        self.names.into_iter().for_each(|(name, index)| names[index as usize] = name.into());
        let mut nodes = vec![(Node { parent: ROOT, name: 0, place: 0 }, 0, false); self.nodes.len()];
        for (&node, &index) in &self.nodes {
            nodes[index as usize] = (node, 0, self.nodes.contains_key(&Node { place: 1, ..node }));
        }
        for index in 0..nodes.len() {
            nodes[index].1 = nodes.get(nodes[index].0.parent as usize).map_or(0, |(_, depth, _)| depth + 1);
        }
        let table = Arc::new(Table { names, nodes });
        move |index| SpanPath { table: Arc::clone(&table), index }
    }
}

/// A span's name and those of the spans around it. It displays as `model > layer[3] > matmul`.
///
/// In text and JSON, a path of more than 64 names starts with `…` and has the last 64.
#[derive(Clone)]
pub struct SpanPath {
    table: Arc<Table>,
    pub(crate) index: u32,
}

impl SpanPath {
    /// The last name, exactly as in the file, except that a path has `ProfilerStep` for each `ProfilerStep#N`.
    pub fn name(&self) -> &str {
        &self.table.names[self.node().0.name as usize]
    }

    /// Which of its parent's children of that name this is, from 0, if those were
    /// [numbered](crate::summary::SummaryOptions::numbered) and there are several.
    pub fn place(&self) -> Option<u32> {
        self.node().2.then_some(self.node().0.place)
    }

    /// How many spans are around it.
    pub fn depth(&self) -> usize {
        self.node().1 as usize
    }

    /// Every name, from the outermost to the last.
    pub fn names(&self) -> Vec<&str> {
        let upwards = iter::successors(Some(self.node()), |(node, ..)| self.table.nodes.get(node.parent as usize));
        let mut names: Vec<_> = upwards.map(|(node, ..)| &*self.table.names[node.name as usize]).collect();
        names.reverse();
        names
    }

    /// The path without its last name.
    pub fn parent(&self) -> Option<Self> {
        self.parent_index().map(|index| Self { table: Arc::clone(&self.table), index })
    }

    pub(crate) fn shares_table(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.table, &other.table)
    }

    pub(crate) fn parent_index(&self) -> Option<u32> {
        Some(self.node().0.parent).filter(|&parent| parent < ASIDE)
    }

    /// The last name with its place.
    pub(crate) fn label(&self) -> String {
        self.with_place(self.name())
    }

    /// The same for a person to read.
    pub(crate) fn readable_label(&self) -> String {
        self.with_place(&readable(self.name()))
    }

    fn with_place(&self, name: &str) -> String {
        self.place().map_or_else(|| name.into(), |place| format!("{name}[{place}]"))
    }

    fn labels(&self, label: fn(&Self) -> String) -> Vec<String> {
        let upwards = iter::successors(Some(self.clone()), Self::parent).take(MAX_SPELLED).map(|path| label(&path));
        let mut labels: Vec<_> = upwards.chain((self.depth() >= MAX_SPELLED).then(|| "…".into())).collect();
        labels.reverse();
        labels
    }

    fn node(&self) -> &(Node, u32, bool) {
        &self.table.nodes[self.index as usize]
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
