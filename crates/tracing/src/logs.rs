//! Keeps the lines that `tracing` sends to the `log` crate.
//!
//! With its feature `log`, `tracing` writes its events and spans to the program's logger, but only until a subscriber
//! is set. Installing the bridge would silence them, errors included. So where they were being written, the bridge
//! writes the same lines in `tracing`'s place.

use std::fmt::{self, Display};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracing_core::field::{Field, Visit};
use tracing_core::{Event, Level, Metadata};

/// The targets that `tracing` gives the lines about a span's life, and about entering and leaving it.
const LIFECYCLE: &str = "tracing::span";
const ACTIVITY: &str = "tracing::span::active";

/// Only `tracing` knows which of its features the program has turned on, and this macro is how its own ask.
fn tracing_writes_logs() -> bool {
    tracing::if_log_enabled! { Level::ERROR, { true } else { false } }
}

/// Whether `tracing` is writing to the logger, or was until an earlier bridge was set. Ask before setting one.
pub(crate) fn were_being_written() -> bool {
    static HAVE_BEEN: AtomicBool = AtomicBool::new(false);
    HAVE_BEEN.fetch_or(tracing_writes_logs(), Relaxed);
    HAVE_BEEN.load(Relaxed)
}

/// Whether the logger may want a line of this level from the bridge. With the feature `log-always`, `tracing` goes on
/// writing them itself.
#[inline]
pub(crate) fn wants(level: &Level) -> bool {
    let level = log_level(level);
    level <= log::STATIC_MAX_LEVEL && level <= log::max_level() && !tracing_writes_logs()
}

pub(crate) fn event(event: &Event<'_>) {
    let metadata = event.metadata();
    let fields = Fields { visit: &|visitor| event.record(visitor), starts_line: true };
    write(metadata, metadata.target(), metadata.level(), format_args!("{fields}"));
}

/// For a span's first values, and for those that it is given later.
pub(crate) fn span_values(metadata: &Metadata<'_>, is_empty: bool, visit: &dyn Fn(&mut dyn Visit)) {
    let target = if is_empty { LIFECYCLE } else { metadata.target() };
    write(
        metadata,
        target,
        metadata.level(),
        format_args!("{};{}", metadata.name(), Fields { visit, starts_line: false }),
    );
}

/// What has happened to a span.
#[derive(Clone, Copy)]
pub(crate) enum Change {
    Entered,
    Left,
    Dropped,
}

pub(crate) fn span_change(metadata: &Metadata<'_>, change: Change) {
    let (target, sign) = match change {
        Change::Entered => (ACTIVITY, "->"),
        Change::Left => (ACTIVITY, "<-"),
        Change::Dropped => (LIFECYCLE, "--"),
    };
    write(metadata, target, &Level::TRACE, format_args!("{sign} {};", metadata.name()));
}

fn write(source: &Metadata<'_>, target: &str, level: &Level, line: fmt::Arguments<'_>) {
    let metadata = log::Metadata::builder().level(log_level(level)).target(target).build();
    // As in `tracing`, it is the span's own level that has to pass the maximum. The logger then judges the line's.
    if wants(source.level()) && metadata.level() <= log::STATIC_MAX_LEVEL && log::logger().enabled(&metadata) {
        let mut record = log::Record::builder();
        record.metadata(metadata).module_path(source.module_path()).file(source.file()).line(source.line());
        log::logger().log(&record.args(line).build());
    }
}

#[inline]
pub(crate) fn log_level(level: &Level) -> log::Level {
    match *level {
        Level::ERROR => log::Level::Error,
        Level::WARN => log::Level::Warn,
        Level::INFO => log::Level::Info,
        Level::DEBUG => log::Level::Debug,
        _ => log::Level::Trace,
    }
}

/// Displays as ` key=value` for each field. A `message` that starts the line stands without its key.
struct Fields<'a> {
    visit: &'a dyn Fn(&mut dyn Visit),
    starts_line: bool,
}

impl Display for Fields<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut writer = FieldWriter { out, starts_line: self.starts_line, result: Ok(()) };
        (self.visit)(&mut writer);
        writer.result
    }
}

struct FieldWriter<'a, 'b> {
    out: &'a mut fmt::Formatter<'b>,
    starts_line: bool,
    result: fmt::Result,
}

impl Visit for FieldWriter<'_, '_> {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let written = match (std::mem::take(&mut self.starts_line), field.name()) {
            (true, "message") => write!(self.out, "{value:?}"),
            (true, key) => write!(self.out, "{key}={value:?}"),
            (false, key) => write!(self.out, " {key}={value:?}"),
        };
        self.result = self.result.and(written);
    }

    /// A message has no quotes.
    fn record_str(&mut self, field: &Field, text: &str) {
        match field.name() {
            "message" => self.record_debug(field, &format_args!("{text}")),
            _ => self.record_debug(field, &text),
        }
    }
}
