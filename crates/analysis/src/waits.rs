//! What a thread or a request waited on, and the words for it.

use std::ops::Range;

use foldhash::HashMap;
use tracewright_model::internal::{Model, is_programs_function};
use tracewright_record::internal::{StackSample, Stacks, Wait, WaitKind};
use tracewright_xplane::internal::is_screened;

use crate::sharing::WITHHELD;

/// How the names of functions start that only carry out a wait.
const WAITING_CRATES: [&str; 7] =
    ["parking_lot", "lock_api::", "crossbeam", "flume::", "futures_executor::", "mio::", "socket2::"];

/// The end of the chain of waits that held a request up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum WaitedOn {
    /// A lock, a channel or a condition.
    Lock,
    /// A socket.
    Socket,
    /// A file or a pipe.
    File,
    /// The end of a sleep.
    Timer,
    /// No async worker was free to poll its task.
    Worker,
    /// The requests ahead of it.
    Queue,
    /// A device, such as a GPU.
    Device,
}

impl WaitedOn {
    pub(crate) fn of(kind: WaitKind) -> Option<Self> {
        match kind {
            WaitKind::Mutex | WaitKind::Signal => Some(Self::Lock),
            WaitKind::Socket => Some(Self::Socket),
            WaitKind::File => Some(Self::File),
            WaitKind::Timer => Some(Self::Timer),
            WaitKind::Device => Some(Self::Device),
            WaitKind::Events | WaitKind::Page | WaitKind::Child | WaitKind::Unknown => None,
        }
    }
}

/// Such as "a socket to 10.0.0.7:5432". A view for sharing keeps only a path's last part, and only a peer's port.
pub(crate) fn words(Wait { kind, object }: &Wait, model: &Model<'_>) -> String {
    let object = match (object.rsplit_once('/'), object.rsplit_once(':')) {
        _ if !is_screened(model.space) => object.clone(),
        (Some((_, last)), _) => format!("…/{last}"),
        (None, Some((_, port))) if *kind == WaitKind::Socket => format!("{WITHHELD}:{port}"),
        _ => object.clone(),
    };
    let (bare, with_object) = match kind {
        WaitKind::Mutex => ("a lock", Some("lock #")),
        WaitKind::Signal => ("a lock or a channel", None),
        WaitKind::Socket => ("a socket", Some("a socket to ")),
        WaitKind::File => ("a file or a pipe", Some("the file ")),
        WaitKind::Timer => ("a timer", None),
        WaitKind::Device => ("a device", Some("the device ")),
        WaitKind::Events => ("an event loop's sockets and timers", None),
        WaitKind::Page => ("a page of memory", None),
        WaitKind::Child => ("a child process", None),
        WaitKind::Unknown => ("something that the system does not name", None),
    };
    with_object.filter(|_| !object.is_empty()).map_or(bare.into(), |lead| format!("{lead}{object}"))
}

/// The line's name of the thread that has this id, or else the system's.
pub(crate) fn thread_name(os_id: i64, model: &Model<'_>) -> String {
    let line =
        model.table.threads.iter().find(|thread| thread.is_host() && thread.holds_spans() && thread.os_id() == os_id);
    let of_system = || model.vitals().threads.get(&os_id).map(|thread| &*thread.name).filter(|name| !name.is_empty());
    line.map(|line| line.name()).or_else(of_system).map_or_else(|| format!("thread {os_id}"), String::from)
}

/// The function in which a thread was blocked during a stretch, if its stack was sampled then.
pub(crate) fn blocked_in(os_id: i64, stretch: &Range<i64>, model: &Model<'_>) -> Option<String> {
    let stacks = model.samples()?.stacks.as_ref()?;
    commonest_function(stacks, &stacks.blocked, os_id, stretch)
}

/// The function in which a thread computed most during a stretch, if stacks were sampled.
pub(crate) fn computing_in(os_id: i64, stretch: &Range<i64>, model: &Model<'_>) -> Option<String> {
    let stacks = model.samples()?.stacks.as_ref()?;
    commonest_function(stacks, &stacks.samples, os_id, stretch)
}

/// Each sample counts for the innermost of the program's functions.
fn commonest_function(stacks: &Stacks, samples: &[StackSample], os_id: i64, stretch: &Range<i64>) -> Option<String> {
    let later = &samples[samples.partition_point(|sample| (sample.time as i64) < stretch.start)..];
    let during = later.iter().take_while(|sample| sample.time as i64 <= stretch.end);
    let is_callers = |name: &&str| {
        is_programs_function(name)
            && !WAITING_CRATES.iter().any(|start| name.trim_start_matches('<').starts_with(start))
    };
    let mut counts = HashMap::<&str, u32>::default();
    for sample in during.filter(|sample| i64::from(sample.thread) == os_id) {
        if let Some(name) = stacks.frames.upwards(sample.stack).map(|node| stacks.frames.name(node)).find(is_callers) {
            *counts.entry(name).or_default() += 1;
        }
    }
    counts.into_iter().max_by_key(|&(name, count)| (count, name)).map(|(name, _)| name.into())
}

/// Such as "blocked on a timer in `app::retry`".
pub(crate) fn blocked_on(os_id: i64, wait: &Wait, stretch: &Range<i64>, model: &Model<'_>) -> String {
    let function = blocked_in(os_id, stretch, model).map(|name| format!(" in {name}"));
    format!("blocked on {}{}", words(wait, model), function.unwrap_or_default())
}
