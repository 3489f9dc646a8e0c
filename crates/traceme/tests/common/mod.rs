//! Every recording sees every thread's spans, so the tests of one file take turns.

#![allow(dead_code)]

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tracewright_traceme::Value;
use tracewright_traceme::internal::Records;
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

/// A stopped recording, or a snapshot of a ring.
pub trait Visit {
    fn seen(&self) -> Vec<Seen>;
}

fn describe<'a>(name: &str, arguments: impl Iterator<Item = (&'a str, Value<'a>)>, is_clipped: bool) -> String {
    let arguments: String = arguments.map(|(key, value)| format!(" {key}={value:?}")).collect();
    format!("{name}{arguments}{}", if is_clipped { " (clipped)" } else { "" })
}

impl Visit for Trace {
    fn seen(&self) -> Vec<Seen> {
        let mut seen = Vec::new();
        self.visit(|event| {
            let text = describe(event.name(), event.arguments(), event.is_clipped());
            seen.push(Seen { text, thread: event.thread().name().into(), nanos: event.nanos() });
        });
        seen
    }
}

impl Visit for Records {
    fn seen(&self) -> Vec<Seen> {
        let mut seen = Vec::new();
        self.visit(|event| {
            let text = describe(event.name, event.arguments(), event.is_clipped);
            seen.push(Seen { text, thread: event.thread.name().into(), nanos: event.nanos.clone() });
        });
        seen
    }
}

pub fn seen(trace: &impl Visit) -> Vec<Seen> {
    trace.seen()
}

pub fn texts(trace: &impl Visit) -> Vec<String> {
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
