//! Hosts whose stacks or system calls a sample could harm.

use std::ffi::c_void;
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{mem, ptr, thread};

use anyhow::{Result, ensure};
use corosensei::Coroutine;
use corosensei::stack::DefaultStack;
use tracewright::{init, trace_me};
use tracewright_tests::compute;

const A_WHILE: Duration = Duration::from_millis(200);

/// The vector lies between the coroutine's stack and the main thread's descriptor.
pub fn unmaps_beside_a_coroutine() -> Result<()> {
    let neighbour = black_box(vec![1_u8; 256 << 10]);
    let mut coroutine = Coroutine::<(), (), (), _>::with_stack(DefaultStack::new(64 << 10)?, |yielder, ()| {
        compute(A_WHILE);
        yielder.suspend(());
        compute(A_WHILE);
    });
    let _guard = init()?;
    let _span = trace_me!("work");
    coroutine.resume(());
    drop(neighbour);
    coroutine.resume(());
    Ok(())
}

/// The coroutine has the last 2 KiB of a buffer. A thread that Rust did not start runs it too.
pub fn tiny_coroutine() -> Result<()> {
    extern "C" fn spin() {
        let mut count = 0_u32;
        while black_box(count) < 50_000_000 {
            count += 1;
        }
    }
    fn run() {
        let _span = trace_me!("work");
        let mut buffer = vec![0xaa_u8; 64 << 10];
        let (neighbour, stack) = buffer.split_at_mut(62 << 10);
        // SAFETY: the contexts are plain data, and the stack outlives the function, which returns to `back`.
        unsafe {
            let [mut back, mut other]: [libc::ucontext_t; 2] = mem::zeroed();
            libc::getcontext(&mut other);
            (other.uc_stack.ss_sp, other.uc_stack.ss_size, other.uc_link) =
                (stack.as_mut_ptr().cast(), stack.len(), &raw mut back);
            libc::makecontext(&mut other, spin, 0);
            libc::swapcontext(&raw mut back, &other);
        }
        assert!(neighbour.iter().all(|&byte| byte == 0xaa));
        compute(A_WHILE);
    }
    let _guard = init()?;
    run();
    wait_for(start_foreign_thread(run));
    Ok(())
}

/// Rust's threads and others, from before `init` and after, that compute with 3 KiB of stack left.
pub fn nearly_full_stacks() -> Result<()> {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    #[inline(never)]
    fn descend_to(lowest: usize) {
        let frame = black_box([1_u8; 64]);
        if frame.as_ptr().addr() > lowest + (3 << 10) {
            descend_to(lowest);
        }
        while !IS_DONE.load(Relaxed) {
            std::hint::spin_loop();
        }
        black_box(&frame);
    }
    fn run() {
        // SAFETY: the attributes are plain data, and each pointer is to a live value.
        let lowest = unsafe {
            let (mut attributes, mut lowest, mut bytes) = (mem::zeroed(), ptr::null_mut(), 0);
            libc::pthread_getattr_np(libc::pthread_self(), &mut attributes);
            libc::pthread_attr_getstack(&attributes, &mut lowest, &mut bytes);
            lowest
        };
        descend_to(lowest.addr());
    }
    let earlier = (thread::spawn(run), start_foreign_thread(run));
    thread::sleep(A_WHILE);
    let _guard = init()?;
    let later = thread::spawn(|| (compute(A_WHILE), run()));
    let later_foreign = start_foreign_thread(|| (compute(A_WHILE), run()).1);
    compute(3 * A_WHILE);
    IS_DONE.store(true, Relaxed);
    [earlier.1, later_foreign].into_iter().for_each(wait_for);
    ensure!(earlier.0.join().is_ok() && later.join().is_ok());
    Ok(())
}

/// Such a thread has no stack for signals.
fn start_foreign_thread(work: fn()) -> libc::pthread_t {
    extern "C" fn start(work: *mut c_void) -> *mut c_void {
        // SAFETY: it is the function from below.
        unsafe { mem::transmute::<*mut c_void, fn()>(work)() };
        ptr::null_mut()
    }
    let mut thread = 0;
    // SAFETY: the pointer is to a live id, and null asks for the default attributes.
    assert_eq!(unsafe { libc::pthread_create(&mut thread, ptr::null(), start, work as *mut c_void) }, 0);
    thread
}

fn wait_for(thread: libc::pthread_t) {
    // SAFETY: the thread has been neither joined nor detached.
    assert_eq!(unsafe { libc::pthread_join(thread, ptr::null_mut()) }, 0);
}

/// Prints how many of its waits were interrupted. Its main thread computes meanwhile.
pub fn waits_in_io_uring() -> Result<()> {
    const GET_EVENTS_WITH_TIMEOUT: u32 = 1 | 8;
    let _guard = init()?;
    // SAFETY: the parameters are 120 bytes that start as zeros.
    let ring = unsafe { libc::syscall(libc::SYS_io_uring_setup, 4, [0_u64; 15].as_mut_ptr()) };
    ensure!(ring >= 0, "this system has no io_uring: {}", std::io::Error::last_os_error());
    let waiter = thread::spawn(move || {
        let timeout = libc::timespec { tv_sec: 0, tv_nsec: 1_000_000 };
        let options = [0, 0, (&raw const timeout).addr()];
        let is_interrupted = |_: &u32| {
            compute(Duration::from_micros(200));
            // SAFETY: the options are those of a wait with a timeout and no signal mask, and have 24 bytes.
            unsafe {
                libc::syscall(libc::SYS_io_uring_enter, ring, 0, 1, GET_EVENTS_WITH_TIMEOUT, options.as_ptr(), 24_usize)
            };
            std::io::Error::last_os_error().raw_os_error() == Some(libc::EINTR)
        };
        (0..1000).filter(is_interrupted).count()
    });
    let span = trace_me!("work");
    compute(A_WHILE);
    drop(span);
    println!("{}", waiter.join().expect("no panic"));
    Ok(())
}

/// Prints how many of its sleeps were interrupted.
pub fn computes_and_sleeps() -> Result<()> {
    let _guard = init()?;
    let _span = trace_me!("work");
    let is_interrupted = |_: &u32| {
        black_box((0..20_000_u64).map(black_box).sum::<u64>());
        // SAFETY: there are no descriptors to look at.
        unsafe { libc::poll(ptr::null_mut(), 0, 1) != 0 }
    };
    println!("{}", (0..300).filter(is_interrupted).count());
    Ok(())
}

/// Of twenty steps that compute, the last sleeps too.
pub fn sleeps_in_one_step() -> Result<()> {
    let _guard = init()?;
    for number in 0..20_u64 {
        let _step = tracewright::step!("infer", number);
        black_box((0..200_000_u64).map(black_box).sum::<u64>());
        if number == 19 {
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
    }
    Ok(())
}
