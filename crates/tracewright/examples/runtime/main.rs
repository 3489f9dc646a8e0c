//! A small runtime with a backend, whose counters and statistics reach a profile, Prometheus and Arm's tools at once.
//!
//! `cargo run --release -p tracewright --example runtime --features arm,prometheus -- --help`

mod model;
mod npu;

use std::error::Error;
use std::fs::{self, File};
use std::hint::black_box;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use clap::Parser;
use tracewright::arm::import;
use tracewright::arm::service::{ProfilingOptions, ProfilingService};
use tracewright::counters::{CounterRegistry, CounterSpec};
use tracewright::prometheus::ScrapePage;
use tracewright::{CounterTracks, Session, Summary, stats, step};

use crate::model::Model;
use crate::npu::Npu;

const BURSTS: u64 = 10;
const REQUESTS_IN_A_BURST: u64 = 20;

#[derive(Parser)]
struct Arguments {
    /// Where to save the profile and the Arm capture file
    #[arg(default_value = "logs")]
    log_dir: PathBuf,
    /// Connect to gatord or `tracewright listen` as well, on this socket
    #[arg(long, num_args = 0..=1, default_missing_value = tracewright::arm::pipe::DEFAULT_SOCKET_NAME)]
    socket: Option<String>,
    /// Serve Prometheus on this port of 127.0.0.1, until Enter is pressed
    #[arg(long)]
    port: Option<u16>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let Arguments { log_dir, socket, port } = Arguments::parse();
    let page = ScrapePage::new().histogram_range(1e-5..=0.1);
    let session = Session::builder().profiler(CounterTracks::new()).start()?;

    let (service, npu) = (ProfilingService::builder().info("Example runtime").build(), Arc::new(Npu::default()));
    service.add_backend("Npu", npu.clone())?;
    let capture_file = log_dir.join("arm-capture.bin");
    fs::create_dir_all(&log_dir)?;
    service.configure(options(socket, capture_file.clone()))?;
    if !service.wait_until_active(Duration::from_secs(3)) {
        return Err(service.last_problem().unwrap_or("the tool did not answer".into()).into());
    }

    serve(&Model::load(&service, npu)?)?;

    service.disconnect();
    let profile = session.stop()?;
    println!("The session:\n{}\n", profile.summary());
    println!("What Arm's tools were sent:\n{}\n", Summary::of(&import::read(File::open(&capture_file)?)?));
    println!("saved {} and {}", profile.save(&log_dir)?.display(), capture_file.display());
    // A real server would listen from the start.
    if let Some(port) = port {
        let listener = page.listen(port)?;
        println!("serving http://{}/metrics", listener.address());
        io::stdin().read_line(&mut String::new())?;
    }
    Ok(())
}

fn options(socket: Option<String>, capture_file: PathBuf) -> ProfilingOptions {
    let mut options = ProfilingOptions::default();
    (options.enable_profiling, options.timeline_enabled) = (true, true);
    options.outgoing_capture_file = Some(capture_file);
    match socket {
        Some(name) => options.socket_name = name,
        None => (options.file_only, options.capture_period) = (true, Some(Duration::from_millis(10))),
    }
    options
}

fn serve(model: &Model) -> Result<(), Box<dyn Error>> {
    // Counters are declared once, and then updated through handles.
    let registry = CounterRegistry::global();
    registry.register_category("Server")?;
    let waiting = registry.register_counter(CounterSpec::absolute("Server", "Waiting", "Requests in the queue"))?;
    let received = registry.register_counter(CounterSpec::delta("Server", "Received", "Input read").units("bytes"))?;

    for burst in 0..BURSTS {
        waiting.add(REQUESTS_IN_A_BURST.cast_signed());
        thread::sleep(Duration::from_millis(15));
        for request in burst * REQUESTS_IN_A_BURST..(burst + 1) * REQUESTS_IN_A_BURST {
            let (_step, began, input) = (step!("request", request), Instant::now(), vec![1.0; 784]);
            received.add(size_of_val(&input[..]) as i64);
            black_box(model.run(request, input));
            waiting.subtract(1);
            // Statistics need only a key.
            stats().increment_counter("requests.processed", 1);
            stats().add_time_series_value("request.duration.seconds", began.elapsed().as_secs_f64());
        }
    }
    Ok(())
}
