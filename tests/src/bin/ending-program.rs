//! A program that uses `init` and ends in the way that its argument names, inside a span.

#![allow(unsafe_code)]

use std::io::{self, BufRead};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, iter, mem, process, thread};

use tracewright::controller::register_factory;
use tracewright::remote::{Capture, CaptureService};
use tracewright::{FlightRecorder, InitError, Profiler, ProfilerError, SpaceBuilder, Triggers, step, trace_me};

struct ExitsOnStop;

impl Profiler for ExitsOnStop {
    fn start(&mut self) -> Result<(), ProfilerError> {
        Ok(())
    }

    fn stop(&mut self) -> Result<(), ProfilerError> {
        process::exit(8)
    }

    fn collect_data(&mut self, _: &mut SpaceBuilder) -> Result<(), ProfilerError> {
        Ok(())
    }
}

/// Says `ready` when it is stopped, and never returns.
struct StallsOnStop;

impl Profiler for StallsOnStop {
    fn start(&mut self) -> Result<(), ProfilerError> {
        Ok(())
    }

    fn stop(&mut self) -> Result<(), ProfilerError> {
        println!("ready");
        loop {
            thread::park();
        }
    }

    fn collect_data(&mut self, _: &mut SpaceBuilder) -> Result<(), ProfilerError> {
        Ok(())
    }
}

/// Prints, at each call, the signals that a process which it spawns has blocked.
struct Spawner;

fn print_mask_of_child() -> Result<(), ProfilerError> {
    Ok(process::Command::new("/bin/grep").args(["SigBlk", "/proc/self/status"]).status().map(drop)?)
}

impl Profiler for Spawner {
    fn start(&mut self) -> Result<(), ProfilerError> {
        print_mask_of_child()
    }

    fn stop(&mut self) -> Result<(), ProfilerError> {
        print_mask_of_child()
    }

    fn collect_data(&mut self, _: &mut SpaceBuilder) -> Result<(), ProfilerError> {
        print_mask_of_child()
    }
}

/// Has a plug-in and a callback spawn processes from the threads of a listener and of a flight recorder.
fn spawn_from_our_threads() {
    let listener = CaptureService::new().listen(0).expect("a port");
    Capture::lasting(Duration::from_millis(1)).run(&[listener.address().to_string()]).remove(0).expect("a profile");
    let triggers = Triggers::saving_in("snapshots").on_save(|_| drop(print_mask_of_child()));
    FlightRecorder::builder().triggers(triggers).start().expect("a recorder").trigger("to spawn");
}

/// Saves snapshots that are each a little over a quarter of a MiB, and prints whether each was saved.
fn fill_with_snapshots() {
    let (tell, outcomes) = mpsc::channel();
    let triggers =
        Triggers::saving_in(".").min_interval(Duration::ZERO).on_save(move |saved| _ = tell.send(saved.is_ok()));
    let recorder = FlightRecorder::builder().memory_budget(4 << 20).triggers(triggers).start().expect("a recorder");
    for spans in [25_000, 0, 0, 0, 0, 0, 200_000] {
        (0..spans).for_each(|_| drop(trace_me!("work")));
        while !recorder.trigger("again") {}
        println!("{}", outcomes.recv().expect("an outcome"));
    }
}

fn main() -> Result<(), InitError> {
    let ending = env::args().nth(1).unwrap_or_default();
    if ending.starts_with("spawn") {
        register_factory(|_| Some(Box::new(Spawner)));
    }
    if ending == "stalls" {
        register_factory(|_| Some(Box::new(StallsOnStop)));
    }
    #[cfg(unix)]
    unix::before_init(&ending);
    let guard = tracewright::init()?;
    let guard = if ending == "opt-in" { guard.save_on_signals()? } else { guard };
    #[cfg(unix)]
    unix::before_first_span(&ending);

    let (blocked, is_blocked) = mpsc::channel();
    let block = move || {
        let _spans = (trace_me!("blocked"), blocked.send(()));
        thread::sleep(Duration::MAX);
    };
    thread::Builder::new()
        .name("worker".into())
        .spawn(block)
        .and_then(|_| is_blocked.recv().map_err(io::Error::other))
        .expect("a worker");
    let _span = trace_me!("open");

    match ending.as_str() {
        "return" => {}
        "spawn" => drop(step!("infer", 0)),
        "spawn-elsewhere" => spawn_from_our_threads(),
        "snapshots" => fill_with_snapshots(),
        "panic" => panic!("planted"),
        "exit" => process::exit(7),
        "exit-on-thread" => drop(thread::spawn(|| process::exit(7)).join()),
        "forget" => mem::forget(guard),
        "caught-panic" => {
            assert!(thread::spawn(|| panic!("planted")).join().is_err());
            drop(trace_me!("afterwards"));
        }
        "steps" => (0..6).for_each(|n| drop(step!("infer", n))),
        "unwritable-triggers" => {
            let triggers = Triggers::saving_in("/dev/null/logs").min_interval(Duration::ZERO);
            let recorder = FlightRecorder::builder().triggers(triggers).start().expect("a recorder");
            iter::repeat_with(|| recorder.trigger("again")).filter(|&is_taken| is_taken).take(5).for_each(drop);
        }
        "slow-then-hung" => {
            drop((trace_me!("request"), thread::sleep(Duration::from_millis(20))));
            let _hung = (trace_me!("request"), thread::sleep(Duration::from_millis(2)));
            process::exit(1);
        }
        "exit-in-profiler" => {
            register_factory(|_| Some(Box::new(ExitsOnStop)));
            drop(step!("infer", 0));
        }
        #[cfg(unix)]
        "fork" => unix::fork_children(guard),
        #[cfg(unix)]
        "init-in-child" => unix::init_in_child(),
        _ => {
            #[cfg(unix)]
            unix::after_init(&ending);
            println!("ready");
            // Any line, or the end of the input, has it return.
            let _ = io::stdin().lock().lines().next();
        }
    }
    Ok(())
}

#[cfg(unix)]
mod unix {
    use std::sync::Arc;
    use std::{mem, process, ptr};

    use libc::{SIGINT, SIGTERM};
    use tracewright::{InitGuard, instant, step};

    fn exit_42_on_sigterm() {
        signal_hook::flag::register_conditional_shutdown(SIGTERM, 42, Arc::new(true.into())).expect("a handler");
    }

    pub fn before_init(ending: &str) {
        let limit = libc::rlimit { rlim_cur: 16, rlim_max: 16 };
        // SAFETY: these change only how this process takes signals, and how large its files may be.
        unsafe {
            // Whoever runs the tests may have had Ctrl-C ignored.
            libc::signal(SIGINT, if ending == "ignores" { libc::SIG_IGN } else { libc::SIG_DFL });
            if ending == "full-disk" {
                libc::setrlimit(libc::RLIMIT_FSIZE, &limit);
            }
        }
        if ending == "handler-before" {
            exit_42_on_sigterm();
        }
    }

    fn has_default_action(signal: i32) -> bool {
        // SAFETY: the structure is plain data, and a null action only asks.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            action.sa_sigaction == libc::SIG_DFL
        }
    }

    pub fn before_first_span(ending: &str) {
        match ending {
            "sigwait" => wait_for_sigterm(),
            "handler-if-default" if has_default_action(SIGTERM) => exit_42_on_sigterm(),
            "no-spans" => {
                tracewright_tests::run::eventually(|| (!has_default_action(SIGTERM)).then_some(()));
                raise_sigterm();
            }
            _ => {}
        }
    }

    fn raise_sigterm() {
        // SAFETY: the call takes no pointer.
        unsafe { libc::raise(SIGTERM) };
        println!("went on");
    }

    pub fn after_init(ending: &str) {
        match ending {
            "raise" => raise_sigterm(),
            "actions" => println!("{:?}", [SIGINT, SIGTERM].map(has_default_action)),
            "runs-a-shell" => {
                let shell = process::Command::new("/bin/sh").args(["-c", "kill -TERM $$"]).status().expect("a shell");
                println!("{:?}", std::os::unix::process::ExitStatusExt::signal(&shell));
            }
            "handler-after" => exit_42_on_sigterm(),
            "graceful" => {
                let is_told = Arc::new(false.into());
                signal_hook::flag::register(SIGTERM, Arc::clone(&is_told)).expect("a handler");
                println!("ready");
                while !is_told.load(std::sync::atomic::Ordering::SeqCst) {
                    std::thread::yield_now();
                }
                instant!("draining");
                process::exit(3);
            }
            "full-disk" => (0..3).for_each(|n| drop(step!("infer", n))),
            _ => {}
        }
    }

    /// Children that return, exit and are signalled, each after recording.
    pub fn fork_children(guard: InitGuard) {
        let mut guard = Some(guard);
        for (way, expected) in [("return", 0), ("exit", 5 << 8), ("signal", SIGTERM)] {
            // SAFETY: the child runs only this crate's code and the allocator, which the C library keeps usable.
            let status = unsafe {
                let child = libc::fork();
                if child == 0 {
                    libc::alarm(60);
                    (0..10_000).for_each(|n| drop(step!("child", n)));
                    match way {
                        "return" => drop(guard.take()),
                        "signal" => _ = libc::raise(SIGTERM),
                        _ => process::exit(5),
                    }
                    process::exit(0);
                }
                let mut status = -1;
                libc::waitpid(child, &raw mut status, 0);
                status
            };
            assert_eq!(status, expected, "{way}");
        }
        drop(step!("parent", 0));
    }

    pub fn init_in_child() {
        // SAFETY: as in `fork_children`.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(60);
                let _guard = tracewright::init().expect("a capture of the child's own");
                instant!("child");
                process::exit(0);
            }
            libc::waitpid(child, &mut 0, 0);
        }
    }

    /// Blocks SIGTERM after `init`, as a program does that waits for it.
    fn wait_for_sigterm() -> ! {
        // SAFETY: a set is plain data, and each pointer is to one.
        unsafe {
            let mut only = mem::zeroed();
            libc::sigaddset(&mut only, SIGTERM);
            libc::pthread_sigmask(libc::SIG_BLOCK, &only, ptr::null_mut());
            // Sent before it is awaited, so that only a thread that has not blocked it could take it.
            libc::kill(libc::getpid(), SIGTERM);
            libc::sigwait(&only, &mut 0);
        }
        process::exit(9)
    }
}
