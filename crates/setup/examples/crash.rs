//! A program that panics on a worker. With `TRACEWRIGHT_DIR` set, its profile shows what each thread was doing,
//! whether panics unwind or abort.

use std::thread;

use tracewright_traceme::trace_me;

fn main() -> Result<(), tracewright_setup::InitError> {
    let _guard = tracewright_setup::init()?;
    let _serving = trace_me!("serve");
    let worker = thread::spawn(|| {
        let _loading = trace_me!("load weights");
        panic!("the file is damaged");
    });
    worker.join().expect("a worker that works");
    Ok(())
}
