//! A program whose worker panics. With `TRACEWRIGHT_DIR` set, its profile shows what each thread was doing,
//! whether panics unwind or abort.

use std::sync::mpsc;
use std::{panic, thread};

use tracewright_traceme::trace_me;

fn main() -> Result<(), tracewright_setup::InitError> {
    // A hook of the program's own goes first, or calls the one that it replaces.
    let (alert, alerted) = mpsc::channel();
    panic::set_hook(Box::new(move |panic| drop(alert.send(panic.to_string()))));
    let _guard = tracewright_setup::init()?;

    let _serving = trace_me!("serve");
    thread::spawn(|| {
        let _loading = trace_me!("load weights");
        panic!("the file is damaged");
    });
    alerted.iter().take(1).for_each(|panic| eprintln!("shutting down: a worker {panic}"));
    Ok(())
}
