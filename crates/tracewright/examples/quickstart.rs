//! Profiles a small network that two workers serve from a queue.
//!
//! `cargo run --release -p tracewright --example quickstart [LOG_DIR]`

use std::error::Error;
use std::thread;

use crossbeam_channel::{Receiver, Sender, bounded};
use tracewright::{Link, Session, step, trace_me};

const WIDTH: usize = 192;
const ROWS: usize = 16;
const LAYERS: usize = 3;
const WORKERS: usize = 2;

struct Job {
    rows: Vec<f32>,
    link: Link,
}

fn main() -> Result<(), Box<dyn Error>> {
    let log_dir = std::env::args().nth(1).unwrap_or_else(|| "logs".into());
    let weights: Vec<_> = (0..LAYERS).map(|layer| wave(layer, WIDTH * WIDTH)).collect();

    let session = Session::start()?;
    let checksum = serve(&weights)?;
    let profile = session.stop()?;

    println!("{}\n", profile.summary());
    println!("Served 50 batches (checksum {checksum:.3}) and saved {}", profile.save(&log_dir)?.display());
    println!("Open it with: xprof --logdir {}", shlex::try_quote(&log_dir)?);
    Ok(())
}

fn serve(weights: &[Vec<f32>]) -> Result<f32, Box<dyn Error>> {
    let ((jobs, queue), (replies, answers)) = (bounded(WORKERS), bounded(WORKERS));
    thread::scope(|scope| {
        for worker in 0..WORKERS {
            let (queue, replies) = (queue.clone(), replies.clone());
            thread::Builder::new()
                .name(format!("worker {worker}"))
                .spawn_scoped(scope, move || work(weights, &queue, &replies))?;
        }
        let (jobs, mut checksum) = (jobs, 0.0);
        for batch in 0..50 {
            let _step = step!("batch", batch);
            for shard in 0..WORKERS {
                let span = trace_me!("prepare", shard = shard);
                jobs.send(Job { rows: wave(batch * WORKERS + shard, ROWS * WIDTH), link: span.produce() })?;
            }
            let _span = trace_me!("wait");
            checksum += answers.iter().take(WORKERS).sum::<f32>();
        }
        Ok(checksum)
    })
}

fn work(weights: &[Vec<f32>], queue: &Receiver<Job>, replies: &Sender<f32>) {
    for Job { mut rows, link } in queue {
        let forward = trace_me!("forward", rows = ROWS);
        forward.consume(link);
        for (index, weights) in weights.iter().enumerate() {
            let _layer = trace_me!("layer", index = index);
            rows = matmul(&rows, weights);
            activate(&mut rows);
        }
        drop(forward);
        if replies.send(rows.iter().sum()).is_err() {
            return;
        }
    }
}

fn matmul(rows: &[f32], weights: &[f32]) -> Vec<f32> {
    let _span = trace_me!("matmul", m = ROWS, n = WIDTH, dtype = "f32");
    let dot = |row: &[f32], column: &[f32]| row.iter().zip(column).map(|(a, b)| a * b).sum::<f32>();
    rows.chunks(WIDTH).flat_map(|row| weights.chunks(WIDTH).map(move |column| dot(row, column))).collect()
}

fn activate(rows: &mut [f32]) {
    let _span = trace_me!("tanh");
    rows.iter_mut().for_each(|value| *value = value.tanh());
}

fn wave(seed: usize, len: usize) -> Vec<f32> {
    (0..len).map(|index| ((seed * 31 + index) as f32).sin() / 8.0).collect()
}
