//! The functions that had the CPU inside the spans of one name.

use std::cmp::Reverse;

use foldhash::HashMap;
use tracewright_model::internal::{Charge, Samples, is_programs_function};
use tracewright_record::internal::{CUT_STACK, OFFSET_MARK, StackSample, Stacks};

use crate::text::{self, Label, Page, Table, percent, time};

const DEFAULT_FUNCTIONS: usize = 30;
/// Functions without names get a hint if they have this share of the time.
const NOTABLE_SHARE: f64 = 0.05;

/// The stack samples inside the spans that were [asked about](super::SummaryOptions::inside).
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct InsideSummary {
    /// The spans' name.
    pub name: String,
    /// The samples in those spans and their children.
    pub samples: u64,
    /// The CPU time that those stand for. With a pool's help it can be more than the spans' own time.
    pub cpu_ps: u128,
    /// The part of that time, from 0 to 1, which is from other threads and is inferred to be for these spans.
    pub inferred_share: f64,
    /// The part whose stacks could not be followed to their threads' starts.
    pub cut_share: f64,
    /// The samples of the whole profile that belong to no span.
    pub unassigned_samples: u64,
    /// The samples of the whole profile that were due and are missing.
    pub lost_samples: u64,
    /// The time by the program or the library that the functions are in, greatest first.
    pub libraries: Vec<LibraryShare>,
}

/// The part of the program, or of one shared library, in the CPU time [inside](InsideSummary) some spans.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct LibraryShare {
    /// The name of its file. Our older profiles do not say where a function is that has a name.
    pub name: String,
    /// The part of the time, from 0 to 1, in which the innermost function was one of its own.
    pub self_share: f64,
    /// The part in which any was on the stack.
    pub total_share: f64,
}

/// One function's part in the CPU time [inside](InsideSummary) some spans.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct FunctionShare {
    /// As in its source, or else its module and offset. A function that was inlined counts as its caller.
    pub name: String,
    /// The part of the time, from 0 to 1, in which it was the innermost function.
    pub self_share: f64,
    /// The part in which it was anywhere on the stack.
    pub total_share: f64,
    /// The part of its total that is inferred.
    pub inferred_share: f64,
}

#[derive(Clone, Copy, Default)]
struct Nanos {
    own: u64,
    total: u64,
    inferred: u64,
    /// The last stack that has added to the total, so that a function which calls itself counts once.
    last_stack: Option<(u32, bool)>,
}

/// `chosen` are indices of stack samples. The functions come by self time, and then by total.
pub(super) fn of(
    name: &str,
    chosen: &[u32],
    stacks: &Stacks,
    samples: &Samples,
) -> (InsideSummary, Vec<FunctionShare>) {
    let mut by_stack = HashMap::<(u32, bool), u64>::default();
    for &index in chosen {
        let (StackSample { stack, cpu_nanos, .. }, charge) =
            (stacks.samples[index as usize], samples.stack_charges()[index as usize]);
        let nanos = by_stack.entry((stack, charge.is_some_and(|Charge { is_inferred, .. }| is_inferred))).or_default();
        *nanos = nanos.saturating_add(cpu_nanos);
    }
    let (mut all, mut functions) = (Nanos::default(), vec![Nanos::default(); stacks.frames.names().len()]);
    let library_names: Vec<_> = stacks.frames.names().iter().map(|name| library_of(name, stacks)).collect();
    let mut libraries = HashMap::<&str, Nanos>::default();
    for (key @ (stack, _), nanos) in by_stack {
        all.add(key, nanos, true);
        for (node, depth) in stacks.frames.upwards(stack).zip(0..) {
            functions[node.name as usize].add(key, nanos, depth == 0);
            if let Some(library) = library_names[node.name as usize] {
                libraries.entry(library).or_default().add(key, nanos, depth == 0);
            }
        }
    }
    let mut functions: Vec<_> =
        stacks.frames.names().iter().zip(functions).filter(|(_, nanos)| nanos.total > 0).collect();
    functions
        .sort_unstable_by_key(|&(name, nanos)| (Reverse((nanos.own, nanos.total, is_programs_function(name))), name));

    let share = |part: u64, whole: u64| part as f64 / whole.max(1) as f64;
    let cut = functions.iter().find(|(name, _)| &***name == CUT_STACK).map_or(0, |(_, nanos)| nanos.total);
    let mut libraries = Vec::from_iter(libraries);
    libraries.sort_unstable_by_key(|&(name, nanos)| (Reverse((nanos.own, nanos.total)), name));
    let library = |(name, nanos): (&str, Nanos)| LibraryShare {
        name: name.into(),
        self_share: share(nanos.own, all.total),
        total_share: share(nanos.total, all.total),
    };
    let inside = InsideSummary {
        libraries: libraries.into_iter().map(library).collect(),
        name: name.into(),
        samples: chosen.len() as u64,
        cpu_ps: u128::from(all.total) * 1000,
        inferred_share: share(all.inferred, all.total),
        cut_share: share(cut, all.total),
        unassigned_samples: samples.stack_charges().iter().filter(|charge| charge.is_none()).count() as u64,
        lost_samples: stacks.lost,
    };
    let functions = functions.into_iter().map(|(name, nanos)| FunctionShare {
        name: name.to_string(),
        self_share: share(nanos.own, all.total),
        total_share: share(nanos.total, all.total),
        inferred_share: share(nanos.inferred, nanos.total),
    });
    (inside, functions.collect())
}

fn library_of<'s>(function: &'s str, stacks: &'s Stacks) -> Option<&'s str> {
    let known = stacks.modules.get(function).map(String::as_str).or(library_of_unnamed(function));
    known.or((function != CUT_STACK).then_some("(other code)"))
}

/// `None` if the function has a name.
pub(super) fn library_of_unnamed(function: &str) -> Option<&str> {
    function.rsplit_once(OFFSET_MARK).map(|(library, _)| library)
}

impl Nanos {
    fn add(&mut self, stack @ (_, is_inferred): (u32, bool), nanos: u64, is_innermost: bool) {
        if self.last_stack.replace(stack) != Some(stack) {
            self.own = self.own.saturating_add(if is_innermost { nanos } else { 0 });
            self.total = self.total.saturating_add(nanos);
            self.inferred = self.inferred.saturating_add(if is_inferred { nanos } else { 0 });
        }
    }
}

impl InsideSummary {
    pub(super) fn write(&self, functions: &[FunctionShare], top: Option<usize>, page: &mut Page) {
        let Self { name, samples, unassigned_samples, .. } = self;
        page.paragraph(
            text::HEADING,
            &format!("inside {name}: {} of CPU time, in {samples} samples", time(self.cpu_ps)),
        );
        if *samples == 0 {
            let reason = if self.lost_samples > 0 {
                "Samples were lost, so it may have been busy all the same. The profile's warnings say why."
            } else {
                "It waited, or is too short for the rate. If spans on other threads do its work, ask about those."
            };
            page.line(text::PLAIN, reason);
        }
        if self.inferred_share > 0.0 {
            let share = percent(self.inferred_share);
            page.line(
                text::PLAIN,
                &format!("{share} of that is inferred: threads without spans worked while it waited"),
            );
        }
        if *unassigned_samples > 0 {
            page.line(text::PLAIN, &format!("samples in the profile that belong to no span: {unassigned_samples}"));
        }
        if functions.is_empty() {
            return;
        }
        let mut table = Table::new([("self", 0), ("total", 1)], "program or library");
        for library in self.libraries.iter().filter(|library| library.self_share > 0.0) {
            table.row(
                text::PLAIN,
                [percent(library.self_share), percent(library.total_share)],
                Label::name(&library.name),
            );
        }
        table.write(page);
        // A stripped library's addresses would crowd out the names, so they are listed only if a number of rows is given.
        let is_listed = |function: &&FunctionShare| top.is_some() || library_of_unnamed(&function.name).is_none();
        let (functions, unnamed): (Vec<_>, Vec<_>) = functions.iter().partition(is_listed);
        let mut table = Table::new([("self", 0), ("total", 1), ("inferred", 2)], "function");
        // The callers that follow the functions with time of their own begin with the frames that start every thread.
        let with_own_time = functions.partition_point(|function| function.self_share > 0.0);
        let usual = if page.is_brief() { with_own_time.min(DEFAULT_FUNCTIONS / 2) } else { DEFAULT_FUNCTIONS };
        let shown = top.unwrap_or(usual).min(functions.len());
        for function in &functions[..shown] {
            let inferred = if function.inferred_share > 0.0 { percent(function.inferred_share) } else { String::new() };
            let style = if function.self_share >= 0.1 { text::WARNING } else { text::PLAIN };
            table.row(
                style,
                [percent(function.self_share), percent(function.total_share), inferred],
                Label::name(&function.name),
            );
        }
        table.more(functions.len() - shown);
        table.write(page);
        let unnamed_share = unnamed.iter().map(|function| function.self_share).sum::<f64>();
        if unnamed_share >= NOTABLE_SHARE {
            let (share, count) = (percent(unnamed_share), unnamed.len());
            page.line(text::FAINT, &format!("hint: {share} is in {count} functions whose symbols have been stripped; --top N lists their offsets"));
        }
    }
}
