//! A program of many processes, with `init()` first in `main`. Its argument says which kind it is.

#[cfg(unix)]
#[allow(unsafe_code)]
mod unix {
    use std::process::{self, Command};
    use std::time::Duration;
    use std::{env, io, thread};

    use tracewright::counters::{CounterRegistry, CounterSpec};
    use tracewright::{step, trace_me};

    const WORKERS: u64 = 3;
    const REQUESTS: u64 = 20;

    /// Whether this is the child.
    fn fork() -> bool {
        // SAFETY: the child runs only this crate's code and the allocator, which the C library keeps usable.
        unsafe { libc::fork() == 0 }
    }

    fn wait_for_children() {
        // SAFETY: the pointer is to a live integer.
        while unsafe { libc::wait(&mut 0) } > 0 {}
    }

    fn exit_at_once() -> ! {
        // SAFETY: the call takes no pointer.
        unsafe { libc::_exit(0) }
    }

    /// Each worker numbers its requests from 0. The last worker has a slow one, while the first computes.
    fn serve(worker: u64) {
        for number in 0..REQUESTS {
            let _request = step!("request", number, worker = worker);
            let _span = trace_me!("handle");
            thread::sleep(Duration::from_millis(if (worker, number) == (WORKERS - 1, 10) { 400 } else { 5 }));
        }
        let began = std::time::Instant::now();
        let _span = trace_me!("compact");
        while worker == 0 && began.elapsed() < Duration::from_millis(500) {}
    }

    pub fn main() {
        let _guard = tracewright::init().expect("a first call");
        let kind = env::args().nth(1).expect("a kind");
        drop(trace_me!("load"));
        match &*kind {
            "daemon" => {
                // SAFETY: as in `fork`. The parent ends by `_exit`, and the child keeps its standard streams.
                assert_eq!(unsafe { libc::daemon(0, 1) }, 0);
                serve(1);
            }
            "pre-fork" => {
                for worker in 0..WORKERS {
                    if fork() {
                        serve(worker);
                        if worker == 0 {
                            exit_at_once();
                        }
                        return;
                    }
                }
                wait_for_children();
            }
            "serving workers" => {
                let registry = CounterRegistry::global();
                registry.register_category("Jobs").expect("a new name");
                let done =
                    registry.register_counter(CounterSpec::delta("Jobs", "Done", "Jobs done")).expect("a new name");
                done.add(1000);
                let is_worker = fork();
                // The second worker starts a recording of its own.
                let _own = (!is_worker && fork()).then(|| tracewright::init().expect("a first call"));
                drop(step!("request", 0_u64));
                done.add(1);
                println!("ready");
                io::stdin().lines().for_each(drop);
                wait_for_children();
            }
            "crashing worker" => {
                if fork() {
                    let _span = trace_me!("doomed");
                    process::abort();
                }
                wait_for_children();
            }
            "fork and exec" => {
                if fork() {
                    let threads = std::fs::read_dir("/proc/self/task").expect("threads").count();
                    panic!(
                        "{}",
                        std::os::unix::process::CommandExt::exec(Command::new("/bin/echo").arg(threads.to_string()))
                    );
                }
                wait_for_children();
            }
            "spawn" | "ranks" => {
                for worker in 0..WORKERS {
                    let mut command = Command::new(env::current_exe().expect("a path"));
                    if kind == "ranks" {
                        command.env("TRACEWRIGHT_JOB", "job").env("TRACEWRIGHT_RANK", worker.to_string());
                    }
                    assert!(command.arg("forking worker").status().expect("a program").success());
                }
            }
            "forking worker" => {
                if fork() {
                    serve(1);
                    exit_at_once();
                }
                wait_for_children();
            }
            other => panic!("no kind is called {other}"),
        }
    }
}

fn main() {
    #[cfg(unix)]
    unix::main();
}
