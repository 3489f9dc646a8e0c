//! The queue, and the thread that takes batches from it.

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};
use tracewright::{Link, stats, step, trace_me};

use crate::model::Model;

const MAX_BATCH: usize = 4;
/// How long the first of a batch waits for company.
const LINGER: Duration = Duration::from_millis(1);

struct Job {
    input: Vec<f32>,
    /// Ties the batch to the request, which is how `slowest` finds the queue wait and the layers.
    link: Link,
    reply: Sender<Vec<f32>>,
}

#[derive(Clone)]
pub struct Queue(Sender<Job>);

pub struct Batcher(Receiver<Job>);

pub fn queue() -> (Queue, Batcher) {
    let (jobs, waiting) = bounded(64);
    (Queue(jobs), Batcher(waiting))
}

impl Queue {
    pub fn infer(&self, input: Vec<f32>) -> Vec<f32> {
        let (reply, answer) = bounded(1);
        {
            let span = trace_me!("enqueue");
            self.0.send(Job { input, link: span.produce(), reply }).expect("a batcher");
        }
        let _span = trace_me!("await reply");
        answer.recv().expect("a reply")
    }
}

impl Batcher {
    pub fn run(self, mut model: Model) {
        for (number, first) in self.0.iter().enumerate() {
            let mut jobs = self.gather(first);
            stats().set_counter("queue.depth", self.0.len() as i64);
            stats().add_time_series_value("batch.size", jobs.len() as f64);

            let batch = step!("batch", number, size = jobs.len());
            jobs.iter().for_each(|job| batch.consume(job.link));
            model.forward(jobs.iter_mut().map(|job| &mut job.input).collect());
            drop(batch);
            jobs.into_iter().for_each(|job| drop(job.reply.send(job.input)));
        }
    }

    fn gather(&self, first: Job) -> Vec<Job> {
        let (_span, deadline) = (trace_me!("gather"), Instant::now() + LINGER);
        let others = std::iter::from_fn(|| self.0.recv_deadline(deadline).ok());
        [first].into_iter().chain(others).take(MAX_BATCH).collect()
    }
}
