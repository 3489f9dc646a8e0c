//! A server under load, which records into a small ring file until it is killed.
//!
//! Its arguments are the ring's folder, a file for its progress, and what else goes on meanwhile. After each request
//! has ended, its worker counts it in that file, so whoever kills the process knows what the ring must hold.

#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
fn main() -> anyhow::Result<()> {
    linux::serve()
}

#[cfg(not(target_os = "linux"))]
fn main() {}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::File;
    use std::os::fd::AsRawFd;
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
    use std::time::Duration;
    use std::{env, ptr, thread};

    use anyhow::{Result, bail, ensure};
    use tracewright::{CounterTracks, FlightRecorder, Session, instant, stats, step, trace_me};
    use tracewright_tests::{LAYERS, WORKERS};

    fn progress_in(path: &str) -> Result<&'static [AtomicU64; WORKERS]> {
        let file = File::options().read(true).write(true).open(path)?;
        let (bytes, access) = (size_of::<[AtomicU64; WORKERS]>(), libc::PROT_READ | libc::PROT_WRITE);
        file.set_len(bytes as u64)?;
        // SAFETY: the mapping is new, is never unmapped, and covers a file of zeros, which are valid atomics.
        unsafe {
            let start = libc::mmap(ptr::null_mut(), bytes, access, libc::MAP_SHARED, file.as_raw_fd(), 0);
            ensure!(start != libc::MAP_FAILED, "cannot map {path}");
            Ok(&*start.cast())
        }
    }

    fn work(worker: usize, ended: &AtomicU64) {
        let whole = trace_me!("worker");
        whole.append("number", || worker);
        for id in 0_u64.. {
            let request = step!("request", id);
            for layer in 0..LAYERS {
                let _layer = trace_me!("layer", layer = layer, request = id);
                drop(trace_me!(level: 2, "matmul"));
            }
            request.append("tokens", || id);
            drop(request);
            ended.store(id + 1, SeqCst);
            if id == 100 {
                whole.append("warm", || true);
            }
        }
    }

    pub fn serve() -> Result<()> {
        let [_, folder, progress, meanwhile] = &env::args().collect::<Vec<_>>()[..] else { bail!("three arguments") };
        let tracks = CounterTracks::new().period(Duration::from_millis(1));
        let recorder = FlightRecorder::builder().memory_budget(256 << 10).counter_tracks(tracks);
        let recorder = recorder.ring_file_in(folder).start()?;
        (0..64).for_each(|key| stats().increment_counter(&format!("counter {key}"), 1));
        instant!("quiet");
        for (worker, ended) in progress_in(progress)?.iter().enumerate() {
            thread::Builder::new().name(format!("worker {worker}")).spawn(move || work(worker, ended))?;
        }
        println!("ready");
        loop {
            match meanwhile.as_str() {
                "snapshots" => drop(recorder.snapshot()?),
                "sessions" | "coarser sessions" => {
                    let session = Session::builder().level(if meanwhile == "sessions" { 2 } else { 1 }).start()?;
                    thread::sleep(Duration::from_millis(5));
                    drop(session.stop()?);
                }
                "short threads" => drop(thread::spawn(|| instant!("short")).join()),
                _ => thread::park(),
            }
        }
    }
}
