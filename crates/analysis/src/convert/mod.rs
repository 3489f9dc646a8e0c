//! A profile in other viewers' formats.
//!
//! Each function takes the hosts of one run, which it tells apart by their [names](Space::host_name). It
//! returns what the reader should be told and the format cannot say: the
//! profiles' errors and warnings, and anything that it had to leave out.
//!
//! ```
//! # let space = tracewright_xplane::SpaceBuilder::new(std::time::Instant::now()).finish(std::time::Instant::now());
//! let mut trace = Vec::new();
//! for note in tracewright_analysis::convert::chrome([&space], &mut trace)? {
//!     eprintln!("{note}");
//! }
//! # Ok::<(), std::io::Error>(())
//! ```

mod arguments;
mod chrome;
#[cfg(feature = "flamegraph")]
mod flamegraph;
mod layout;
mod perfetto;
mod pprof;
mod tracks;

use std::io::{self, Write};

use tracewright_model::internal::Model;
use tracewright_xplane::Space;

#[cfg(feature = "flamegraph")]
pub use self::flamegraph::flamegraph;
pub use self::pprof::pprof;
use crate::Health;

/// Writes Perfetto's native protobuf, with tracks, typed arguments, flows and counters.
///
/// # Errors
///
/// The errors of `out`, which needs no buffer.
pub fn perfetto<'a>(hosts: impl IntoIterator<Item = &'a Space>, mut out: impl Write) -> io::Result<Vec<String>> {
    layout::write(&Vec::from_iter(hosts.into_iter().map(Model::of)), perfetto::Perfetto::default(), &mut out)
}

/// Writes the same as Chrome's trace-event JSON.
///
/// # Errors
///
/// The errors of `out`, which needs no buffer.
pub fn chrome<'a>(hosts: impl IntoIterator<Item = &'a Space>, mut out: impl Write) -> io::Result<Vec<String>> {
    layout::write(&Vec::from_iter(hosts.into_iter().map(Model::of)), chrome::Chrome::new(), &mut out)
}

/// What goes before a name to tell its host, if there are several.
fn host_prefixes(hosts: &[&Space]) -> impl Iterator<Item = String> {
    hosts.iter().enumerate().map(|(index, space)| match space.host_name() {
        _ if hosts.len() == 1 => String::new(),
        Some(name) => format!("{name}: "),
        None => format!("host {index}: "),
    })
}

fn notes(prefix: &str, health: &Health) -> impl Iterator<Item = String> {
    let lost = (health.lost_events > 0).then(|| format!("Events lost: {}.", health.lost_events));
    let said = health.errors.iter().chain(&health.warnings).cloned();
    lost.into_iter().chain(said).map(move |note| format!("{prefix}{note}"))
}
