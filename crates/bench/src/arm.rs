//! What the profiling service's timeline costs the thread that runs inferences.

use std::fs::File;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tracewright::arm::import;
use tracewright::arm::service::{ProfilingOptions, ProfilingService};

use crate::measure::{Job, Measurements, measurements, millis_since, nanos_each};

const LAYERS: u64 = 100;

pub fn timeline(job: &Job<'_>) -> Result<Measurements> {
    let service = ProfilingService::builder().build();
    service.initialise()?;
    let mut network = service.network("bench");
    let layer = network.layer("matmul", &[]);
    let (workload, network) = (network.workload(layer, "Cpu"), network.load());
    let infer = |_| {
        let inference = network.inference();
        (0..LAYERS).for_each(|_| drop(inference.execute(std::hint::black_box(workload))));
    };
    let off = nanos_each(job.spans / LAYERS, infer) / LAYERS as f64;

    let (file, mut options) = (job.scratch.join("capture"), ProfilingOptions::default());
    (options.enable_profiling, options.timeline_enabled, options.file_only) = (true, true, true);
    (options.outgoing_capture_file, options.queue_bytes) = (Some(file.clone()), usize::MAX);
    service.configure(options)?;
    ensure!(service.wait_until_active(Duration::from_secs(10)));
    let on = nanos_each(job.spans / LAYERS, infer) / LAYERS as f64;
    service.disconnect();

    let start = Instant::now();
    let space = import::read(File::open(&file)?)?;
    let import = millis_since(start);
    let events = space.planes()[0].lines().flat_map(|line| line.events());
    ensure!(events.filter(|event| event.name() == "matmul").count() as u64 == job.spans);
    Ok(measurements([("execution ns", on), ("execution, off ns", off), ("import ms", import)]))
}
