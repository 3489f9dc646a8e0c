//! Kernels whose recorded ends cannot be true.
//!
//! A GPU's stream runs its launches in order, so a kernel cannot outlast one that was launched after it. Neighbours do
//! overlap a little, and the kernels of one graph may run side by side.
//!
//! ```text
//! recorded   [attention.......................................]
//!                   [gemm] [gemm]
//! counted    [attn.][gemm] [gemm]
//! ```

use tracewright_xplane::internal::Marks;

use super::{Duty, Kind, Span, SpanTable};
use crate::ids::SpanId;

/// A kernel must outlast the next one by 100 µs, which is far more than a GPU's clock errs by.
const LEAST_OVERRUN_PS: i64 = 100_000_000;

/// Each such kernel, with the time from its start to that of the next on its stream.
pub(super) fn find(table: &SpanTable<'_>) -> Vec<(SpanId, u64)> {
    let (mut overruns, mut marks) = (Vec::new(), Marks::default());
    let mut launch = |work: Span<'_>| {
        work.read_marks(&mut marks);
        marks.consumes.last().copied()
    };
    let streams = table.threads.iter().filter(|thread| thread.duty == Duty::Stream);
    for stream in streams.filter(|stream| stream.plane.name().starts_with("/device:GPU:")) {
        for (work, next) in table.spans_of(stream).zip(table.spans_of(stream).skip(1)) {
            if work.duration_ps() < LEAST_OVERRUN_PS as u64 || [work.kind(), next.kind()] != [Kind::Nested; 2] {
                continue;
            }
            let (own, later) = (work.picos(), next.picos());
            if !later.is_empty()
                && own.end.saturating_sub(later.end) >= LEAST_OVERRUN_PS
                && launch(work).zip(launch(next)).is_some_and(|(own, later)| own != later)
            {
                overruns.push((work.id, later.start.abs_diff(own.start)));
            }
        }
    }
    overruns
}
