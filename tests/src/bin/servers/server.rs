//! Serves requests as a plan says, and times each.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tracewright::{Link, activity, step, trace_me};
use tracing::{Instrument, Span, info_span};

use crate::faults::{self, compute};
use crate::plan::{Fault, Plan, Style, Work};

const HEALTH: &str = "/health";

/// One request, and what it took.
#[derive(Clone, Debug)]
pub struct Served {
    pub id: u64,
    pub began: Instant,
    pub took: Duration,
}

pub struct Server {
    plan: Plan,
    runtime: Option<Runtime>,
    jobs: mpsc::Sender<Job>,
    last_id: AtomicU64,
    pub served: Mutex<Vec<Served>>,
}

struct Job {
    faults: Vec<(Fault, Duration)>,
    link: Link,
    span: Option<Span>,
    done: oneshot::Sender<()>,
}

impl Server {
    pub fn start(plan: &Plan) -> Result<Arc<Self>> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let queue = Arc::new(Mutex::new(queue));
        for _ in 0..if plan.work == Work::Inline { 0 } else { plan.pool_threads } {
            let (plan, queue) = (plan.clone(), Arc::clone(&queue));
            thread::Builder::new().name("worker".into()).spawn(move || {
                let next = || queue.lock().ok()?.recv().ok();
                while let Some(Job { faults, link, span, done }) = next() {
                    let is_linked = plan.work == Work::LinkedWorker;
                    let batch = (is_linked && span.is_none()).then(|| trace_me!("batch"));
                    batch.iter().for_each(|batch| batch.consume(link));
                    let entered = span.map(Span::entered);
                    work(&plan, &faults, is_linked);
                    drop((entered, batch));
                    let _ = done.send(());
                }
            })?;
        }
        let runtime = (plan.async_workers > 0)
            .then(|| Builder::new_multi_thread().worker_threads(plan.async_workers).enable_all().build());
        let (last_id, served) = Default::default();
        Ok(Arc::new(Self { plan: plan.clone(), runtime: runtime.transpose()?, jobs, last_id, served }))
    }

    /// Makes one request, waits for it and returns its id. A health check has no work, and is not timed.
    pub fn ask(self: &Arc<Self>, is_health_check: bool, faults: &[(Fault, Duration)]) -> u64 {
        let (id, faults) = (self.last_id.fetch_add(1, Relaxed), faults.to_vec());
        let route = if is_health_check { HEALTH } else { "/infer" };
        let timed = match &self.runtime {
            Some(runtime) => {
                runtime.block_on(runtime.spawn(Arc::clone(self).in_task(id, route, faults))).expect("a task works")
            }
            None => self.on_thread(id, route, faults),
        };
        if !is_health_check {
            self.served.lock().expect("no holder panics").push(timed);
        }
        id
    }

    fn on_thread(&self, id: u64, route: &'static str, faults: Vec<(Fault, Duration)>) -> Served {
        let (style, began) = (self.plan.style, Instant::now());
        let _span = self.span(id, route).entered();
        let step = (style == Style::Step).then(|| step!("request", id, id = id, route = route));
        let activity = matches!(style, Style::Activity | Style::TracingAndActivity)
            .then(|| activity!("request", id = id, route = route));
        if route != HEALTH {
            thread::sleep(self.plan.usual_sleep);
            let link =
                || step.as_ref().map(|step| step.produce()).or(activity.as_ref().map(|activity| activity.produce()));
            if let Some(done) = self.submit(faults, link) {
                done.blocking_recv().expect("the worker answers");
            }
        }
        Served { id, began, took: began.elapsed() }
    }

    async fn in_task(self: Arc<Self>, id: u64, route: &'static str, faults: Vec<(Fault, Duration)>) -> Served {
        let (began, span) = (Instant::now(), self.span(id, route));
        let serve = async {
            let activity = (self.plan.style != Style::Tracing).then(|| activity!("request", id = id, route = route));
            if route == HEALTH {
                return;
            }
            if !self.plan.usual_sleep.is_zero() {
                tokio::time::sleep(self.plan.usual_sleep).await;
            }
            for &(fault, time) in &faults {
                faults::in_task(fault, time, self.plan.async_workers).await.expect("the fault works");
            }
            if let Some(done) = self.submit(faults, || activity.as_ref().map(|activity| activity.produce())) {
                done.await.expect("the worker answers");
            }
        };
        serve.instrument(span).await;
        Served { id, began, took: began.elapsed() }
    }

    fn span(&self, id: u64, route: &'static str) -> Span {
        if matches!(self.plan.style, Style::Tracing | Style::TracingAndActivity) {
            info_span!("request", id, route)
        } else {
            Span::none()
        }
    }

    /// Does the work at once, or hands it on and returns what tells of its end.
    fn submit(
        &self,
        faults: Vec<(Fault, Duration)>,
        link: impl FnOnce() -> Option<Link>,
    ) -> Option<oneshot::Receiver<()>> {
        if self.plan.work == Work::Inline {
            work(&self.plan, &faults, true);
            return None;
        }
        let (is_linked, (done, is_done)) = (self.plan.work == Work::LinkedWorker, oneshot::channel());
        let link = is_linked.then(link).flatten();
        let span = (is_linked && link.is_none()).then(|| info_span!("batch"));
        self.jobs.send(Job { faults, link: link.unwrap_or_default(), span, done }).expect("the workers live");
        Some(is_done)
    }
}

fn work(plan: &Plan, faults: &[(Fault, Duration)], may_have_span: bool) {
    let has_span = may_have_span && plan.has_inner_span;
    let _of_tracing = (has_span && plan.style == Style::Tracing).then(|| info_span!("forward").entered());
    let _own = (has_span && plan.style != Style::Tracing).then(|| trace_me!("forward"));
    compute(plan.service / 2);
    for &(fault, time) in faults {
        faults::in_work(fault, time).expect("the fault works");
    }
    compute(plan.service / 2);
}
