//! A server that uses `init`, and that hangs, crashes or waits to be killed in the way that its argument names.

#![allow(unsafe_code)]

use std::hint::{black_box, spin_loop};
use std::io::{self, BufRead};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, process, thread};

use tracewright::{DeviceTimeline, InitError, InitGuard, activity, stats, trace_me};

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) {
    thread::Builder::new().name(name.into()).spawn(work).expect("a thread");
}

fn wait_for_input() {
    println!("ready");
    let _ = io::stdin().lock().lines().next();
}

/// Has a thread stay in a span for good, asleep or computing.
fn stick(name: &'static str, is_computing: bool) {
    let (stuck, is_stuck) = mpsc::channel();
    spawn(name, move || {
        let _spans = (trace_me!("serve"), trace_me!(name: name), stuck.send(()));
        loop {
            if is_computing { spin_loop() } else { thread::park() }
        }
    });
    is_stuck.recv().expect("a stuck thread");
}

#[allow(unconditional_recursion)]
fn overflow(depth: u64) -> u64 {
    black_box([depth; 64])[0] + overflow(depth + 1)
}

/// Ends two requests, and leaves a third open while `end` runs.
fn serve(end: impl FnOnce()) {
    stick("blocked", false);
    for id in 0..2 {
        let _request = trace_me!("request", id = id);
        stats().increment_counter("requests", 1);
    }
    let _request = trace_me!("request", id = 2);
    let _decode = trace_me!("decode");
    end();
}

fn serve_for_ever() {
    stick("blocked", false);
    println!("ready");
    loop {
        let _request = trace_me!("request");
        stats().increment_counter("requests", 1);
        thread::sleep(Duration::from_millis(1));
    }
}

/// A request waits for a thread that computes for ever. With a line of input it ends.
fn hang() {
    (0..5).for_each(|id| drop(trace_me!("request", id = id)));
    stick("spinner", true);
    let _queued = activity!("queued", request = 9);
    let _request = trace_me!("request", id = 5);
    let _wait = trace_me!("await reply");
    wait_for_input();
}

/// Takes memory, and launches work on a device whose clock counts microseconds.
fn grow() {
    let made = Instant::now();
    let clock = move || made.elapsed().as_micros() as u64;
    let device = DeviceTimeline::new("npu", clock);
    let mut held = Vec::new();
    for _ in 0..12 {
        let _load = trace_me!("load");
        held.push(vec![1_u8; 8 << 20]);
        stats().increment_counter("shards", 1);
        let (launch, start) = (device.launch("copy"), clock());
        thread::sleep(Duration::from_millis(100));
        launch.report("stream", start..start + 50_000);
    }
    wait_for_input();
    black_box(held);
}

fn trigger_from_a_watchdog(guard: &InitGuard) {
    let handle = guard.trigger_handle();
    let first = thread::spawn(move || handle.trigger("the watchdog barked")).join().expect("a watchdog");
    println!("{first} {}", guard.trigger("too soon"));
}

fn main() -> Result<(), InitError> {
    let way = env::args().nth(1).unwrap_or_default();
    #[cfg(target_os = "linux")]
    linux::before_init(&way);
    let guard = tracewright::init()?;
    match way.as_str() {
        "return" => serve(|| ()),
        "wait" => serve(wait_for_input),
        "panic" => serve(|| panic!("planted")),
        "exit" => serve(|| process::exit(7)),
        "abort" => serve(|| process::abort()),
        "overflow" => serve(|| _ = black_box(overflow(0))),
        "abort-at-once" => process::abort(),
        "hang" => hang(),
        "grow" => grow(),
        "loop" => serve_for_ever(),
        "watchdog" => trigger_from_a_watchdog(&guard),
        #[cfg(target_os = "linux")]
        _ => linux::after_init(&way),
        #[cfg(not(target_os = "linux"))]
        _ => panic!("{way} needs Linux"),
    }
    Ok(())
}

#[cfg(target_os = "linux")]
mod linux {
    use std::os::unix::process::CommandExt;
    use std::process::Command;
    use std::{env, ptr};

    use tracewright::{instant, trace_me};

    use super::{serve, wait_for_input};

    pub fn before_init(way: &str) {
        let limit = |bytes| libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
        // SAFETY: these change only this process's own limits and mask.
        unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &limit(0));
            libc::umask(0);
            if way == "small-files" {
                libc::setrlimit(libc::RLIMIT_FSIZE, &limit(1 << 20));
            }
        }
    }

    pub fn after_init(way: &str) {
        match way {
            "small-files" => serve(|| ()),
            // SAFETY: it is not; the process is meant to die of it.
            "segfault" => serve(|| unsafe { ptr::without_provenance_mut::<u8>(1).write_volatile(0) }),
            // SAFETY: it takes no pointer, and ends the process.
            "_exit" => serve(|| unsafe { libc::_exit(3) }),
            "exec" => serve(|| panic!("{}", Command::new(env::current_exe().expect("a path")).arg("wait").exec())),
            "fork" => fork_inside_a_span(),
            _ => panic!("no way is called {way}"),
        }
    }

    /// The child ends its parent's open span, records plenty of its own, and lives until its input ends.
    fn fork_inside_a_span() {
        let span = trace_me!("parent");
        // SAFETY: the child runs only this project's code and the allocator, which the C library keeps usable.
        unsafe {
            if libc::fork() != 0 {
                loop {
                    libc::pause();
                }
            }
            libc::alarm(60);
            drop(span);
            let recorder = tracewright::FlightRecorder::start().expect("a recorder of the child's own");
            (0..50_000).for_each(|_| instant!("child"));
            drop(recorder);
            wait_for_input();
            libc::_exit(0);
        }
    }
}
