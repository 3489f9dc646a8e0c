//! A backend whose work runs later, on a worker with a clock of its own, shown
//! on a device plane under the layer that launched it.
//!
//! `cargo run --release -p tracewright --example device_queue [LOG_DIR]`

use std::error::Error;
use std::hint::black_box;
use std::thread;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use tracewright::{DeviceTimeline, Launch, Session, annotated_trace_me, step, trace_me};

enum Command {
    Run { launch: Launch, terms: u32 },
    Fence(Sender<()>),
}

fn main() -> Result<(), Box<dyn Error>> {
    let log_dir = std::env::args().nth(1).unwrap_or_else(|| "logs".into());
    // The device counts at 100 MHz, from a boot that was long ago.
    let boot = Instant::now();
    let clock = move || 7_000_000_000 + boot.elapsed().as_nanos() as u64 / 10;
    let timeline = DeviceTimeline::new("queue", clock);
    let (commands, queue) = unbounded();
    thread::spawn(move || run_device(&queue, clock));

    let session = Session::start()?;
    for n in 0..5 {
        let _step = step!("infer", n);
        let _model = annotated_trace_me!("model");
        for layer in 0..3 {
            let _layer = annotated_trace_me!(name: format!("layer {layer}"));
            for (kernel, terms) in [("gemm", 200_000), ("softmax", 40_000)] {
                commands.send(Command::Run { launch: timeline.launch(kernel), terms })?;
            }
        }
        let _span = trace_me!("synchronise");
        let (reached, fence) = bounded(1);
        commands.send(Command::Fence(reached))?;
        fence.recv()?;
    }
    let profile = session.stop()?;
    println!("{}\n\nSaved {}", profile.summary(), profile.save(log_dir)?.display());
    Ok(())
}

fn run_device(queue: &Receiver<Command>, clock: impl Fn() -> u64) {
    for command in queue {
        match command {
            Command::Run { launch, terms } => {
                let start = clock();
                black_box((1..terms).map(|term| f64::from(black_box(term)).ln()).sum::<f64>());
                launch.report("stream 0", start..clock());
            }
            Command::Fence(reached) => drop(reached.send(())),
        }
    }
}
