//! Numbers the paths of spans that samples are charged to, within limits that a ring's file has room for.

use std::borrow::Cow;

use tracewright_record::internal::Tree;

use crate::nesting::Enclosing;

pub(crate) const MAX_PATHS: usize = 4096;
pub(crate) const MAX_NAME_BYTES: usize = 128 << 10;
/// This name stands in for the names that are made at run time, once half of the room has gone.
const OTHER_NAMES: &str = "(other names)";

#[derive(Debug, Default)]
pub(crate) struct Paths {
    pub(crate) tree: Tree,
    name_bytes: usize,
}

impl Paths {
    /// With no room for the whole path, it is the longest start of it that has a number.
    pub(crate) fn number(&mut self, spans: &[Enclosing]) -> u32 {
        let mut path = Tree::ROOT;
        for span in spans {
            let Some(child) = self.tree.find(path, &span.name).or_else(|| self.add(path, span)) else { break };
            path = child;
        }
        path
    }

    fn add(&mut self, parent: u32, span: &Enclosing) -> Option<u32> {
        let fits_in = |parts: usize, name: &str| {
            self.tree.nodes().len() < MAX_PATHS / parts && self.name_bytes + name.len() <= MAX_NAME_BYTES / parts
        };
        let name = match &span.name {
            Cow::Owned(name) if !fits_in(2, name) => OTHER_NAMES,
            name => name,
        };
        let has_room = fits_in(1, name);
        self.tree.find(parent, name).or_else(|| {
            self.name_bytes += if has_room { name.len() } else { 0 };
            has_room.then(|| self.tree.child(parent, name))
        })
    }
}
