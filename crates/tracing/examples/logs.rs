//! Prints what a `log` logger gets from `tracing`. With the argument `bridge`, the bridge is installed first, and
//! with `standby` it installs itself as it does after `init`.
//!
//! The outputs must be the same, whichever of `tracing`'s features are on, and a test compares them.

use std::cell::Cell;
use std::fmt;

use tracewright_tracing::TracingBridge;
use tracing::field::debug;

struct Printer;

impl log::Log for Printer {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.target() != "muted"
    }

    fn log(&self, record: &log::Record<'_>) {
        println!(
            "{} {} {:?} {:?}: {}",
            record.level(),
            record.target(),
            record.module_path(),
            record.line(),
            record.args()
        );
    }

    fn flush(&self) {}
}

#[derive(Default)]
struct Count(Cell<u32>);

impl fmt::Debug for Count {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.0.replace(self.0.get() + 1))
    }
}

fn work() {
    tracing::error!(target: "database", code = 7, table = "users", "query {} failed", 3);
    tracing::debug!(rows = 2.5);
    tracing::error!(target: "muted", "never shown");
    let span = tracing::info_span!(target: "database", "query", id = 1, rows = tracing::field::Empty);
    span.in_scope(|| tracing::trace_span!(target: "model", "linear").in_scope(|| tracing::warn!("inside")));
    span.record("rows", 9);
    span.in_scope(|| tracing::Span::current().record("rows", 10).in_scope(|| ()));
    log::info!("straight from log");

    // Each formatting of this value gives the next number.
    let count = Count::default();
    tracing::error_span!(target: "model", "counted", first = ?count, second = 0).record("second", debug(&count));
    tracing::error!(target: "model", "third {count:?}");
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    log::set_logger(&Printer).map_err(|error| error.to_string())?;
    match std::env::args().nth(1).as_deref() {
        Some("bridge") => TracingBridge::new().target("model").install()?,
        Some("standby") => drop(tracewright_tracing::internal::stand_by()),
        _ => {}
    }
    for level in [log::LevelFilter::Warn, log::LevelFilter::Trace, log::LevelFilter::Info] {
        log::set_max_level(level);
        work();
    }
    Ok(())
}
