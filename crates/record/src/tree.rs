//! Paths of names that share their beginnings, such as call stacks and the nesting of spans.

use std::hash::Hash;
use std::iter;
use std::sync::Arc;

use foldhash::HashMap;

/// Numbers each distinct path. A node's number is above its parent's, and [`ROOT`](Self::ROOT) is the empty path.
///
/// `Q` tells apart children of one name, where a name alone does not.
#[derive(Clone, Debug, Default)]
pub struct Tree<Q = ()> {
    names: Vec<Arc<str>>,
    name_numbers: HashMap<Arc<str>, u32>,
    /// From number 1 on.
    nodes: Vec<Node<Q>>,
    node_numbers: HashMap<Node<Q>, u32>,
}

/// The last step of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node<Q = ()> {
    /// The number of the path without this step.
    pub parent: u32,
    /// An index into the tree's [names](Tree::names).
    pub name: u32,
    /// What else tells it from its siblings.
    pub qualifier: Q,
}

impl Tree {
    /// The parent of the outermost names.
    pub const ROOT: u32 = 0;

    /// The path that has `name` after `parent`, which is added if it is new.
    pub fn child(&mut self, parent: u32, name: &str) -> u32 {
        let name = self.name_number(name);
        self.qualified_child(parent, name, ())
    }

    /// The number of a child that is there already.
    pub fn find(&self, parent: u32, name: &str) -> Option<u32> {
        self.find_qualified(parent, name, ())
    }
}

impl<Q: Copy + Eq + Hash> Tree<Q> {
    /// The index of a name, which is added if it is new.
    pub fn name_number(&mut self, name: &str) -> u32 {
        if let Some(&number) = self.name_numbers.get(name) {
            return number;
        }
        let (name, number) = (Arc::<str>::from(name), self.names.len() as u32);
        self.names.push(Arc::clone(&name));
        self.name_numbers.insert(name, number);
        number
    }

    /// The path that has the name with this index after `parent`, which is added if it is new.
    pub fn qualified_child(&mut self, parent: u32, name: u32, qualifier: Q) -> u32 {
        let node = Node { parent, name, qualifier };
        *self.node_numbers.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.nodes.len() as u32
        })
    }

    /// The number of a child that is there already.
    pub fn find_qualified(&self, parent: u32, name: &str, qualifier: Q) -> Option<u32> {
        self.number_of(Node { parent, name: *self.name_numbers.get(name)?, qualifier })
    }

    /// The number of the path that ends in this step, if it is there.
    pub fn number_of(&self, node: Node<Q>) -> Option<u32> {
        self.node_numbers.get(&node).copied()
    }

    /// Each distinct name, in the order of adding.
    pub fn names(&self) -> &[Arc<str>] {
        &self.names
    }

    /// The paths from number 1 on.
    pub fn nodes(&self) -> &[Node<Q>] {
        &self.nodes
    }

    /// `None` for the root.
    pub fn node(&self, path: u32) -> Option<Node<Q>> {
        self.nodes.get(path.checked_sub(1)? as usize).copied()
    }

    /// The name of one of this tree's nodes.
    pub fn name(&self, node: Node<Q>) -> &str {
        &self.names[node.name as usize]
    }

    /// A path's steps, from the last to the first.
    pub fn upwards(&self, path: u32) -> impl Iterator<Item = Node<Q>> {
        iter::successors(self.node(path), |node| self.node(node.parent))
    }

    /// A path's names, from the first to the last.
    pub fn spelled(&self, path: u32) -> Vec<&str> {
        let mut names: Vec<_> = self.upwards(path).map(|node| self.name(node)).collect();
        names.reverse();
        names
    }
}
