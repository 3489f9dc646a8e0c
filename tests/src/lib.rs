//! What the tests that cross crates share.

pub mod otel;
pub mod run;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tracewright::xplane::{Space, Value};
use tracewright::{Profile, Session};
use tracewright_ring_file::internal::DeadRing;
use tracewright_session::internal::Recovered;

/// The threads of `load-program` that serve requests.
pub const WORKERS: usize = 4;
/// The layers in each of those requests.
pub const LAYERS: u64 = 3;

/// A process runs one session at a time, so the tests of one file take turns.
pub fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The profile of a default session around `work`.
pub fn capture(work: impl FnOnce()) -> Profile {
    let session = Session::start().expect("no other session");
    work();
    session.stop().expect("no fork")
}

/// Runs `work` on a new thread of this name, and waits for that thread's end.
pub fn on_thread<T: Send>(name: &str, work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name(name.into()).spawn_scoped(scope, work);
        thread.expect("a new thread").join().expect("no panic")
    })
}

/// Forks, and returns the child's wait status, which is 0 if `work` is true there. A child that hangs is killed.
#[cfg(unix)]
#[allow(unsafe_code)]
pub fn status_of_child(work: impl FnOnce() -> bool) -> i32 {
    // SAFETY: the child runs only this project's code and the allocator, which the C library keeps usable, and
    // leaves without running any destructor.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(20);
            let is_true = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or(false);
            libc::_exit((!is_true).into());
        }
        let mut status = -1;
        libc::waitpid(child, &raw mut status, 0);
        status
    }
}

/// The same for a child that starts threads. Rust takes a lock while a thread starts or ends, and a child that inherits
/// it hangs. So this first waits until every other thread is asleep, except those that are named `busy`.
#[cfg(target_os = "linux")]
pub fn status_of_child_with_threads(work: impl FnOnce() -> bool) -> i32 {
    let is_unsettled = |task: std::io::Result<fs::DirEntry>| {
        let stat = task.and_then(|task| fs::read_to_string(task.path().join("stat")));
        !stat.is_ok_and(|stat| stat.contains(") S ") || stat.contains("(busy)"))
    };
    let unsettled = || fs::read_dir("/proc/self/task").expect("threads").map(is_unsettled).filter(|&is| is).count();
    // This thread is the one that runs.
    run::eventually(|| (unsettled() == 1).then_some(())).expect("the other threads fall asleep");
    status_of_child(work)
}

/// Runs until this thread has used that much more CPU time.
#[cfg(unix)]
#[allow(unsafe_code)]
pub fn compute(time: std::time::Duration) {
    let used = || {
        let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer is to a live `timespec`.
        assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut now) }, 0);
        std::time::Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
    };
    let until = used() + time;
    while used() < until {}
}

/// What a folder holds, by name. One that does not exist holds nothing.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().map(|entry| entry.expect("an entry").path()).collect();
    files.sort();
    files
}

/// The file of each run under a log folder, oldest first.
pub fn saved_files(log_dir: &Path) -> Vec<PathBuf> {
    files_in(&log_dir.join("plugins/profile")).iter().flat_map(|run| files_in(run)).collect()
}

/// A new folder on Linux's tmpfs.
pub fn ring_folder() -> tempfile::TempDir {
    tempfile::tempdir_in("/dev/shm").expect("a folder in /dev/shm")
}

/// Reads and removes the one ring in a folder, whose process must have ended.
pub fn recover_only_ring(folder: &Path) -> Recovered {
    let [file] = &files_in(folder)[..] else { panic!("{:?} is not one ring", files_in(folder)) };
    let ring = DeadRing::claim(file).expect("a dead ring");
    let recovered = Recovered::read(&ring).expect("a readable file");
    ring.remove().expect("a writable folder");
    recovered
}

/// A file that must be a whole profile.
pub fn read(file: &Path) -> Space {
    Space::decode(fs::read(file).expect("a file")).expect("a profile")
}

/// The names of the host's spans, in the file's order.
pub fn names(space: &Space) -> Vec<&str> {
    space.planes()[0].lines().flat_map(|line| line.events()).map(|event| event.name()).collect()
}

/// Every event as `line: name key=value`, in the file's order.
pub fn outline(space: &Space) -> Vec<String> {
    let mut outline = Vec::new();
    for line in space.planes().iter().flat_map(|plane| plane.lines()) {
        for event in line.events() {
            let stats: Vec<_> = event.arguments().map(|(key, stat)| format!(" {key}={}", typed(&stat))).collect();
            outline.push(format!("{}: {}{}", line.name(), event.name(), stats.concat()));
        }
    }
    outline
}

fn typed(stat: &Value<'_>) -> String {
    match stat {
        Value::Int(number) => number.to_string(),
        Value::Uint(number) => format!("{number}u"),
        Value::Float(number) => format!("{number:?}"),
        Value::Text(text) => format!("{text:?}"),
        other => format!("{other:?}"),
    }
}

/// Compiles and runs the Rust samples of the manual.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/instrumenting.md")]
#[doc = include_str!("../../docs/capturing.md")]
#[doc = include_str!("../../docs/servers.md")]
#[doc = include_str!("../../docs/crashes.md")]
#[doc = include_str!("../../docs/requests.md")]
#[doc = include_str!("../../docs/analysing.md")]
#[doc = include_str!("../../docs/memory.md")]
#[doc = include_str!("../../docs/remote.md")]
#[doc = include_str!("../../docs/tracing.md")]
#[doc = include_str!("../../docs/counters.md")]
#[doc = include_str!("../../docs/prometheus.md")]
#[doc = include_str!("../../docs/arm.md")]
struct Manual;
