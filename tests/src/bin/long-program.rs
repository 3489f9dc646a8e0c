//! A server that runs for longer than its recording's memory lasts, with stalls planted at random times.
//!
//! `long-program capture|ring|crash FOLDER SPANS BUDGET_MIB` saves a profile, or is killed with its ring in `FOLDER`. It
//! prints the truth as lines of a key and numbers: its requests, their percentiles by its own clock, each stall's
//! request and layer, and its resident memory in KiB after each tenth of the run.

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{env, fs, process, thread};

use tracewright::{FlightRecorder, Session, trace_me};

/// With fewer, reading the system's clock would be a notable part of a request.
const LAYERS: u64 = 49;
const STALLS: usize = 10;
const STALL: Duration = Duration::from_millis(120);
/// The percentiles are those of about so many requests, chosen at random.
const MOST_TIMED: u64 = 200_000;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [mode, folder, spans, mebibytes] = &arguments[..] else {
        return Err("give a mode, a folder, spans and MiB".into());
    };
    let (requests, budget) = (spans.parse::<u64>()? / (1 + 2 * LAYERS), mebibytes.parse::<usize>()? << 20);
    match mode.as_str() {
        "capture" => {
            let session = Session::builder().memory_budget(budget).start()?;
            serve(requests);
            session.stop()?.save(folder)?;
        }
        "ring" => {
            let recorder = FlightRecorder::builder().memory_budget(budget).start()?;
            serve(requests);
            recorder.snapshot()?.save(folder)?;
        }
        _ => {
            let _recorder = FlightRecorder::builder().memory_budget(budget).ring_file_in(folder).start()?;
            serve(requests);
            process::abort();
        }
    }
    Ok(())
}

fn serve(requests: u64) {
    let mut state = u64::from(process::id());
    let mut random = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        state >> 24
    };
    // One stall is somewhere in each tenth of the run.
    let tenth = requests / STALLS as u64;
    let stalls: Vec<_> = (0..STALLS as u64).map(|part| (part * tenth + random() % tenth, random() % 2 == 0)).collect();
    // The list is resident from the start, so that whatever grows is the recorder's.
    let (mut nanos, mut resident) = (vec![1; 2 * MOST_TIMED as usize], Vec::new());
    nanos.clear();
    for id in 0..requests {
        let stall = stalls.get((id / tenth) as usize).filter(|(stalled, _)| *stalled == id);
        // Before a crash, the ring itself has the requests after the last pause.
        if stall.is_some() || id == requests - tenth / 2 {
            let_recorder_catch_up();
        }
        // Most of the run is slower than its start, so its first requests do not stand for it.
        let work = (if id > requests / 3 { 30 } else { 5 }) + random() % 8;
        let is_timed = random() % requests.div_ceil(MOST_TIMED) == 0;
        let request = trace_me!("request", id = id);
        let began = is_timed.then(Instant::now);
        for layer in 0..LAYERS {
            let _layer = trace_me!("layer");
            let is_stalled = |in_matmul: bool| layer == 4 && stall.is_some_and(|stall| stall.1 == in_matmul);
            if is_stalled(false) {
                thread::sleep(STALL);
            }
            let _matmul = trace_me!("matmul");
            black_box((0..work).fold(id, |sum, step| black_box(sum ^ step)));
            if is_stalled(true) {
                thread::sleep(STALL);
            }
        }
        let took = began.map(|began| began.elapsed());
        drop(request);
        nanos.extend(took.map(|took| took.as_nanos()));
        if (id + 1) % tenth == 0 {
            resident.push(resident_kib());
        }
    }
    nanos.sort_unstable();
    println!("requests {requests}");
    println!("p50_p99_ns {} {}", nanos[nanos.len() / 2], nanos[nanos.len() * 99 / 100]);
    for (id, in_matmul) in stalls {
        println!("stall {id} {}", if in_matmul { "matmul" } else { "layer" });
    }
    println!("resident_kib {}", resident.join(" "));
}

/// Unoptimised and on a busy machine, the recorder's worker needs longer for a stall than the time between two.
fn let_recorder_catch_up() {
    let is_working = |thread: fs::DirEntry| {
        fs::read_to_string(thread.path().join("stat")).is_ok_and(|stat| stat.contains("(span-totals) R"))
    };
    while fs::read_dir("/proc/self/task").into_iter().flatten().flatten().any(is_working) {
        thread::sleep(Duration::from_millis(1));
    }
}

fn resident_kib() -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()).unwrap_or("0").into()
}
