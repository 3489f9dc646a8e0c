//! Hands samples to a summary's rows, as their spans are added up.

use foldhash::HashMap;
use tracewright_model::internal::{Model, SpanId};
use tracewright_record::internal::NO_STACKS;

use super::SummaryOptions;
use crate::SelectionError;

/// The sampled bytes of one span or row.
#[derive(Clone, Copy, Default)]
pub(super) struct Bytes {
    pub(super) allocated: u64,
    pub(super) live: u64,
    /// The parts of those two that are other threads'.
    pub(super) inferred_allocated: u64,
    pub(super) inferred_live: u64,
}

impl Bytes {
    pub(super) fn new(allocated: u64, live: u64, is_inferred: bool) -> Self {
        let (inferred_allocated, inferred_live) = if is_inferred { (allocated, live) } else { (0, 0) };
        Self { allocated, live, inferred_allocated, inferred_live }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.pair() == [0; 2]
    }

    /// Live and allocated.
    pub(super) fn pair(&self) -> [u64; 2] {
        [self.live, self.allocated]
    }

    pub(super) fn add(&mut self, other: Self) {
        self.allocated = self.allocated.saturating_add(other.allocated);
        self.live = self.live.saturating_add(other.live);
        self.inferred_allocated = self.inferred_allocated.saturating_add(other.inferred_allocated);
        self.inferred_live = self.inferred_live.saturating_add(other.inferred_live);
    }
}

#[derive(Default)]
struct OfSpan {
    /// Indices of stack samples.
    stacks: Vec<u32>,
    bytes: Bytes,
}

pub(super) struct BySpan {
    spans: HashMap<SpanId, OfSpan>,
    /// The stack samples inside the spans that were asked about, or `None` before the first such span.
    pub(super) inside: Option<Vec<u32>>,
}

impl BySpan {
    /// `None` if the options need no samples.
    ///
    /// # Errors
    ///
    /// If the profile lacks a kind of sample that the options need.
    pub(super) fn of(model: &Model<'_>, options: &SummaryOptions) -> Result<Option<Self>, SelectionError> {
        if options.inside.is_none() && !options.memory {
            return Ok(None);
        }
        let (samples, mut spans) = (model.samples(), HashMap::<_, OfSpan>::default());
        if options.inside.is_some() {
            let Some(samples) = samples.filter(|samples| samples.stacks.is_some()) else {
                let reason = model.space.warnings().iter().find_map(|warning| warning.strip_prefix(NO_STACKS));
                return Err(reason.map_or(SelectionError::NoStackSamples, |reason| {
                    SelectionError::StacksRefused(reason.trim_end_matches('.').into())
                }));
            };
            for (charge, index) in samples.stack_charges().iter().zip(0..) {
                if let Some(charge) = charge {
                    spans.entry(charge.span).or_default().stacks.push(index);
                }
            }
        }
        if options.memory {
            let with_heap = samples.and_then(|samples| Some((samples, samples.heap.as_ref()?)));
            let (samples, heap) = with_heap.ok_or(SelectionError::NoHeapSamples)?;
            for (allocation, charge) in heap.allocations.iter().zip(samples.heap_charges()) {
                let Some(charge) = charge else { continue };
                let (allocated, live) = if allocation.is_held { (0, allocation.bytes) } else { (allocation.bytes, 0) };
                let span = spans.entry(charge.span).or_default();
                span.bytes.add(Bytes::new(allocated, live, charge.is_inferred));
            }
        }
        Ok(Some(Self { spans, inside: None }))
    }

    /// Counts a selected span's stack samples if it `is_inside`, and returns its bytes.
    pub(super) fn take(&mut self, span: SpanId, is_inside: bool) -> Option<Bytes> {
        let own = self.spans.get(&span);
        if is_inside {
            self.inside.get_or_insert_default().extend(own.into_iter().flat_map(|own| &own.stacks));
        }
        own.map(|own| own.bytes)
    }
}
