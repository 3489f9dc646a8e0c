//! Standard output and standard error.

use std::env;
use std::io::{self, BufWriter, ErrorKind, Write};

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result};
use tracewright_analysis::TextStyle;
use tracewright_process::internal::Inert;

pub fn style() -> TextStyle {
    let mut style = TextStyle::default();
    let measured = terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
    style.width =
        env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok()).filter(|&width| width > 0).or(measured);
    style.colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
    style
}

pub fn print(text: &str) -> Result<()> {
    written(writeln!(anstream::stdout(), "{text}"))
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    written(
        serde_json::to_writer(&mut out, value)
            .map_err(io::Error::from)
            .and_then(|()| writeln!(out))
            .and_then(|()| out.flush()),
    )
}

/// A reader that has seen enough is no failure, and must not change the exit status.
fn written(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// What the commands call one of a profile's warnings.
pub fn label_of(warning: &str) -> &'static str {
    if tracewright_analysis::internal::is_routine(warning) { "note" } else { "warning" }
}

/// One line on standard error. There is nowhere to report that this failed.
pub fn tell(text: &str) {
    let _ = writeln!(io::stderr(), "{}", Inert(text));
}
