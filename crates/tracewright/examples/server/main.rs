//! A batching server under load, with one planted stall that its flight recorder catches.
//!
//! `cargo run --release -p tracewright --example server --features prometheus,remote -- --help`

mod batcher;
mod model;

use std::error::Error;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use clap::Parser;
use tracewright::prometheus::ScrapePage;
use tracewright::remote::CaptureService;
use tracewright::{CounterTracks, FlightRecorder, Triggers, stats, trace_me};

use crate::batcher::Queue;
use crate::model::{Model, WIDTH};

const CLIENTS: u64 = 6;
const SLOW_REQUEST: Duration = Duration::from_millis(400);

#[derive(Parser)]
struct Arguments {
    /// Where to save the snapshot of a slow request
    #[arg(default_value = "logs")]
    log_dir: PathBuf,
    /// How long to serve
    #[arg(long, value_parser = humantime::parse_duration, default_value = "3s")]
    duration: Duration,
    /// When one layer loses its weights
    #[arg(long, value_parser = humantime::parse_duration, default_value = "1s")]
    stall_after: Duration,
    /// The port of 127.0.0.1 for XProf's captures; 0 picks one
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// The same for Prometheus
    #[arg(long, default_value_t = 0)]
    metrics_port: u16,
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Arguments::parse();
    let triggers = Triggers::saving_in(&arguments.log_dir).slow_span("request", SLOW_REQUEST);
    let _recorder = FlightRecorder::builder().triggers(triggers).start()?;
    let captures =
        CaptureService::new().session(|session| session.profiler(CounterTracks::new())).listen(arguments.port)?;
    let metrics = ScrapePage::new().histogram_range(1e-4..=16.0).listen(arguments.metrics_port)?;
    println!("waiting for captures on {}", captures.address());
    println!("serving http://{}/metrics", metrics.address());

    let (started, (queue, batcher)) = (Instant::now(), batcher::queue());
    let model = Model::new(started + arguments.stall_after);
    thread::scope(|scope| {
        thread::Builder::new().name("batcher".into()).spawn_scoped(scope, || batcher.run(model))?;
        for client in 0..CLIENTS {
            let (queue, end) = (queue.clone(), started + arguments.duration);
            thread::Builder::new()
                .name(format!("handler {client}"))
                .spawn_scoped(scope, move || load(client, &queue, end))?;
        }
        drop(queue);
        Ok(())
    })
}

/// One client's requests, each sent a moment after the last was answered.
fn load(client: u64, queue: &Queue, end: Instant) {
    for id in (client..).step_by(CLIENTS as usize).take_while(|_| Instant::now() < end) {
        handle(id, queue);
        thread::sleep(Duration::from_micros(2000 + 500 * (id % 7)));
    }
}

fn handle(id: u64, queue: &Queue) {
    let (_request, began) = (trace_me!("request", id = id), Instant::now());
    let input = {
        let _span = trace_me!("tokenize");
        (0..WIDTH).map(|index| ((id + index as u64) % 17) as f32).collect()
    };
    queue.infer(input);
    stats().increment_counter("requests.processed", 1);
    stats().add_time_series_value("request.duration.seconds", began.elapsed().as_secs_f64());
}
