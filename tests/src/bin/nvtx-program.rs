//! Makes each kind of event for a tool that reads NVTX. With the argument `cost`, it times a span instead.

use std::hint::black_box;
use std::time::Instant;

use tracewright::{TraceMe, activity, annotated_trace_me, instant, step, trace_me};
use tracewright_tests::on_thread;
use tracing::trace_span;

const TIMED_SPANS: u32 = 200_000;

fn main() -> anyhow::Result<()> {
    let _guard = tracewright::init()?;
    if std::env::args().nth(1).as_deref() == Some("cost") {
        let began = Instant::now();
        (0..TIMED_SPANS).for_each(|_| drop(black_box(trace_me!("matmul"))));
        println!("A span takes {:?}.", began.elapsed() / TIMED_SPANS);
        return Ok(());
    }
    // A model makes its layers' spans once, as candle's do.
    let linear = trace_span!(target: "candle_nn", "linear");
    for number in [7, 8] {
        let _step = step!("infer", number, batch = 2);
        let _layer = annotated_trace_me!(name: format!("layer {number}"));
        linear.in_scope(|| instant!("cache miss"));
        let _too_verbose = trace_me!(level: 3, "copy");
    }
    let queued = activity!("queued", request = 1);
    on_thread("a worker with a long name", || {
        let _text = TraceMe::from_text(1, || "décode\0#token=5#");
        drop(queued);
        // These outlast several chunks.
        let _outer = trace_me!("outer");
        (0..20_000).for_each(|_| drop(trace_me!("many")));
    });
    on_thread("out of order", || {
        let (first, _second) = (trace_me!("first"), trace_me!("second"));
        drop(first);
        let _third = trace_me!("third");
    });
    on_thread("deep", || {
        let spans: Vec<_> = (0..70).map(|_| trace_me!("level")).collect();
        spans.into_iter().rev().for_each(drop);
    });
    on_thread("moved", || {
        let span = trace_span!(target: "candle_nn", "task");
        let id = span.id().expect("a span that is recorded");
        tracing::dispatcher::get_default(|dispatch| dispatch.enter(&id));
        on_thread("other", || tracing::dispatcher::get_default(|dispatch| dispatch.exit(&id)));
        let _next = trace_me!("next");
    });
    Ok(())
}
