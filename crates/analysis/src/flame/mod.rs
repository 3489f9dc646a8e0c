//! A summary's tree as the stacks of a flame graph. With stack samples, each span's own time goes on into its functions.

mod functions;

use tracewright_model::internal::readable;

pub(crate) use self::functions::Functions;
use crate::summary::PlaneSummary;

/// Some frames from the outermost on, and the time that the last has to itself.
pub(crate) type Stack = (Vec<String>, u128);

pub(crate) struct Stacks {
    pub(crate) all: Vec<Stack>,
    /// Whether any span was too deep to have a frame.
    pub(crate) is_cut: bool,
    /// A narrower frame's time stays with its parent.
    least_ps: u128,
    /// Each stack is spelled out in full, so depth costs its square.
    max_depth: usize,
}

impl Stacks {
    pub(crate) fn new(least_ps: u128, max_depth: usize) -> Self {
        Self { all: Vec::new(), is_cut: false, least_ps, max_depth }
    }

    /// Adds a plane's spans on a frame of this name.
    pub(crate) fn add_plane(&mut self, name: &str, plane: &PlaneSummary, functions: &Functions<'_>) {
        let has_functions = plane.name.starts_with("/host:") && !functions.is_empty();
        // The frames down to the current row, each with its own time so far.
        let mut open = vec![(name.to_owned(), plane.outline.omitted_self_ps)];
        for row in plane.rows.iter().filter(|row| !row.is_activity) {
            let depth = row.path.depth();
            while open.len() > depth + 1 {
                self.close(&mut open);
            }
            // Below a frame that is not drawn, the time stays with the last one that is.
            if open.len() == depth + 1 && row.total_ps >= self.least_ps {
                self.is_cut |= depth == self.max_depth;
                if depth < self.max_depth {
                    open.push((readable(row.path.name()).into(), 0));
                }
            }
            let above = (has_functions && open.len() == depth + 2)
                .then(|| functions.above(Some(&row.path), row.self_ps, self.least_ps));
            let in_functions_ps = above.map_or(0, |above| self.add_functions(&open, above));
            if let Some((_, own_ps)) = open.last_mut() {
                *own_ps += row.omitted_self_ps;
                if !row.is_profilers_own {
                    *own_ps += row.self_ps.saturating_sub(in_functions_ps);
                }
            }
        }
        while !open.is_empty() {
            self.close(&mut open);
        }
    }

    /// Adds the samples that belong to no span, on a frame of this name.
    pub(crate) fn add_unassigned(&mut self, name: &str, functions: &Functions<'_>) {
        self.add_functions(&[(name.into(), 0)], functions.above(None, u128::MAX, self.least_ps));
    }

    /// Returns the time that they take.
    fn add_functions(&mut self, open: &[(String, u128)], stacks: Vec<(Vec<&str>, u128)>) -> u128 {
        let mut taken_ps = 0;
        for (functions, picos) in stacks {
            let spans = open.iter().map(|(span, _)| span.clone());
            self.all.push((spans.chain(functions.into_iter().map(String::from)).collect(), picos));
            taken_ps += picos;
        }
        taken_ps
    }

    fn close(&mut self, open: &mut Vec<(String, u128)>) {
        if let Some(&(_, own_ps @ 1..)) = open.last() {
            self.all.push((open.iter().map(|(frame, _)| frame.clone()).collect(), own_ps));
        }
        open.pop();
    }
}
