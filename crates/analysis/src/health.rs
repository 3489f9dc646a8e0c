use tracewright_model::internal::Model;
use tracewright_record::internal::keys::family::{IS_APART, JOINED};
use tracewright_record::internal::keys::{CAME_TOO_SOON, SAVED_BECAUSE, STILL_OPEN};
use tracewright_xplane::internal::{counts_losses, fact, has_environment, is_screened};

use crate::finding::{Finding, Topic, note, warning};
use crate::sharing::shown_note;
use crate::text::{self, Inert, Page, counted};
use crate::whole_run::{Totals, WholeRun, coverage};

const MAY_BE_CUT: &str = "How many events were lost is not known: the file has no plane named Task Environment. \
                          It may have been cut short, or its producer writes none.";

/// A file has only warnings, and those that every snapshot of a busy server has are no faults.
pub fn is_routine(warning: &str) -> bool {
    [SAVED_BECAUSE, CAME_TOO_SOON, STILL_OPEN].iter().any(|start| warning.starts_with(start))
}

/// How far a profile can be trusted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Health {
    /// Events in the profile, whatever the filters.
    pub events: u64,
    /// Events that happened and are not in it. Zero if the file does not say.
    pub lost_events: u64,
    /// In a flight recorder's snapshot, the events from before its history.
    pub overwritten_events: u64,
    /// Spans that were still open at stop.
    pub clipped_spans: u64,
    /// Whether it was recovered from the ring of a process that had died.
    pub is_recovered: bool,
    /// The clock behind the host's spans, if the file says.
    pub clock: Option<String>,
    /// What failed during the capture.
    pub errors: Vec<String>,
    /// The file's own warnings, then what could not be nested.
    pub warnings: Vec<String>,
    /// The run, if the figures of the host's spans and of the steps are from its totals.
    pub whole_run: Option<WholeRun>,
    /// What it was joined from and how, in sentences. It is empty for a profile that is one file.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Vec::is_empty"))]
    pub joined: Vec<String>,
    /// Whether it is one of a family's files, which is read apart from the others.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) is_apart: bool,
    /// Which figures cover what, if the events are not all of the run.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) coverage: Option<String>,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) are_losses_known: bool,
    /// Whether it is read through a [view](crate::for_sharing).
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) is_screened: bool,
}

impl Health {
    /// Also says what some figures cover, which are from `totals` if those are given. `subject` names those figures.
    pub(crate) fn with_coverage(model: &Model<'_>, totals: Option<&Totals>, subject: &str) -> Self {
        let whole_run = totals.map(Totals::whole_run);
        Self { whole_run, coverage: coverage(model.space, whole_run, subject), ..Self::of(model) }
    }

    pub(crate) fn of(model: &Model<'_>) -> Self {
        let (space, census) = (model.space, model.table.census);
        let irregular = [
            (
                census.overlapping,
                "Spans that overlap another without nesting",
                "Each counts in full, beside the other.",
            ),
            (census.asynchronous, "Asynchronous events, which overlap without nesting", "They count as activities."),
            (census.aggregated, "Events that sum up several calls", "They have no start, parent or percentiles."),
            (census.backward, "Events of negative length", "They count as instants."),
            (
                census.overrunning,
                "Kernels that outlast later ones on their stream, which cannot be true",
                "Each counts only until the next one starts.",
            ),
        ];
        let said = irregular.iter().filter(|(count, ..)| *count > 0);
        let said = said.map(|(count, what, consequence)| format!("{what}: {count}. {consequence}"));
        let may_be_cut = (!has_environment(space)).then(|| MAY_BE_CUT.into());
        let shown = |note: &String| if is_screened(space) { shown_note(note) } else { note.clone() };
        Self {
            events: census.events,
            lost_events: space.lost_events(),
            overwritten_events: space.overwritten_events(),
            clipped_spans: space.clipped_spans(),
            is_recovered: space.is_recovered(),
            clock: space.clock().map(String::from),
            errors: space.errors().iter().map(shown).collect(),
            warnings: space.warnings().iter().map(shown).chain(may_be_cut).chain(said).collect(),
            whole_run: None,
            joined: fact(space, JOINED).iter().flat_map(|notes| notes.lines()).map(String::from).collect(),
            is_apart: fact(space, IS_APART).is_some(),
            coverage: None,
            are_losses_known: counts_losses(space),
            is_screened: is_screened(space),
        }
    }

    /// What to know before the other findings: the errors and the losses.
    pub(crate) fn faults(&self) -> Vec<Finding> {
        let mut all =
            Vec::from_iter(self.errors.iter().map(|error| Finding::new(Topic::Error, Inert(error).to_string())));
        if self.lost_events > 0 && self.whole_run.is_none() {
            let lost = counted(self.lost_events, "lost event");
            all.push(Finding::new(Topic::Losses, format!("The profile lacks {lost}, so its figures are too low.")));
        }
        all
    }

    /// What to know after them: the warnings, and what the figures cover.
    pub(crate) fn cautions(&self) -> Vec<Finding> {
        let notes = self.coverage.iter().chain(&self.joined).map(|sentence| note(sentence));
        let (routine, warnings): (Vec<_>, Vec<_>) = self.warnings.iter().partition(|sentence| is_routine(sentence));
        let routine = routine.into_iter().map(|sentence| note(sentence));
        warnings.into_iter().map(|sentence| warning(sentence)).chain(routine).chain(notes).collect()
    }

    pub(crate) fn write_counts(&self, page: &mut Page) {
        let Self { events, lost_events, clipped_spans, .. } = self;
        let clock = self.clock.as_ref().map(|clock| format!("; clock: {clock}")).unwrap_or_default();
        let style = if *lost_events > 0 { text::WARNING } else { text::PLAIN };
        let losses = if self.are_losses_known {
            format!("{lost_events} lost, {clipped_spans} clipped")
        } else {
            "lost and clipped not known".into()
        };
        page.paragraph(style, &format!("events: {events} kept, {losses}{clock}"));
    }
}
