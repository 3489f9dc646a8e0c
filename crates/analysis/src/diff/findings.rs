//! What a comparison shows, in sentences: the verdict on the whole, and then the rows that explain it.

use super::effects::{self, Effect, Reason};
use super::whole::{self, Scope, Whole};
use super::{Change, Diff, DiffRow, Outcome, Verdict};
use crate::finding::{Finding, Topic, name, quoted, warning};
use crate::names::is_wait;
use crate::text::{Tone, amount, counted, in_group, percent, signed_percent, time};

/// So many rows are named that go the whole's way, or any way if it has not changed.
const MAX_NAMED_ROWS: usize = 3;
const MAX_OTHER_KINDS: usize = 2;
/// A row explains a change if it has this share of it. Otherwise a row that was added, removed or called more or less
/// often is named from the second share, which is of the whole's time.
const NOTABLE_SHARE_OF_CHANGE: f64 = 0.05;
const NOTABLE_SHARE_OF_TIME: f64 = 0.01;
/// Runs did the same amount of work if their amounts differ by less than this share.
const SAME_WORK: f64 = 0.05;

impl Diff {
    /// The verdict on the whole, the rows that explain it, and the warnings.
    pub fn findings(&self) -> Vec<Finding> {
        self.findings_and_rows(None).0
    }

    /// With what a gate made of it. Also gives the rows that the findings name.
    pub(crate) fn findings_and_rows(&self, outcome: Option<&Outcome<'_>>) -> (Vec<Finding>, Vec<&DiffRow>) {
        let (leader, effects) = (whole::verdict(&self.whole).map(|(_, leader)| leader), effects::all(self));
        let mut all = Vec::from_iter(self.filter.clone());
        all.push(self.verdict_finding(leader));
        all.extend(self.other_kinds(leader));
        all.extend(outcome.and_then(Outcome::finding));
        let named = self.notable(&effects, leader);
        all.extend(named.iter().map(|&(effect, more)| self.effect_finding(effect, leader, more)));
        all.extend(self.warnings.iter().map(|sentence| warning(sentence)));
        (all, named.into_iter().map(|(effect, _)| effect.row).collect())
    }

    fn verdict_finding(&self, leader: Option<&Whole>) -> Finding {
        let tone = match self.verdict {
            Verdict::Slower => Tone::Bad,
            Verdict::Faster => Tone::Good,
            Verdict::Unchanged => Tone::Plain,
            _ => Tone::Warning,
        };
        let Some((leader, change)) = leader.and_then(|leader| Some((leader, leader.row.change()?))) else {
            let text = match self.verdict {
                Verdict::Slower => "On balance, the rows that are compared are slower.",
                Verdict::Faster => "On balance, the rows that are compared are faster.",
                Verdict::Unchanged => "None of the rows that are compared has changed beyond the noise.",
                _ => "The comparison is inconclusive: no row is surely slower or faster, and some may be.",
            };
            return Finding::new(Topic::Verdict, text.into()).with_tone(tone);
        };
        let is_alone = self.whole.iter().filter(|kind| kind.scope == leader.scope).count() == 1;
        let (subject, figures) = (self.subject(leader), from_to(&change));
        let mut text = match self.verdict {
            Verdict::Slower | Verdict::Faster if is_alone => {
                format!("The new program is {}: {subject} went {figures}{}.", how_much(&change), interval(&change))
            }
            Verdict::Slower => format!("The new program is slower: {subject} went {figures}{}.", interval(&change)),
            Verdict::Faster => format!("The new program is faster: {subject} went {figures}{}.", interval(&change)),
            Verdict::Unchanged if change.allows(0.0) => {
                format!(
                    "The program as a whole has not changed beyond the noise: {subject} went {figures}{}.",
                    interval(&change)
                )
            }
            Verdict::Unchanged => {
                format!("The program as a whole has hardly changed: {subject} went {figures}{}.", interval(&change))
            }
            _ if change.interval_percent.is_none() => format!(
                "The comparison is inconclusive: {subject} went {figures}, but one run a side cannot tell that from noise."
            ),
            _ => format!(
                "The comparison is inconclusive for the program as a whole: {subject} went {figures}{}.",
                interval(&change)
            ),
        };
        if leader.scope == Scope::Run && (self.work_ratio - 1.0).abs() > SAME_WORK {
            text += &format!(" The new runs did {}× the work, and that is allowed for.", amount(self.work_ratio));
        }
        Finding::new(Topic::Verdict, text).with_tone(tone)
    }

    /// The other kinds of step that have changed.
    fn other_kinds(&self, leader: Option<&Whole>) -> Vec<Finding> {
        let Some(leader) = leader else { return Vec::new() };
        let is_other =
            |kind: &&Whole| kind.scope == leader.scope && !std::ptr::eq(*kind, leader) && kind.row.has_changed();
        let mut others: Vec<_> = self.whole.iter().filter(is_other).collect();
        others.sort_by(|a, b| b.added_ps().abs().total_cmp(&a.added_ps().abs()));
        let describe = |kind: &Whole| {
            let change = kind.row.change()?;
            let text = format!(
                "Besides, {} is {}: {}{}.",
                self.subject(kind),
                how_much(&change),
                from_to(&change),
                interval(&change)
            );
            Some(Finding::new(Topic::Verdict, text))
        };
        others.into_iter().take(MAX_OTHER_KINDS).filter_map(describe).collect()
    }

    /// What a whole is the time of.
    pub(super) fn subject(&self, whole: &Whole) -> String {
        let step = name(self.title_of_whole(whole));
        let step = match &self.question.per {
            Some(key) => format!("one unit of {} in {step}", name(key)),
            None => format!("each {step}"),
        };
        match whole.scope {
            Scope::Cycle => format!("{step} with the work between steps"),
            Scope::Step => step,
            Scope::Device => format!("the device work of {step}"),
            Scope::Run => "a run's time in spans".into(),
        }
    }

    pub(super) fn title_of_whole(&self, Whole { row, .. }: &Whole) -> String {
        if row.group.is_some() {
            in_group(row.path.name(), row.group.as_deref(), &self.question)
        } else {
            row.path.name().into()
        }
    }

    /// The effects to name. The last of each direction has the number of the other rows that are slower or faster too.
    fn notable<'e, 'a>(&self, effects: &'e [Effect<'a>], leader: Option<&Whole>) -> Vec<(&'e Effect<'a>, usize)> {
        let of_scope = || self.whole.iter().filter(|kind| leader.is_some_and(|leader| leader.scope == kind.scope));
        let (change_ps, time_ps) = (
            of_scope().map(Whole::added_ps).sum::<f64>(),
            of_scope().map(|kind| kind.row.base_total_ps as f64).sum::<f64>(),
        );
        let is_decided = matches!(self.verdict, Verdict::Slower | Verdict::Faster);
        let is_the_whole = |row: &DiffRow| {
            of_scope().any(|kind| {
                kind.scope != Scope::Run
                    && kind.row.path.name() == row.path.span_name().split('#').next().unwrap_or_default()
            })
        };
        let is_notable = |effect: &&Effect<'_>| match effect.reason {
            _ if is_the_whole(effect.row) && (effect.reason != Reason::Speed || is_decided) => false,
            _ if is_decided && effect.own_ps * change_ps > 0.0 => {
                effect.own_ps.abs() >= NOTABLE_SHARE_OF_CHANGE * change_ps.abs()
            }
            Reason::Speed => true,
            Reason::Calls | Reason::Presence => effect.own_ps.abs() >= NOTABLE_SHARE_OF_TIME * time_ps,
        };
        let goes_along = |effect: &&Effect<'_>| (effect.own_ps > 0.0) != (self.verdict == Verdict::Faster);
        let (mut along, against): (Vec<_>, Vec<_>) = effects.iter().filter(is_notable).partition(goes_along);
        // A wait grows with whatever it waits for, so it is named only if no other row explains the change.
        let is_work = |effect: &&Effect<'_>| !is_wait(effect.row.path.name());
        if along.iter().copied().filter(is_work).map(|effect| effect.own_ps.abs()).sum::<f64>() > change_ps.abs() / 2.0
        {
            along.retain(is_work);
        }
        let mut named = Vec::new();
        for (effects, most) in [(along, MAX_NAMED_ROWS), (against, if is_decided { 1 } else { MAX_NAMED_ROWS - 1 })] {
            let more = effects.len().saturating_sub(most);
            named.extend(
                effects
                    .into_iter()
                    .take(most)
                    .zip(1..)
                    .map(|(effect, place)| (effect, if place == most { more } else { 0 })),
            );
        }
        named
    }

    fn effect_finding(&self, effect: &Effect<'_>, leader: Option<&Whole>, more: usize) -> Finding {
        let row = effect.row;
        let mut title = name(in_group(&row.path.to_string(), row.group.as_deref(), &self.question));
        if let Some(rank) = row.rank {
            title += &format!(" on rank {rank}");
        }
        let mut text = match (effect.reason, row.change()) {
            (Reason::Speed, Some(change)) => {
                format!("{title} is {}: {}{}.", how_much(&change), from_to(&change), interval(&change))
            }
            (Reason::Calls, _) => {
                let calls = [row.base_calls, row.new_calls / effect.work_ratio].map(amount);
                format!("{title} has {} calls in place of {}, for the same work.", calls[1], calls[0])
            }
            _ => format!("{title} was {}.", if row.verdict == Verdict::Added { "added" } else { "removed" }),
        };
        // One rank's part of a figure that is about all of them would mislead.
        let is_in_whole = |leader: &&Whole| {
            let is_alone = self.whole.iter().filter(|kind| kind.scope == leader.scope).count() == 1;
            is_alone && row.rank.is_none() && leader.scope != Scope::Run && row.base_calls.max(row.new_calls) > 1.0
        };
        let (picos, unit) = match (leader.filter(is_in_whole), &self.question.per) {
            (Some(leader), Some(key)) => {
                (effect.own_ps / leader.row.units[0], format!("for each unit of {}", name(key)))
            }
            (Some(leader), None) => {
                (effect.own_ps / leader.row.units[0], format!("for each {}", name(self.title_of_whole(leader))))
            }
            (None, _) => (effect.own_ps, "in a run".into()),
        };
        text += &format!(" That {} {} {unit}", if picos > 0.0 { "adds" } else { "saves" }, time(picos.abs() as u128));
        let is_small = row.total_share < NOTABLE_SHARE_OF_CHANGE && !row.is_activity;
        text +=
            &if is_small { format!(". The row takes {} of the time.", percent(row.total_share)) } else { ".".into() };
        if more > 0 {
            text += &format!(" {} went the same way.", counted(more as u64, "more row"));
        }
        Finding::new(Topic::Change, text)
    }
}

impl Outcome<'_> {
    /// `None` if the gate passes anything.
    fn finding(&self) -> Option<Finding> {
        let finding = Finding::new(Topic::Gate, quoted(&format!("the gate {}", self.sentence()?)));
        Some(finding.with_tone(if self.fails() { Tone::Bad } else { Tone::Good }))
    }
}

/// Such as `20.0% slower` or `4.3× slower`.
fn how_much(change: &Change) -> String {
    match change.percent {
        percent @ 100.0..1e6 => format!("{:.1}× slower", 1.0 + percent / 100.0),
        1e6.. => "over 10,000× slower".into(),
        percent => format!("{:.1}% {}", percent.abs(), if percent > 0.0 { "slower" } else { "faster" }),
    }
}

fn from_to(change: &Change) -> String {
    format!("from {} to {}", time(change.base_ps), time(change.new_ps))
}

fn interval(change: &Change) -> String {
    let bounds = change.interval_percent.map(|(low, high)| [low, high].map(signed_percent));
    bounds.map(|[low, high]| format!(" (95% interval: {low} to {high})")).unwrap_or_default()
}
