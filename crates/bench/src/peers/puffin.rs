//! puffin, which has no layer for `tracing`.
//!
//! It runs inside one outer scope, which spares it a lock for each span.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::Result;

use super::verified;
use crate::measure::{Job, Measurements, TEXT, nanos_each};

pub fn spans<const ARGUMENTS: bool>(job: &Job<'_>) -> Result<Measurements> {
    let found = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&found);
    puffin::set_scopes_on(true);
    puffin::GlobalProfiler::lock().add_sink(Box::new(move |frame| {
        counter.fetch_add(frame.meta().num_scopes, Relaxed);
    }));
    let text = black_box(TEXT);
    let each = {
        // Outside any scope, puffin would hand each span over under a lock.
        puffin::profile_scope!("all");
        nanos_each(job.spans, |index| {
            if ARGUMENTS {
                puffin::profile_scope!("matmul", format!("m={index},n={},path={text}", 512));
            } else {
                puffin::profile_scope!("matmul");
            }
        })
    };
    puffin::GlobalProfiler::lock().new_frame();
    verified(job, each, found.load(Relaxed) - 1)
}
