//! A server that saves three snapshots, each of which has all that the one before it has.
//!
//! Its arguments are a log folder and the milliseconds that a forward pass computes for.

use std::error::Error;
use std::time::{Duration, Instant};
use std::{env, thread};

use tracewright::{FlightRecorder, activity, trace_me};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, log_dir, millis] = &env::args().collect::<Vec<_>>()[..] else { return Err("expected LOGS MILLIS".into()) };
    let (forward, recorder) =
        (Duration::from_millis(millis.parse()?), FlightRecorder::builder().sample_hz(999).start()?);
    let _running = activity!("run");
    for id in 1..=30_u64 {
        let is_slow = id % 10 == 5;
        let request = activity!("request", id = id, tenant = if is_slow { "acme" } else { "other" });
        let serving = trace_me!("serve");
        serving.consume(request.produce());
        if is_slow {
            let _lock = trace_me!("lock");
            thread::sleep(Duration::from_millis(200));
        }
        let (pass, began) = (trace_me!("forward"), Instant::now());
        while began.elapsed() < forward {}
        drop((pass, serving, request));
        if id % 10 == 0 {
            recorder.snapshot()?.save(log_dir)?;
        }
    }
    Ok(())
}
