//! Hosts that treat standard error, descriptors, threads or `exit` in their own way.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Barrier, mpsc};
use std::time::Duration;
use std::{process, thread};

use anyhow::{Result, ensure};
use tracewright::{init, trace_me};
use tracewright_tests::compute;

/// Stands for `malloc` when a signal has interrupted it: whoever else allocates then waits for ever.
struct Lockable;

static IS_HEAP_LOCKED: AtomicBool = AtomicBool::new(false);

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Lockable {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        wait_for_heap();
        // SAFETY: the caller's contract is `System`'s.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        wait_for_heap();
        // SAFETY: `pointer` came from `System`, in `alloc`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn wait_for_heap() {
    while IS_HEAP_LOCKED.load(SeqCst) {
        thread::sleep(Duration::from_secs(3600));
    }
}

#[global_allocator]
static HEAP: Lockable = Lockable;

fn slow_request() {
    let _request = trace_me!("request");
    thread::sleep(Duration::from_millis(20));
}

fn limit(resource: libc::__rlimit_resource_t, most: u64) {
    // SAFETY: the pointer is to a live limit.
    assert_eq!(unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most }) }, 0);
}

pub fn holds_stderr() -> Result<()> {
    let (locked, is_locked) = mpsc::channel();
    thread::spawn(move || {
        let _for_ever = io::stderr().lock();
        let _ = locked.send(());
        loop {
            thread::park();
        }
    });
    is_locked.recv()?;
    let _guard = init()?;
    slow_request();
    Ok(())
}

pub fn stderr_on_a_pipe(is_full: bool) -> Result<()> {
    let (reader, mut writer) = io::pipe()?;
    // SAFETY: the calls take no pointer.
    let capacity = unsafe {
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        libc::dup2(writer.as_raw_fd(), libc::STDERR_FILENO);
        libc::fcntl(writer.as_raw_fd(), libc::F_GETPIPE_SZ)
    };
    writer.write_all(&vec![b'x'; capacity as usize])?;
    let _reader = is_full.then_some(reader);
    let _guard = init()?;
    slow_request();
    Ok(())
}

/// It waits for a line of input first, prints `ready` with its files open, and ends when its input does.
pub fn closes_descriptors() -> Result<()> {
    let (folder, guard) = (tempfile::tempdir()?, init()?);
    io::stdin().lines().next();
    // SAFETY: this program has no descriptor of its own above the standard ones.
    (3..1024).for_each(|number| _ = unsafe { libc::close(number) });
    let paths: Vec<_> = (0..100).map(|number| folder.path().join(number.to_string())).collect();
    let mut files = paths.iter().map(File::create).collect::<io::Result<Vec<_>>>()?;
    slow_request();
    println!("ready");
    io::stdin().lines().count();
    drop(guard);
    for (file, path) in files.iter_mut().zip(&paths) {
        file.write_all(b"mine")?;
        ensure!(fs::read(path)? == b"mine");
    }
    Ok(())
}

/// Prints how many files it can open.
pub fn few_descriptors() -> Result<()> {
    limit(libc::RLIMIT_NOFILE, 64);
    let _guard = init()?;
    let together = Barrier::new(50);
    thread::scope(|scope| {
        for _ in 0..50 {
            scope.spawn(|| (together.wait(), compute(Duration::from_millis(10))));
        }
    });
    println!("{}", Vec::from_iter(std::iter::from_fn(|| File::open("/dev/null").ok())).len());
    Ok(())
}

pub fn no_descriptors() -> Result<()> {
    limit(libc::RLIMIT_NOFILE, 3);
    let _guard = init()?.save_on_signals()?;
    slow_request();
    Ok(())
}

/// Run this with a `RUST_MIN_STACK` that no thread can get. Root has no limit on threads.
pub fn no_threads() -> Result<()> {
    ensure!(thread::Builder::new().spawn(|| ()).is_err());
    let _guard = init()?.save_on_signals()?;
    slow_request();
    process::exit(0)
}

/// The child lives until its input ends.
pub fn leaves_a_child() -> Result<()> {
    let _guard = init()?;
    let (mut has_started, started) = io::pipe()?;
    // SAFETY: the child only closes, reads and exits.
    unsafe {
        if libc::fork() == 0 {
            drop(started);
            libc::read(libc::STDIN_FILENO, [0_u8].as_mut_ptr().cast(), 1);
            libc::_exit(0);
        }
    }
    drop(started);
    io::copy(&mut has_started, &mut io::sink())?;
    process::abort()
}

pub fn exits_in_a_handler(is_on_main_thread: bool) -> Result<()> {
    extern "C" fn on_signal(_: libc::c_int) {
        // SAFETY: programs do this, though no standard allows it.
        unsafe { libc::exit(7) }
    }
    fn work() {
        for number in 0..1000 {
            let _spans = (trace_me!("work"), tracing::info_span!("bridged", ?number).entered());
        }
        IS_HEAP_LOCKED.store(true, SeqCst);
        // SAFETY: the handler has the type that the call expects.
        unsafe {
            libc::signal(libc::SIGUSR1, on_signal as extern "C" fn(libc::c_int) as usize);
            libc::raise(libc::SIGUSR1);
        }
    }
    let _guard = init()?;
    if is_on_main_thread {
        work()
    } else {
        _ = thread::spawn(work).join()
    }
    Ok(())
}

/// Has spans named `embed` and `requests` until its input ends.
pub fn serves() -> Result<()> {
    let _guard = init()?;
    thread::spawn(|| {
        loop {
            let _spans = (trace_me!("requests"), trace_me!(name: "embed"));
            thread::sleep(Duration::from_millis(5));
        }
    });
    io::stdin().lines().count();
    Ok(())
}
