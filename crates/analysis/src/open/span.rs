//! The spans that a profile's end cut off.

use std::cmp::Reverse;

use foldhash::HashMap;
use tracewright_record::internal::keys::{OPEN_BEFORE_START, STEP_NUMBER};
use tracewright_record::internal::value_as_text;
use tracewright_xplane::Event;

use super::state::{States, ThreadState};
use crate::SpanPath;
use crate::names::is_wait_for_gpu;
use crate::path::{Paths, ROOT};
use crate::text::{self, Page, listed_arguments, percent, time};
use crate::timeline::{Kind, Thread, arguments_as_text, is_clipped, number};
use crate::vitals::Vitals;

/// Text lists only so many of those that have one path and one state, since a pool's threads all look alike.
const MAX_ALIKE: usize = 8;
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
    /// Its arguments and those of the spans around it, as text. A step's number comes first, as `step_num`.
    pub arguments: Vec<(String, String)>,
    /// How long it had been open.
    pub open_ps: u64,
    /// The same for the spans around it, from the outermost.
    pub outer_open_ps: Vec<u64>,
    /// Whether it is an activity, which no one thread works for.
    pub is_activity: bool,
    /// What its thread was doing in up to a second before the end. `None` if the vitals do not say.
    pub state: Option<ThreadState>,
    /// The part of that time for which the thread was on a CPU, from 0 to 1.
    pub cpu_share: Option<f64>,
}

impl OpenSpan {
    /// Threads come before activities, and each with the longest open first.
    pub(crate) fn all(threads: &[Thread<'_>], vitals: Option<&Vitals<'_>>, is_recovered: bool) -> Vec<Self> {
        let states = vitals.map(|vitals| States::of(vitals, is_recovered));
        let (mut paths, mut found) = (Paths::default(), Vec::new());
        for thread in threads.iter().filter(|thread| thread.is_host() && !thread.holds_vitals()) {
            let (mut open, mut end_ns) = (Vec::new(), 0);
            thread.walk(|span| {
                if is_clipped(&span.event) && matches!(span.kind, Kind::Nested | Kind::Activity) {
                    open.push(span.event);
                    end_ns = thread.nanos(span.end);
                }
            });
            // The open spans of a thread are all inside one another.
            let depth = if thread.holds_activities() { 1 } else { open.len().max(1) };
            for chain in open.chunks(depth) {
                let path = chain.iter().fold(ROOT, |parent, event| paths.child(parent, event.name(), 0));
                found.push((thread, path, arguments_with_numbers(chain), chain.iter().map(open_ps).collect(), end_ns));
            }
        }
        let path_of = paths.finish();
        let describe = |(thread, path, arguments, mut outer_open_ps, end_ns): (&Thread<'_>, _, _, Vec<u64>, _)| {
            let open_ps = outer_open_ps.pop().unwrap_or(0);
            let is_activity = thread.holds_activities();
            let states = states.as_ref().filter(|_| !is_activity);
            let (state, cpu_share) = states.and_then(|states| states.before(end_ns, open_ps, thread)).unzip();
            let path = path_of(path);
            let state = if is_wait_for_gpu(path.name()) { state.and(Some(ThreadState::WaitingForGpu)) } else { state };
            Self {
                path,
                thread: thread.name().into(),
                arguments,
                open_ps,
                outer_open_ps,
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
        all.iter().for_each(|span| *totals.entry(span.likeness()).or_default() += 1);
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

    fn likeness(&self) -> (u32, bool, Option<ThreadState>) {
        (self.path.index, self.is_activity, self.state)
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
        // The start of a busy thread's innermost span is often the last thing that a killed process recorded.
        let age = if self.open_ps == 0 { "a moment".into() } else { time(self.open_ps) };
        page.line(text::PLAIN, &format!("{what} for {age}{}{state}{}", self.much_older_spans(), self.some_arguments()));
    }
}

fn arguments_with_numbers(chain: &[Event<'_>]) -> Vec<(String, String)> {
    let numbers = chain.iter().flat_map(Event::arguments).filter(|&(key, _)| key == STEP_NUMBER);
    let numbers = numbers.filter_map(|(key, value)| Some((key.into(), value_as_text(value)?.into())));
    numbers.chain(arguments_as_text(chain)).collect()
}

/// With the time for which it had been open before a remote capture began.
fn open_ps(event: &Event<'_>) -> u64 {
    let earlier_ns = event.arguments().find(|&(key, _)| key == OPEN_BEFORE_START).and_then(|(_, nanos)| number(&nanos));
    (event.duration_ps().max(0) as u64).saturating_add((earlier_ns.unwrap_or(0.0) * 1e3) as u64)
}
