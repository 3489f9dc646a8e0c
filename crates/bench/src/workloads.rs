//! Programs whose captures the command is measured on. Each runs in a process of its own.

use std::future::poll_fn;
use std::path::Path;
use std::pin::Pin;
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};
use std::thread;

use anyhow::{Result, anyhow, ensure};
use tracewright::{Activity, Link, Session, TracingBridge, activity, step, trace_me};
use tracing::{Instrument, info_span};

use crate::measure::TEXT;
use crate::sampled_profile;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Workload {
    /// Steps of 100 spans that do nothing
    Plain,
    /// The same, with three arguments on each innermost span
    Arguments,
    /// Requests with an argument, each of which waits in a queue and is linked to such a step
    Requests,
    /// The manual's continuous batching, with 64 requests in a batch
    Batching,
    /// Instrumented futures, 16 at a time
    Async,
    /// Requests that a handler passes to one of four workers
    Crossing,
    /// Steps whose spans have 90,000 names
    Names,
    /// Steps in which every span has a path of its own
    Paths,
    /// Stack samples, on one thread for every 200 steps that are asked for
    Samples,
}

pub const SPANS_A_STEP: u64 = 100;
/// Each has 11 spans, which with their step make [`SPANS_A_STEP`].
const LAYERS: u64 = 9;

const BATCH: usize = 64;
const TASKS: u64 = 16;
const WORKERS: usize = 4;
const NAMES: u64 = 90_000;

/// Records about [`SPANS_A_STEP`] events for each of `steps`.
pub fn capture(workload: Workload, steps: u64, log_dir: &Path) -> Result<()> {
    if workload == Workload::Samples {
        return sampled_profile::save((steps / 200) as u32, log_dir);
    }
    let session = Session::builder().memory_budget(usize::MAX).start()?;
    match workload {
        Workload::Plain | Workload::Arguments => {
            for n in 0..steps {
                let _step = step!("infer", n, tenant = n % 50);
                empty_pass(workload == Workload::Arguments, LAYERS);
            }
        }
        Workload::Requests => (0..steps).for_each(request),
        Workload::Batching => batches(steps * SPANS_A_STEP),
        Workload::Async => futures(steps * SPANS_A_STEP)?,
        Workload::Crossing => handlers_and_workers(steps * SPANS_A_STEP)?,
        _ => many_names(steps, workload == Workload::Paths),
    }
    let profile = session.stop()?;
    ensure!(profile.lost_events() == 0, "events were lost");
    profile.save(log_dir)?;
    Ok(())
}

/// Its own spans take the place of one layer.
fn request(id: u64) {
    let request = activity!("request", request = id, tokens = id % 50 + 1);
    let link = request.produce();
    drop(activity!("queue", request = id));
    let step = step!("infer", id);
    step.consume(link);
    empty_pass(false, LAYERS - 1);
    (0..9).for_each(|_| trace_me!("sample").stop());
}

fn empty_pass(has_arguments: bool, layers: u64) {
    for layer in 0..layers {
        let _layer = trace_me!("layer");
        for block in ["attention", "feed-forward"] {
            let _block = trace_me!(name: block);
            for name in ["matmul", "activation", "matmul", "norm"] {
                drop(if has_arguments {
                    trace_me!(name: name, m = layer, n = 512, path = TEXT)
                } else {
                    trace_me!(name: name)
                });
            }
        }
    }
}

/// A request that is being decoded. Its activities end in the order of these fields.
struct Job {
    id: u64,
    link: Link,
    tokens_left: u64,
    _decode: Activity,
    _request: Activity,
}

fn batches(events: u64) {
    let (mut batch, mut requests, mut steps) = (Vec::<Job>::new(), 0_u64, 0_u64..);
    // A step has two events for each request, and takes up about two new requests of six events.
    for _ in 0..events / (2 * BATCH as u64 + 14) {
        while batch.len() < BATCH {
            let (id, tokens) = (requests, 8 + requests * 7919 % 49);
            requests += 1;
            let request = activity!("request", request = id, tokens = tokens);
            let link = request.produce();
            let first_token = activity!("first token", request = id);
            activity!("queue", request = id).stop();
            let prefill = activity!("prefill", request = id);
            step!("step", steps.next().unwrap_or(0), phase = "prefill", tokens = tokens).consume(link);
            drop((prefill, first_token));
            let _decode = activity!("decode", request = id);
            batch.push(Job { id, link, tokens_left: tokens, _decode, _request: request });
        }
        let next_tokens: Vec<_> = batch.iter().map(|job| activity!("next token", request = job.id)).collect();
        let step = step!("step", steps.next().unwrap_or(0), phase = "decode", tokens = BATCH);
        for job in &mut batch {
            step.consume(job.link);
            trace_me!("take").consume(job.link);
            job.tokens_left -= 1;
        }
        trace_me!("forward").stop();
        drop((step, next_tokens));
        batch.retain(|job| job.tokens_left > 0);
    }
}

/// A request has eleven events: two lifetimes, six polls and three plain spans.
fn futures(events: u64) -> Result<()> {
    TracingBridge::new().install()?;
    let pause = || {
        let mut has_paused = false;
        poll_fn(move |_| if std::mem::replace(&mut has_paused, true) { Poll::Ready(()) } else { Poll::Pending })
    };
    let handle = |id: u64| -> Pin<Box<dyn Future<Output = ()>>> {
        let body = async move {
            trace_me!("tokenize").stop();
            pause().instrument(info_span!("queue")).await;
            trace_me!("forward").stop();
            trace_me!("reply").stop();
        };
        Box::pin(body.instrument(info_span!("request", id, tokens = id % 50 + 1)))
    };
    let mut context = Context::from_waker(Waker::noop());
    for first in (0..events / 11).step_by(TASKS as usize) {
        let mut tasks: Vec<_> = (first..first + TASKS).map(handle).collect();
        while !tasks.is_empty() {
            tasks.retain_mut(|task| task.as_mut().poll(&mut context).is_pending());
        }
    }
    Ok(())
}

/// A request has eight events.
fn handlers_and_workers(events: u64) -> Result<()> {
    let work = |jobs: mpsc::Receiver<(Activity, Activity, Link)>| {
        for (_request, queue, link) in jobs {
            queue.stop();
            let run = trace_me!("run");
            run.consume(link);
            for name in ["tokenize", "forward", "sample", "reply"] {
                trace_me!(name: name).stop();
            }
        }
    };
    thread::scope(|scope| {
        let mut queues = Vec::new();
        for _ in 0..WORKERS {
            let (queue, jobs) = mpsc::sync_channel(16);
            queues.push(queue);
            scope.spawn(move || work(jobs));
        }
        for (id, worker) in (0..events / 8).zip(queues.iter().cycle()) {
            let request = activity!("request", request = id, tokens = id % 50 + 1);
            let link = request.produce();
            trace_me!("parse", request = id).stop();
            worker.send((request, activity!("queue", request = id), link)).map_err(|_| anyhow!("a worker died"))?;
        }
        Ok(())
    })
}

/// With `has_own_paths`, the two outer spans of a step have a pair of names that no other step has.
fn many_names(steps: u64, has_own_paths: bool) {
    let names: Vec<_> = (0..NAMES).map(|n| format!("/model/layers.{}/op_{n}", n / 100)).collect();
    let span = |n: u64| trace_me!(name: &names[(n % NAMES) as usize]);
    for n in 0..steps {
        let _step = step!("infer", n, tenant = n % 50);
        if has_own_paths {
            let _outer = span(n / 300);
            let _inner = span(n % 300);
            (3..SPANS_A_STEP).for_each(|child| span(child).stop());
        } else {
            (1..SPANS_A_STEP).for_each(|child| span(n * SPANS_A_STEP + child).stop());
        }
    }
}
