//! Which spans held the heap at one moment, such as its peak or the end of a process.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tracewright_model::internal::{PathId, Paths};
use tracewright_record::internal::{Heap, Holding};

use crate::SpanPath;
use crate::text::{self, Label, Page, Table, bytes, percent};

const MAX_HOLDERS_SHOWN: usize = 8;

/// The memory that the spans of one path held at some moment.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct HeldBytes {
    /// From the outermost span on its thread.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub path: SpanPath,
    /// Without its children's.
    pub bytes: u64,
    /// The part of them that other threads allocated, and that is inferred to be for these spans.
    pub inferred_bytes: u64,
}

impl HeldBytes {
    /// The paths that have any of `figure`, greatest first.
    pub(crate) fn all(heap: &Heap, figure: fn(&Holding) -> u64) -> Vec<Self> {
        let (mut paths, mut sums) = (Paths::default(), BTreeMap::<PathId, (u64, u64)>::new());
        for holding in heap.holdings.iter().filter(|holding| figure(holding) > 0) {
            let names = heap.paths.spelled(holding.holder.path).into_iter();
            let Some(path) = names.fold(None, |path, name| Some(paths.child(path, name))) else { continue };
            let (bytes, inferred_bytes) = sums.entry(path).or_default();
            *bytes = bytes.saturating_add(figure(holding));
            if holding.holder.is_inferred {
                *inferred_bytes = inferred_bytes.saturating_add(figure(holding));
            }
        }
        let paths = paths.finish();
        let held = sums.into_iter().map(|(path, (bytes, inferred_bytes))| Self {
            path: paths.get(path),
            bytes,
            inferred_bytes,
        });
        let mut held: Vec<_> = held.collect();
        held.sort_by_key(|held| Reverse(held.bytes));
        held
    }

    /// A table of the greatest, and of what they leave of `whole`.
    pub(crate) fn write_all(all: &[Self], whole: u64, page: &mut Page) {
        let mut table = Table::new([("held", 0), ("share", 1), ("inferred", 2)], "path");
        let cells = |part: u64, inferred: u64| {
            [bytes(part), percent((part as f64 / whole.max(1) as f64).min(1.0)), share_or_nothing(inferred, part)]
        };
        for held in all.iter().take(MAX_HOLDERS_SHOWN) {
            table.row(text::PLAIN, cells(held.bytes, held.inferred_bytes), Label::path(&held.path));
        }
        table.more(all.len().saturating_sub(MAX_HOLDERS_SHOWN));
        let rest = all.iter().fold(whole, |rest, held| rest.saturating_sub(held.bytes));
        if rest > 0 {
            table.row(text::FAINT, cells(rest, 0), Label::name("(outside spans, or from before the recording)"));
        }
        table.write(page);
    }
}

pub(crate) fn share_or_nothing(part: u64, whole: u64) -> String {
    if part > 0 { percent(part as f64 / whole as f64) } else { String::new() }
}
