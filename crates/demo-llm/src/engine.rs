//! Continuous batching: one thread admits requests between steps, and each decoding step serves all that are running.
//!
//! Every step consumes the link of each request that it serves, which is how `slowest` finds a request's work.
//! The activities that carry `request = id` are that request's parts.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use anyhow::{Context, Result};
use tokio::sync::mpsc::UnboundedSender;
use tracewright::{Activity, Link, activity, step, trace_me};

use crate::faults::Faults;
use crate::model::{Model, Sequence};

const MAX_BATCH: usize = 8;
const MAX_QUEUE: usize = 256;

/// The way in to the engine's thread.
pub struct Engine(SyncSender<Queued>);

struct Queued {
    job: Job,
    // In this order, so that the inner activity ends first.
    queue: Activity,
    first_token: Activity,
}

struct Job {
    id: u64,
    link: Link,
    sequence: Sequence,
    tokens_left: usize,
    /// Only the last token is sent with `true`.
    tokens: UnboundedSender<(u32, bool)>,
}

struct Running {
    job: Job,
    next_token: Activity,
    decode: Activity,
}

pub fn start(model: Model, faults: Arc<Faults>) -> Result<Engine> {
    let (jobs, queue) = sync_channel(MAX_QUEUE);
    let run = move || Worker { model, faults, steps: 0, running: Vec::new() }.run(&queue).expect("the model's pass");
    thread::Builder::new().name("engine".into()).spawn(run)?;
    Ok(Engine(jobs))
}

impl Engine {
    /// Each token of the answer goes to `tokens`, with whether it is the last.
    pub fn submit(
        &self,
        id: u64,
        prompt: Vec<u32>,
        max_tokens: usize,
        tokens: UnboundedSender<(u32, bool)>,
    ) -> Result<()> {
        let link = trace_me!("submit").produce();
        let first_token = activity!("first token", request = id);
        let queue = activity!("queue", request = id);
        let job = Job { id, link, sequence: Sequence::new(prompt), tokens_left: max_tokens, tokens };
        self.0.try_send(Queued { job, queue, first_token }).ok().context("the queue is full")
    }
}

struct Worker {
    model: Model,
    faults: Arc<Faults>,
    steps: u64,
    running: Vec<Running>,
}

impl Worker {
    fn run(mut self, queue: &Receiver<Queued>) -> Result<()> {
        loop {
            let admitted = match self.running.len() {
                0 => Some(queue.recv()?),
                MAX_BATCH => None,
                _ => queue.try_recv().ok(),
            };
            admitted.map_or(Ok(()), |queued| self.prefill(queued))?;
            if !self.running.is_empty() {
                self.decode()?;
            }
        }
    }

    fn prefill(&mut self, Queued { mut job, queue, first_token }: Queued) -> Result<()> {
        queue.stop();
        let prefill = activity!("prefill", request = job.id);
        self.step("prefill", &mut [&mut job])?;
        prefill.stop();
        first_token.stop();
        let is_finished = self.is_finished(&job);
        job.send_token(is_finished);
        if !is_finished {
            let decode = activity!("decode", request = job.id);
            self.running.push(Running { next_token: activity!("next token", request = job.id), decode, job });
        }
        Ok(())
    }

    fn decode(&mut self) -> Result<()> {
        let mut batch = std::mem::take(&mut self.running);
        self.step("decode", &mut batch.iter_mut().map(|running| &mut running.job).collect::<Vec<_>>())?;
        for Running { job, next_token, decode } in batch {
            next_token.stop();
            if self.is_finished(&job) {
                // A part has to end before its request does, or a viewer cannot draw it under the request.
                decode.stop();
                job.send_token(true);
            } else {
                job.send_token(false);
                self.running.push(Running { next_token: activity!("next token", request = job.id), decode, job });
            }
        }
        Ok(())
    }

    fn step(&mut self, phase: &str, jobs: &mut [&mut Job]) -> Result<()> {
        self.steps += 1;
        let tokens: usize = jobs.iter().map(|job| job.sequence.input.len()).sum();
        let step = step!("step", self.steps, phase = phase, tokens = tokens);
        jobs.iter().for_each(|job| step.consume(job.link));
        let _weights = self.faults.lock_weights();
        if phase == "decode" {
            self.faults.run_any_storm();
        }
        self.model.advance(&mut jobs.iter_mut().map(|job| &mut job.sequence).collect::<Vec<_>>())?;
        jobs.iter_mut().for_each(|job| job.tokens_left -= 1);
        Ok(())
    }

    fn is_finished(&self, job: &Job) -> bool {
        job.tokens_left == 0 || job.sequence.input == [self.model.config.eos_token_id] || job.tokens.is_closed()
    }
}

impl Job {
    /// A client that has gone is noticed after the next step.
    fn send_token(&self, is_last: bool) {
        let _ = self.tokens.send((self.sequence.input[0], is_last));
    }
}
