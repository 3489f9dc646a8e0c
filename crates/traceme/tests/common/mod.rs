//! Every recording sees every thread's spans, so the tests of one file take turns.

#![allow(dead_code)]

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tracewright_traceme::recording::{Recording, Trace};

pub fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Debug)]
pub struct Seen {
    /// The name, the arguments, and `(clipped)` if it was.
    pub text: String,
    pub thread: String,
    pub nanos: Range<u64>,
}

pub fn seen(trace: &Trace) -> Vec<Seen> {
    let mut seen = Vec::new();
    trace.visit(|event| {
        let arguments: Vec<_> = event.arguments().map(|(key, value)| format!(" {key}={value:?}")).collect();
        let clipped = if event.is_clipped() { " (clipped)" } else { "" };
        let text = format!("{}{}{clipped}", event.name(), arguments.concat());
        seen.push(Seen { text, thread: event.thread().name().into(), nanos: event.nanos() });
    });
    seen
}

pub fn texts(trace: &Trace) -> Vec<String> {
    seen(trace).into_iter().map(|event| event.text).collect()
}

pub fn record(work: impl FnOnce()) -> Vec<String> {
    let recording = Recording::start();
    work();
    texts(&recording.stop())
}

pub fn on_thread<T: Send>(name: &str, work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        std::thread::Builder::new().name(name.into()).spawn_scoped(scope, work).unwrap().join().unwrap()
    })
}
