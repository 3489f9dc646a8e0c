//! Joins the batches of stack samples and of allocations, and leaves out those whose spans a ring no longer has.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::layout::sampled::{AllocationBatch, HolderNote, StackBatch};
use crate::sampled::{Heap, HeapTotals, Holder, Holding, Stacks};
use crate::tree::Tree;

#[derive(Debug, Default)]
pub(super) struct Sampled {
    pub(super) stack_batches: Vec<StackBatch>,
    pub(super) allocation_batches: Vec<AllocationBatch>,
    pub(super) holders: Vec<HolderNote>,
    pub(super) heap_totals: Option<HeapTotals>,
    pub(super) warnings: BTreeSet<String>,
}

/// What a page's own numbers stand for.
#[derive(Default)]
struct Page {
    functions: Vec<String>,
    /// From the page's frame 1 on.
    frames: Vec<u32>,
}

impl Page {
    fn frame(&self, number: u32) -> Option<u32> {
        number.checked_sub(1).map_or(Some(Tree::ROOT), |index| self.frames.get(index as usize).copied())
    }

    /// `None` if the batch is damaged, or follows one that is.
    fn extend(&mut self, batch: &mut StackBatch, tree: &mut Tree) -> Option<()> {
        let follows = [self.functions.len(), self.frames.len()].map(|len| len as u64)
            == [batch.earlier_functions, batch.earlier_frames];
        follows.then(|| self.functions.append(&mut batch.functions))?;
        for node in batch.frames() {
            self.frames.push(tree.child(self.frame(node.parent)?, self.functions.get(node.name as usize)?));
        }
        Some(())
    }
}

// In both methods, `place` gives the nanoseconds for a thread's stamp, or `None` if the profile cannot say which span
// was open then.
impl Sampled {
    pub(super) fn take_stacks(&mut self, place: impl Fn(u32, u64) -> Option<u64>) -> Option<Stacks> {
        let mut stacks = (!self.stack_batches.is_empty()).then(Stacks::default)?;
        let mut pages = HashMap::<u64, Page>::new();
        for mut batch in self.stack_batches.drain(..) {
            let page = pages.entry(batch.page).or_default();
            let is_whole = page.extend(&mut batch, &mut stacks.frames).is_some();
            stacks.lost = stacks.lost.saturating_add(batch.lost);
            for mut sample in batch.samples() {
                let Some(nanos) = place(sample.thread, sample.time) else { continue };
                match page.frame(sample.stack).filter(|_| is_whole) {
                    Some(stack) => {
                        (sample.time, sample.stack) = (nanos, stack);
                        stacks.samples.push(sample);
                    }
                    None => stacks.lost = stacks.lost.saturating_add(1),
                }
            }
        }
        stacks.samples.sort_by_key(|sample| sample.time);
        Some(stacks)
    }

    /// `signed_nanos` places a stamp that may be from before the axis begins.
    pub(super) fn take_heap(
        &mut self,
        place: impl Fn(u32, u64) -> Option<u64>,
        signed_nanos: impl Fn(u64) -> i64,
    ) -> Option<Heap> {
        let mut heap = Heap { totals: self.heap_totals?, ..Heap::default() };
        let mut paths = HashMap::from([(Tree::ROOT, Tree::ROOT)]);
        let mut holdings = BTreeMap::<Holder, Holding>::new();
        // This puts each path after its parent.
        self.holders.sort_by_key(|note| note.holding.holder);
        for mut note in self.holders.drain(..) {
            note.catch_up(heap.totals.peak_time);
            let holder = note.holding.holder;
            let parent = paths.get(&note.parent).copied().unwrap_or(Tree::ROOT);
            let path = *paths.entry(holder.path).or_insert_with(|| heap.paths.child(parent, &note.name));
            holdings.insert(holder, Holding { holder: Holder { path, ..holder }, ..note.holding });
        }
        for (mut allocation, holder) in self.allocation_batches.iter().flat_map(AllocationBatch::allocations) {
            let Some((nanos, holding)) = place(allocation.thread, allocation.time).zip(holdings.get_mut(&holder))
            else {
                continue;
            };
            let rest = if allocation.is_held { &mut holding.live_bytes } else { &mut holding.allocated_bytes };
            *rest = rest.saturating_sub(allocation.bytes);
            allocation.time = nanos;
            heap.allocations.push(allocation);
        }
        heap.allocations.sort_by_key(|allocation| allocation.time);
        heap.holdings = holdings.into_values().collect();
        heap.totals.peak_time = signed_nanos(heap.totals.peak_time as u64);
        Some(heap)
    }
}
