use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use tracewright_analysis::internal::time;
use tracewright_analysis::slowest::{BlockedThread, OpenSpan, SlowStep, SlowestOptions};
use tracewright_analysis::summary::{StepSummary, ThreadTime};
use tracewright_analysis::{Health, Slowest};

use super::{OnHost, by_host};
use crate::discover::Run;
use crate::format::Format;
use crate::progress::Progress;
use crate::selection::SelectionFlags;
use crate::{discover, load, terminal};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    tracewright slowest logs\n  \
    tracewright slowest logs --root request --per tokens\n  \
    tracewright slowest logs --step 184")]
pub struct Arguments {
    #[command(flatten)]
    run: super::RunFlags,
    #[command(flatten)]
    selection: SelectionFlags,
    /// How many to explain for each host
    #[arg(long, value_name = "N", default_value_t = SlowestOptions::default().top as u16)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    top: u16,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Json<'a> {
    run: String,
    hosts: Vec<OnHost<'a, Health>>,
    slowest: Vec<OnHost<'a, SlowStep>>,
    open_spans: Vec<OnHost<'a, OpenSpan>>,
    blocked_threads: Vec<OnHost<'a, BlockedThread>>,
    steps: Vec<OnHost<'a, StepSummary>>,
    threads: Vec<OnHost<'a, ThreadTime>>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (options, progress) = (arguments.selection.slowest_options(arguments.top), Progress::start());
    let (run, earlier) = discover::newest_and_earlier(&arguments.run.paths, &progress)?;
    let mut hosts = load::each_host(&run, arguments.run.apart, arguments.format.readers(), &progress, |space| {
        Slowest::with_options(space, &options)
    })?;
    drop(progress);
    hosts.sort_by_key(|(_, result)| {
        std::cmp::Reverse(result.slowest.first().map(|step| (step.is_trigger, step.excess_ps)))
    });
    // The snapshot that a flight recorder saves at exit comes after those that slow spans triggered.
    let has_trigger = hosts.iter().any(|(_, result)| result.slowest.iter().any(|step| step.is_trigger));
    if let Some(snapshot) = earlier.iter().rev().find_map(|run| run.snapshot_folder())
        && !has_trigger
    {
        terminal::tell(&format!(
            "note: no slow span triggered the newest run; the snapshot before it is {}",
            snapshot.display()
        ));
    }
    tell_of_worse_incident(&arguments.run.paths[0], &run, &earlier);
    let each = || hosts.iter().map(|(host, result)| (host, result));
    if arguments.format.json {
        return terminal::print_json(&Json {
            run: run.path.display().to_string(),
            hosts: by_host(each(), |result| std::slice::from_ref(&result.health)),
            slowest: by_host(each(), |result| &result.slowest),
            open_spans: by_host(each(), |result| &result.open_spans),
            blocked_threads: by_host(each(), |result| &result.blocked_threads),
            steps: by_host(each(), |result| &result.steps),
            threads: by_host(each(), |result| &result.threads),
        });
    }
    arguments.format.say(&arguments.format.readers().path(&run.path))?;
    for (host, result) in &hosts {
        let is_apart = arguments.run.apart && run.files().count() > run.hosts.len();
        if run.hosts.len() > 1 || is_apart {
            terminal::print("")?;
            arguments.format.say(&format!("{}{host}", if is_apart { "" } else { "host " }))?;
        }
        terminal::print(&result.to_text(arguments.format.style()))?;
    }
    Ok(())
}

fn tell_of_worse_incident(folder: &Path, newest: &Run, earlier: &[Run]) {
    if let Some((nanos, file)) = earlier.iter().filter_map(Run::worst_incident).max()
        && newest.worst_incident().is_none_or(|(own_nanos, _)| own_nanos < nanos)
    {
        terminal::tell(&format!(
            "note: a worse incident, of {}, is in another run: {}; `tracewright incidents {}` groups them all",
            time(u128::from(nanos) * 1000),
            file.display(),
            folder.display()
        ));
    }
}
