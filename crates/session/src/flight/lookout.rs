//! Says while the program runs that a watched name does not appear, since its trigger could then never fire.

use std::time::{Duration, Instant};

use foldhash::HashSet;
use tracewright_process::internal::{has_forked, has_namesake_of_own_thread, idle, tell, why_hidden};
use tracewright_record::internal::Selector;
use tracewright_ring::internal::Ring;
use tracewright_traceme::internal::Site;

use super::Triggers;
use super::source::SAVER_THREAD;

const PERIOD: Duration = Duration::from_millis(500);
/// A server may record a few spans as it starts, long before its first request. So a name is missed this long after
/// other spans have appeared, or after the shorter time if those are many or one has nearly that name.
const LONG_WAIT: Duration = Duration::from_secs(10);
const SHORT_WAIT: Duration = Duration::from_millis(1500);
const MANY_SPANS: u64 = 10;
const MAX_SLIPS: usize = 2;
const MAX_NAMES: usize = 4096;
const MAX_NAME_BYTES: usize = 200;
const NAMES_SUGGESTED: usize = 3;

#[derive(Debug)]
pub(super) struct Lookout {
    /// The watched names that have neither appeared nor had their notice.
    awaited: Vec<String>,
    last_look: Instant,
    /// The notes of the host's work by the last look.
    notes_of_work: Option<u64>,
    first_sight_of_others: Option<Instant>,
    /// Whether a worker or another library records too, and so may have the spans that this ring lacks.
    has_relatives: bool,
}

impl Lookout {
    pub(super) fn new(triggers: &Triggers) -> Self {
        let mut awaited = Vec::new();
        for (name, _) in &triggers.limits {
            if !awaited.contains(name) {
                awaited.push(name.clone());
            }
        }
        Self {
            awaited,
            last_look: Instant::now(),
            notes_of_work: None,
            first_sight_of_others: None,
            has_relatives: false,
        }
    }

    /// Whether a name is missing from a ring that has had no span at all. Only the host's work can change that.
    pub(super) fn awaits_work(&self) -> bool {
        !self.awaited.is_empty() && self.first_sight_of_others.is_none()
    }

    /// `None` while a look could find nothing new.
    pub(super) fn time_until_look(&self) -> Option<Duration> {
        let is_idle = self.awaits_work() && self.notes_of_work == Some(idle::notes());
        (!self.awaited.is_empty() && !is_idle).then(|| PERIOD.saturating_sub(self.last_look.elapsed()))
    }

    pub(super) fn look_if_due(&mut self, ring: &Ring) {
        if self.time_until_look() == Some(Duration::ZERO) {
            self.notes_of_work = Some(idle::notes());
            self.look(ring, false);
            self.last_look = Instant::now();
        }
    }

    /// Gives every name that is still missing its notice.
    pub(super) fn look_at_end(&mut self, ring: &Ring) {
        self.look(ring, true);
    }

    fn look(&mut self, ring: &Ring, is_last: bool) {
        // A call site is remembered for good, while the ring may have overwritten its spans.
        for name in Site::all().filter_map(|site| site.name) {
            self.awaited.retain(|awaited| awaited != name);
        }
        if self.awaited.is_empty() {
            return;
        }
        let Some(records) = ring.snapshot() else { return };
        let (mut others, mut spans) = (HashSet::<String>::default(), 0);
        records.visit(|event| {
            self.awaited.retain(|awaited| {
                awaited != event.name
                    && !(awaited.starts_with(event.name) && event.is_selected_by(&Selector::new(awaited)))
            });
            // An instant's name may be a log's message.
            if event.nanos.is_empty() {
                return;
            }
            spans += 1;
            if others.len() < MAX_NAMES && event.name.len() <= MAX_NAME_BYTES && !others.contains(event.name) {
                others.insert(event.name.into());
            }
        });
        if spans > 0 {
            self.first_sight_of_others.get_or_insert_with(Instant::now);
        }
        let waited = self.first_sight_of_others.map_or(Duration::ZERO, |sight| sight.elapsed());
        self.has_relatives = self.has_relatives || has_forked() || has_namesake_of_own_thread(SAVER_THREAD);
        self.awaited.retain(|name| {
            let mut nearest: Vec<_> = others.iter().map(|other| (slips(name, other), other.as_str())).collect();
            nearest.sort_unstable();
            let may_be_misspelt = nearest.first().is_some_and(|&(slips, _)| slips <= MAX_SLIPS);
            let is_suspect = spans >= MANY_SPANS || may_be_misspelt;
            let cause = why_hidden(name);
            let is_missed = is_last || cause.is_some() || waited >= if is_suspect { SHORT_WAIT } else { LONG_WAIT };
            if is_missed && (!self.has_relatives || may_be_misspelt || cause.is_some()) {
                tell(notice(name, cause, nearest.iter().take(NAMES_SUGGESTED).map(|&(_, other)| other).collect()));
            }
            !is_missed
        });
    }
}

fn notice(name: &str, cause: Option<String>, nearest: Vec<&str>) -> String {
    let cause = cause.unwrap_or_else(|| {
        if name.ends_with('}') && !nearest.is_empty() {
            "If one should have run, check the name, and that the span is made with those arguments or that target.".into()
        } else if nearest.is_empty() {
            "No other span has been recorded either, as when `let _ =` ends a recording at once.".into()
        } else {
            "If one should have run, check the name, the span's level, and that the program's `tracing` filter passes it."
                .into()
        }
    });
    let nearest =
        if nearest.is_empty() { String::new() } else { format!(" The nearest names: {}.", nearest.join(", ")) };
    format!("a trigger watches for {name}, and no span so far is named {name}. {cause}{nearest}")
}

/// How many characters must be added, removed or changed to make one name the other, whatever their case. A name that
/// contains the watched one is one slip away.
fn slips(watched: &str, other: &str) -> usize {
    let (watched, other) = (watched.to_lowercase(), other.to_lowercase());
    if other.contains(&watched) {
        return usize::from(other != watched);
    }
    let mut row: Vec<_> = (0..=other.chars().count()).collect();
    for wanted in watched.chars() {
        let mut diagonal = row[0];
        row[0] += 1;
        for (at, found) in other.chars().enumerate() {
            let fewest = (diagonal + usize::from(wanted != found)).min(row[at] + 1).min(row[at + 1] + 1);
            diagonal = std::mem::replace(&mut row[at + 1], fewest);
        }
    }
    row[row.len() - 1]
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_slip_of_the_finger_is_nearer_than_another_word() {
        let others = ["Request", "http_request", "reqest", "requets", "batch"];
        assert_eq!(others.map(|other| super::slips("request", other)), [0, 1, 1, 2, 7]);
    }
}
