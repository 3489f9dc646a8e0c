//! Spans for async code, where a guard cannot be held across an `.await`: one span for each poll.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

/// Records each poll of a future as a span on the thread that polls it.
///
/// ```
/// use tracewright_traceme::{TracePolls, trace_me};
///
/// async fn handle(request: u64) { /* ... */ }
///
/// let task = handle(7).trace_polls(|| trace_me!("handle", request = 7));
/// fn spawn(_: impl Future + Send) {}
/// spawn(task);
/// ```
///
/// For the time from first poll to completion, waits included, hold an
/// [`Activity`](crate::Activity) in the future instead.
pub trait TracePolls: Future + Sized {
    /// Calls `open` before each poll and drops its guard afterwards.
    fn trace_polls<O: FnMut() -> G, G>(self, open: O) -> Traced<Self, O> {
        Traced { future: self, open }
    }
}

impl<F: Future> TracePolls for F {}

pin_project_lite::pin_project! {
    /// The future of [`TracePolls::trace_polls`].
    #[must_use = "futures do nothing unless polled"]
    pub struct Traced<F, O> {
        #[pin]
        future: F,
        open: O,
    }
}

impl<F: Future, O: FnMut() -> G, G> Future for Traced<F, O> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let _span = (this.open)();
        this.future.poll(context)
    }
}

impl<F, O> fmt::Debug for Traced<F, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Traced").finish_non_exhaustive()
    }
}
