//! The tallies of one group, as a tree.

use tracewright_model::internal::PathTable;

use super::tally::Tally;

/// What the name of some rows says of them.
#[derive(Clone, Copy)]
pub(super) struct Named {
    pub(super) is_profilers_own: bool,
    pub(super) passes_filter: bool,
}

/// The tallies of one group, in the order of their paths.
pub(super) struct Tree<'t> {
    pub(super) tallies: &'t mut [Tally],
    pub(super) paths: &'t PathTable,
    pub(super) names: &'t [Named],
}

impl Tree<'_> {
    /// The index of a tally's parent.
    #[inline]
    pub(super) fn parent(&self, index: usize) -> Option<usize> {
        let parent = self.paths.parent(self.tallies[index].path)?;
        match self.tallies.get(parent.index()) {
            Some(tally) if tally.path == parent => Some(parent.index()),
            _ => self.tallies.binary_search_by_key(&parent, |tally| tally.path).ok(),
        }
    }

    #[inline]
    pub(super) fn named(&self, index: usize) -> Named {
        self.names[self.paths.name_index(self.tallies[index].path)]
    }

    /// Each tally's figure, which `with_children` makes from its index and the sum of its children's figures.
    pub(super) fn add_up<T: Copy + Default>(
        &self,
        with_children: impl Fn(usize, T) -> T,
        sum: impl Fn(T, T) -> T,
    ) -> Vec<T> {
        let mut figures = vec![T::default(); self.tallies.len()];
        // A parent's path is numbered below its children's, so it comes after them here.
        for index in (0..figures.len()).rev() {
            figures[index] = with_children(index, figures[index]);
            if let Some(parent) = self.parent(index) {
                figures[parent] = sum(figures[parent], figures[index]);
            }
        }
        figures
    }
}
