//! Runs pair after pair, until the answer is decisive or the time is up.

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use signal_hook::{flag, low_level};
use tracewright_analysis::diff::Gate;
use tracewright_analysis::internal::{PairedRun, Pairs};
use tracewright_analysis::summary::SummaryOptions;
use tracewright_analysis::{Diff, SelectionError};
use tracewright_session::internal::check_writable;
use tracewright_session::save_run;
use tracewright_xplane::Space;

use super::pair::{Pair, SIDES};
use super::plan::Plan;
use super::program::Terms;
use super::{Arguments, BOTH_PROGRAMS};
use crate::capturing::ending_signals;
use crate::progress::Progress;
use crate::{discover, nearest};

/// However short the comparison, a program may take this long over a step.
const LEAST_PATIENCE: Duration = Duration::from_secs(5);

pub fn run(arguments: &Arguments, gate: &Gate) -> Result<Diff> {
    let (progress, signal) = (Progress::start(), Arc::new(AtomicUsize::new(0)));
    arguments.output.iter().try_for_each(|folder| prepare(folder, &progress))?;
    for number in ending_signals() {
        flag::register_usize(number, Arc::clone(&signal), number as usize)?;
    }
    let (began, pair_number) = (Instant::now(), Cell::new(1));
    let meanwhile = || {
        progress.comparing(pair_number.get(), began.elapsed(), arguments.time);
        if signal.load(SeqCst) == 0 { Ok(()) } else { Err(anyhow!("it was interrupted")) }
    };
    let root = arguments.rows.options().selection.root;
    let terms = Terms { root: root.as_deref(), patience: arguments.time.max(LEAST_PATIENCE), meanwhile: &meanwhile };
    let diff = run_pairs(arguments, gate, &terms, &pair_number);
    drop(progress);
    // The programs and their folders are gone by now.
    if let number @ 1.. = signal.load(SeqCst) {
        low_level::emulate_default_handler(number as i32)?;
    }
    diff
}

fn run_pairs(arguments: &Arguments, gate: &Gate, terms: &Terms<'_>, pair_number: &Cell<usize>) -> Result<Diff> {
    let options = arguments.rows.options();
    let (mut plan, mut pairs) = (Plan::new(arguments.time, options.warmup as u64), Pairs::new(options));
    let (mut interruptions, mut took_turns) = (0, false);
    while plan.begin_pair() {
        let mut pair =
            Pair::run([&arguments.base, &arguments.new], pairs.count() % 2, terms, |steps| plan.is_enough(steps))?;
        let is_cut = pair.is_cut == [true; 2];
        if is_cut && pairs.count() > 0 && plan.is_time_up() {
            break;
        }
        let profiles = pair.profiles()?;
        let views = profiles.clone().map(|profile| arguments.outputs.readers().view(profile));
        let runs = match read(&pairs, &views) {
            Ok(runs) => runs,
            // What is selected may come later in the run.
            Err(_) if is_cut && !plan.is_time_up() => {
                plan.lengthen(pair.steps());
                continue;
            }
            Err((side, error)) => {
                return Err(pair.blame(side, explained(error, &views[side], &arguments.rows.options(), is_cut)));
            }
        };
        check_step_counts(&runs, &profiles, pair.is_cut)?;
        arguments.output.iter().try_for_each(|folder| keep(&profiles, folder))?;
        plan.end_pair(pair.steps(), pair.start_up, is_cut);
        (interruptions, took_turns) =
            (interruptions + pair.interruptions, took_turns || pair.turns > 2 || runs[0].steps() == 1);
        pairs.add(runs);
        if pairs.count() == 1 && !gate.names.is_empty() {
            // A misspelt name need not wait for the end.
            let about =
                if is_cut { "the two programs, which were ended early to fit in --time" } else { BOTH_PROGRAMS };
            let mut by_name = gate.clone();
            by_name.min_share_percent = 0.0;
            nearest::judge(&by_name, &pairs.diff(gate)).map(drop).context(about)?;
        }
        if pairs.settle(gate) {
            break;
        }
        pair_number.set(pairs.count() + 1);
    }
    ensure!(pairs.count() > 0, "the time was up before a pair of runs had reached what is selected; raise --time");
    let mut diff = pairs.diff(gate);
    diff.warnings.extend(plan.warning().into_iter().chain(turn_warning(took_turns, interruptions)));
    Ok(diff)
}

/// An error has the side that it is about.
fn read(pairs: &Pairs, profiles: &[Space; 2]) -> Result<[PairedRun; 2], (usize, SelectionError)> {
    let read = |side: usize| pairs.read(&profiles[side]).map_err(|error| (side, error));
    Ok([read(0)?, read(1)?])
}

fn explained(error: SelectionError, profile: &Space, options: &SummaryOptions, is_cut: bool) -> anyhow::Error {
    let has_no_steps = error == SelectionError::NoSteps;
    match nearest::refusal(error, profile, options) {
        why if has_no_steps => anyhow!("{why}, and keep the guard of init() until they have run"),
        why if is_cut => anyhow!("{why}. It was ended early, so raise --time if what is selected comes later"),
        why => anyhow!("{why}"),
    }
}

/// A run that was ended early would have had more steps, so it is at fault only if it has too many already.
fn check_step_counts(runs: &[PairedRun; 2], profiles: &[Space; 2], is_cut: [bool; 2]) -> Result<()> {
    let has_too_many = |side: usize| !is_cut[1 - side] && runs[side].steps() > runs[1 - side].steps();
    let count = |side: usize| format!("{}{}", if is_cut[side] { "at least " } else { "" }, runs[side].steps());
    let remedy = if profiles.iter().any(|profile| profile.lost_events() > 0) {
        "events were lost, so raise TRACEWRIGHT_MEMORY_BUDGET_MIB or run fewer steps"
    } else {
        "give both the same work and number of steps, or save runs and use diff"
    };
    ensure!(
        !has_too_many(0) && !has_too_many(1),
        "the base program has {} steps and the new one has {}, so they cannot be paired; {remedy}",
        count(0),
        count(1)
    );
    Ok(())
}

fn turn_warning(took_turns: bool, interruptions: u64) -> Option<String> {
    if !took_turns {
        return Some(
            "The programs ran one after the other, and met different noise. Only `step!` and `tracing` spans can wait \
             for a turn, and they do so when no other is open."
                .into(),
        );
    }
    (interruptions > 0).then(|| {
        format!(
            "Turns that ended in the middle of a step on another thread or task: {interruptions}. What such a step was \
             waiting for went on meanwhile, so the step may look shorter than it is."
        )
    })
}

/// Finds out before anything has run whether the runs can be kept.
fn prepare(folder: &Path, progress: &Progress) -> Result<()> {
    for side in SIDES.map(|side| folder.join(side)) {
        if discover::runs(&side, &Progress::hidden()).is_ok() {
            progress.tell(&format!("note: {} has runs already, which stay and are not compared here", side.display()));
        }
        check_writable(&side).with_context(|| format!("cannot keep the runs in {}", side.display()))?;
    }
    Ok(())
}

fn keep(profiles: &[Space; 2], folder: &Path) -> Result<()> {
    Ok(profiles.iter().zip(SIDES).try_for_each(|(profile, side)| save_run([profile], folder.join(side)).map(drop))?)
}
