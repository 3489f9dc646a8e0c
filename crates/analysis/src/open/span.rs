//! The spans that a profile's end cut off.

use std::cmp::Reverse;

use foldhash::HashMap;
use tracewright_model::internal::{InTable, Kind, Model, PathId, Paths, Span, Thread, is_clipped, number};
use tracewright_record::internal::keys::{OPEN_BEFORE_START, STEP_NUMBER};
use tracewright_record::internal::{WaitKind, value_as_text};

use super::blocked::last_wait;
use super::state::{States, ThreadState};
use crate::SpanPath;
use crate::arguments::arguments_as_text;
use crate::names::is_wait_for_gpu;
use crate::text::{self, Page, listed_arguments, percent, time};
use crate::waits::{WaitedOn, blocked_on};

/// Text lists only so many of those that have one path and one state, since a pool's threads all look alike.
const MAX_ALIKE: usize = 3;
/// A span that streams may have thousands of arguments, so text has only so many of the first and of the last.
const ARGUMENTS_AT_EACH_END: usize = 6;
/// A thread that is asleep and has used more of a CPU than this is said to be mostly asleep.
const NOTABLE_CPU_SHARE: f64 = 0.05;
/// Text gives the age of an outer span from 100 ms on, if that is twice the age of the span inside it.
const NOTABLE_AGE_PS: u64 = 100_000_000_000;

/// The innermost span that one thread had open when the profile ended, or an activity that was open.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct OpenSpan {
    /// From the outermost span on its thread.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub path: SpanPath,
    /// The thread, or the line that shows an activity.
    pub thread: String,
    /// The span's arguments and those of the spans around it, as text. A step's number comes first, as `step_num`.
    pub arguments: Vec<(String, String)>,
    /// How long it had been open.
    pub open_ps: u64,
    /// How long each span around it had been open, from the outermost.
    pub outer_open_ps: Vec<u64>,
    /// Whether it is an activity, which no one thread works for.
    pub is_activity: bool,
    /// What its thread was doing in up to a second before the end. `None` if the vitals do not say.
    pub state: Option<ThreadState>,
    /// The part of that time for which the thread was on a CPU, from 0 to 1.
    pub cpu_share: Option<f64>,
    /// What its thread was blocked on, if it was asleep and that was seen.
    pub waited_on: Option<WaitedOn>,
    /// The same in words, with the file, the peer and the function where they are known.
    pub blocked: Option<String>,
}

impl OpenSpan {
    /// Threads come before activities, and each with the longest open first.
    pub(crate) fn all(model: &Model<'_>) -> Vec<Self> {
        let (mut paths, mut found) = (Paths::default(), Vec::new());
        for thread in model.table.threads.iter().filter(|thread| thread.is_host() && !thread.holds_vitals()) {
            let open = clipped_spans(model, thread);
            // The open spans of a thread are all inside one another.
            let depth = if thread.holds_activities() { 1 } else { open.len().max(1) };
            found.extend(open.chunks(depth).map(|chain| (paths.of_chain(chain), chain.to_vec())));
        }
        let paths = paths.finish();
        let describe = |(path, chain): (PathId, Vec<Span<'_>>)| {
            let (innermost, path) = (chain[chain.len() - 1], paths.get(path));
            let (thread, is_activity) = (innermost.thread, innermost.thread.holds_activities());
            let (mut state, mut cpu_share) = (None, None);
            let vitals = model.vitals_of(thread.process());
            if let Some(states) = vitals.if_sampled().map(|vitals| States::of(vitals, model.space.is_recovered()))
                && !is_activity
                && let Some((found, share)) = states.before(innermost.nanos().end, open_ps(&innermost), thread)
            {
                state = Some(if is_wait_for_gpu(path.name()) { ThreadState::WaitingForGpu } else { found });
                cpu_share = Some(share);
            }
            let seen = last_wait(thread.os_id(), vitals, model).filter(|_| state == Some(ThreadState::Asleep));
            let seen = seen
                .map(|seen| (&vitals.waits[seen.wait], seen.nanos))
                .filter(|(wait, _)| wait.kind != WaitKind::Unknown);
            Self {
                waited_on: seen.as_ref().and_then(|(wait, _)| WaitedOn::of(wait.kind)),
                blocked: seen.map(|(wait, nanos)| blocked_on(thread.os_id(), wait, &nanos, model)),
                path,
                thread: thread.name().into(),
                arguments: arguments_with_numbers(&chain),
                open_ps: open_ps(&innermost),
                outer_open_ps: chain[..chain.len() - 1].iter().map(open_ps).collect(),
                is_activity,
                state,
                cpu_share,
            }
        };
        let mut all: Vec<_> = found.into_iter().map(describe).collect();
        all.sort_by_key(|span| (span.is_activity, Reverse(span.open_ps)));
        all
    }

    pub(crate) fn write_all(all: &[Self], page: &mut Page) {
        let (mut totals, mut seen) = (HashMap::<_, usize>::default(), HashMap::<_, usize>::default());
        for span in all {
            *totals.entry(span.likeness()).or_default() += 1;
        }
        for span in all {
            let seen = seen.entry(span.likeness()).or_default();
            if *seen < MAX_ALIKE {
                span.write(page);
            } else if *seen == MAX_ALIKE {
                page.line(text::FAINT, &format!("({} more in {})", totals[&span.likeness()] - MAX_ALIKE, span.path));
            }
            *seen += 1;
        }
    }

    /// A request that hangs in a loop of short spans shows only in the age of a span further out.
    fn much_older_spans(&self) -> String {
        let inner_ps = self.outer_open_ps.iter().skip(1).chain([&self.open_ps]);
        let outer = self.path.names().into_iter().zip(&self.outer_open_ps).zip(inner_ps);
        let older = outer.filter(|&((_, &ps), &inner_ps)| ps >= NOTABLE_AGE_PS && ps / 2 > inner_ps);
        let older: Vec<_> = older.map(|((name, &ps), _)| format!("{name} for {}", time(ps))).collect();
        if older.is_empty() { String::new() } else { format!(" ({})", older.join(", ")) }
    }

    fn some_arguments(&self) -> String {
        match self.arguments.len().checked_sub(2 * ARGUMENTS_AT_EACH_END) {
            Some(left_out @ 1..) => {
                let (first, rest) = self.arguments.split_at(ARGUMENTS_AT_EACH_END);
                format!("{}; ({left_out} more){}", listed_arguments(first), listed_arguments(&rest[left_out..]))
            }
            _ => listed_arguments(&self.arguments),
        }
    }

    fn likeness(&self) -> (PathId, bool, Option<ThreadState>) {
        (self.path.id(), self.is_activity, self.state)
    }

    fn write(&self, page: &mut Page) {
        let Self { path, thread, .. } = self;
        let what = if self.is_activity { format!("activity {path}: open") } else { format!("{thread}: in {path}") };
        let state = match self.state.zip(self.cpu_share) {
            Some((ThreadState::Computing, share)) => format!(", computing ({} of a CPU)", percent(share)),
            Some((ThreadState::WaitingForGpu, _)) => ", waiting for the GPU".into(),
            Some((_, share)) if share > NOTABLE_CPU_SHARE => format!(", mostly asleep ({} of a CPU)", percent(share)),
            Some(_) => ", asleep".into(),
            None => String::new(),
        };
        let blocked = self.blocked.as_ref().map(|words| format!(", {words}")).unwrap_or_default();
        // The start of a busy thread's innermost span is often the last thing that a killed process recorded.
        let age = if self.open_ps == 0 { "a moment".into() } else { time(self.open_ps) };
        page.line(
            text::PLAIN,
            &format!("{what} for {age}{}{state}{blocked}{}", self.much_older_spans(), self.some_arguments()),
        );
    }
}

/// The spans of one thread that the profile's end cut off, outermost first.
pub(super) fn clipped_spans<'m>(model: &'m Model<'m>, thread: &'m Thread<'m>) -> Vec<Span<'m>> {
    let is_open = |span: &Span<'_>| matches!(span.kind(), Kind::Nested | Kind::Activity) && is_clipped(&span.event());
    model.table.spans_of(thread).filter(is_open).collect()
}

fn arguments_with_numbers(chain: &[Span<'_>]) -> Vec<(String, String)> {
    let numbers = chain.iter().flat_map(|span| span.event().arguments()).filter(|&(key, _)| key == STEP_NUMBER);
    let numbers = numbers.filter_map(|(key, value)| Some((key.into(), value_as_text(value)?.into())));
    numbers.chain(arguments_as_text(chain)).collect()
}

/// With the time for which it had been open before a remote capture began.
fn open_ps(span: &Span<'_>) -> u64 {
    let event = span.event();
    let earlier_ns = event.arguments().find(|&(key, _)| key == OPEN_BEFORE_START).and_then(|(_, nanos)| number(&nanos));
    span.duration_ps().saturating_add((earlier_ns.unwrap_or(0.0) * 1e3) as u64)
}
