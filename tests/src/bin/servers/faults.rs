//! Carries out the faults that happen inside a request.

use std::fs::{self, File};
use std::hint::{black_box, spin_loop};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::io::AsyncReadExt;
use tracewright::trace_me;
use tracewright_process::internal::{CpuClock, cpu_time};

use crate::plan::Fault;

/// Large enough that the allocator maps it anew each time.
const SCRATCH_BYTES: usize = 40 << 20;

pub fn spin(time: Duration) {
    let until = Instant::now() + time;
    while Instant::now() < until {
        spin_loop();
    }
}

/// Uses so much CPU time, nearly all of it in user code.
pub fn compute(time: Duration) {
    let used = || cpu_time(CpuClock::Own).expect("Linux has the clock");
    let until = used() + time;
    while used() < until {
        spin(Duration::from_micros(20));
    }
}

fn pass(time: Duration, computes: bool) {
    if computes { spin(time) } else { thread::sleep(time) }
}

/// Does nothing unless the fault is one that happens where the work is done.
pub fn in_work(fault: Fault, time: Duration) -> Result<()> {
    match fault {
        Fault::Compute => compute(time),
        Fault::TouchMemory => {
            let until = Instant::now() + time;
            while Instant::now() < until {
                let mut scratch = vec![0_u8; SCRATCH_BYTES];
                scratch.iter_mut().step_by(4096).take_while(|_| Instant::now() < until).for_each(|byte| *byte = 1);
                black_box(scratch);
            }
        }
        Fault::Sleep => thread::sleep(time),
        Fault::Mutex { holder_computes, holder_has_span } => {
            let (lock, (tell, is_held)) = (Arc::new(Mutex::new(())), mpsc::channel());
            let holders = Arc::clone(&lock);
            thread::spawn(move || {
                let _span = holder_has_span.then(|| trace_me!("reload"));
                let _held = (holders.lock(), tell.send(()));
                pass(time, holder_computes);
            });
            is_held.recv()?;
            drop(lock.lock());
        }
        Fault::Channel => {
            let (answer, answered) = mpsc::channel();
            later(time, move || Ok(answer.send(())?));
            answered.recv()?;
        }
        Fault::Socket => slow_socket(time)?.read_exact(&mut [0])?,
        Fault::File => {
            let folder = tempfile::tempdir()?;
            let path = folder.path().join("weights");
            let name = std::ffi::CString::new(path.as_os_str().as_encoded_bytes())?;
            // SAFETY: the name ends with a zero.
            #[allow(unsafe_code)]
            unsafe {
                libc::mkfifo(name.as_ptr(), 0o600)
            };
            let mut file = File::options().read(true).write(true).open(&path)?;
            later(time, move || Ok(fs::write(path, [1])?));
            file.read_exact(&mut [0])?;
        }
        _ => {}
    }
    Ok(())
}

/// Does nothing unless the fault is one that happens in a task.
pub async fn in_task(fault: Fault, time: Duration, workers: usize) -> Result<()> {
    match fault {
        Fault::AwaitTimer => tokio::time::sleep(time).await,
        Fault::AwaitSocket => {
            let socket = slow_socket(time)?;
            socket.set_nonblocking(true)?;
            tokio::net::TcpStream::from_std(socket)?.read_u8().await?;
        }
        Fault::HoldWorkers { computes, has_span } => {
            // They come from outside the runtime, so that each wakes a worker.
            let runtime = tokio::runtime::Handle::current();
            let hog = move || async move {
                let _span = has_span.then(|| trace_me!("refresh"));
                pass(time, computes);
            };
            later(Duration::ZERO, move || {
                (0..workers).for_each(|_| drop(runtime.spawn(hog())));
                Ok(())
            });
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        _ => {}
    }
    Ok(())
}

/// A connection on loopback whose peer sends one byte after this time.
fn slow_socket(time: Duration) -> Result<TcpStream> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let socket = TcpStream::connect(listener.local_addr()?)?;
    later(time, move || Ok(listener.accept()?.0.write_all(&[1])?));
    Ok(socket)
}

fn later(time: Duration, action: impl FnOnce() -> Result<()> + Send + 'static) {
    thread::spawn(move || {
        thread::sleep(time);
        action().expect("a fault's helper works");
    });
}
