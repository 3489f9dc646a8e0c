//! Takes stack samples as fast as it can while it allocates, panics, starts threads, forks and loads libraries. It
//! prints how many samples it took. `storm-program SAMPLES`.
//!
//! A CPU timer fires at most once for each of the kernel's ticks, so each thread adds a timer of the same kind on the
//! wall clock, which fires far more often.

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod storm {
    use std::alloc::System;
    use std::hint::black_box;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    use std::time::Duration;
    use std::{env, mem, panic, ptr, thread};

    use anyhow::{Context, Result, ensure};
    use tracewright::xplane::internal::stacks;
    use tracewright::{CountingAllocator, Session, trace_me};
    use tracewright_stacks::internal::SIGNAL_TAG;
    use tracewright_tests::status_of_child;

    #[global_allocator]
    static HEAP: CountingAllocator<System> = CountingAllocator::new(System);

    /// An unoptimised handler must still take far less than this.
    const PERIOD_NANOS: i64 = if cfg!(debug_assertions) { 2_000_000 } else { 200_000 };
    /// A hang ends the program after this long.
    const MAX_SECONDS: u32 = 600;

    struct FastTimer(libc::timer_t);

    impl FastTimer {
        fn start() -> Self {
            let period = libc::timespec { tv_sec: 0, tv_nsec: PERIOD_NANOS };
            // SAFETY: the event is plain data, and each pointer is to a live value.
            unsafe {
                let (mut event, mut timer): (libc::sigevent, _) = (mem::zeroed(), ptr::null_mut());
                (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, libc::SIGURG);
                event.sigev_notify_thread_id = libc::gettid();
                event.sigev_value.sival_ptr =
                    ptr::without_provenance_mut(SIGNAL_TAG as usize | libc::gettid() as usize);
                assert_eq!(libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer), 0);
                libc::timer_settime(
                    timer,
                    0,
                    &libc::itimerspec { it_interval: period, it_value: period },
                    ptr::null_mut(),
                );
                Self(timer)
            }
        }
    }

    impl Drop for FastTimer {
        fn drop(&mut self) {
            // SAFETY: the timer is this value's own.
            unsafe { libc::timer_delete(self.0) };
        }
    }

    fn allocate() {
        let _span = trace_me!("allocate");
        black_box((0..200).map(|size| vec![0_u8; size * size * 4]).collect::<Vec<_>>());
    }

    fn unwind() {
        let _span = trace_me!("unwind");
        assert!(panic::catch_unwind(|| panic::resume_unwind(Box::new(()))).is_err());
    }

    /// The timer outlives its thread, so that signals come all through the thread's exit.
    fn start_a_thread() {
        struct Sent(#[allow(dead_code)] FastTimer);
        // SAFETY: a timer's id means the same on every thread.
        unsafe impl Send for Sent {}
        let small = thread::Builder::new().stack_size(64 << 10);
        let work = || (Sent(FastTimer::start()), allocate());
        drop(small.spawn(work).expect("a thread").join());
    }

    fn load_a_library() {
        // SAFETY: the library is the C library's own, and the function has this type.
        unsafe {
            let library = libc::dlopen(c"libresolv.so.2".as_ptr(), libc::RTLD_NOW);
            let sum = libc::dlsym(library, c"ns_get16".as_ptr());
            assert!(!library.is_null() && !sum.is_null());
            let read = mem::transmute::<*mut libc::c_void, extern "C" fn(*const u8) -> u32>(sum);
            (0..10_000).for_each(|_| assert_eq!(read([1, 2].as_ptr()), 0x102));
            libc::dlclose(library);
        }
    }

    fn fork() {
        let child_works = || {
            allocate();
            true
        };
        // A signal may cut the wait short, and the status is then still -1.
        assert!(matches!(status_of_child(child_works), 0 | -1));
        thread::sleep(Duration::from_millis(20));
    }

    pub fn main() -> Result<()> {
        let wanted: usize = env::args().nth(1).context("give a number of samples")?.parse()?;
        // SAFETY: the call only sets a timer.
        unsafe { libc::alarm(MAX_SECONDS) };
        // The handler has to be there before the first signal.
        drop(Session::builder().sample_hz(199).start()?);
        let (is_done, mut taken) = (AtomicBool::new(false), 0);
        thread::scope(|scope| {
            for work in [allocate, unwind, start_a_thread, load_a_library, fork] {
                let is_done = &is_done;
                scope.spawn(move || {
                    let _timer = FastTimer::start();
                    while !is_done.load(Relaxed) {
                        work();
                    }
                });
            }
            let mut sample = || {
                while taken < wanted {
                    let session = Session::builder().sample_hz(199).start()?;
                    thread::sleep(Duration::from_millis(500));
                    let samples = stacks(session.stop()?.space()).context("no stacks")?.samples.len();
                    ensure!(samples > 0, "a session had no sample");
                    taken += samples;
                }
                Ok(())
            };
            let result = sample();
            is_done.store(true, Relaxed);
            result
        })?;
        println!("{taken}");
        Ok(())
    }
}

fn main() -> anyhow::Result<()> {
    #[cfg(target_os = "linux")]
    storm::main()?;
    Ok(())
}
