use anyhow::Result;
use serde::Serialize;
use tracewright_analysis::internal::slowest_of_hosts;
use tracewright_analysis::slowest::{BlockedThread, OpenSpan, SlowStep, SlowestOptions};
use tracewright_analysis::summary::{StepSummary, ThreadTime};
use tracewright_analysis::{Finding, Health, Slowest};

use super::{OnHost, by_host};
use crate::format::Format;
use crate::progress::Progress;
use crate::selection::SelectionFlags;
use crate::sharing::Readers;
use crate::{discover, load, nearest, terminal};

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
    /// Show every host, step and table, and not only what fits a screen
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Json<'a> {
    run: String,
    findings: Vec<Finding>,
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
            .map_err(|error| nearest::refusal(error, space, &options.selection.clone().into()))
    })?;
    drop(progress);
    hosts.sort_by_key(|(_, result)| {
        std::cmp::Reverse(result.slowest.first().map(|step| (step.is_trigger, step.excess_ps)))
    });
    let triggers = hosts.iter().flat_map(|(_, result)| &result.slowest).filter(|step| step.is_trigger);
    let trigger_ps = triggers.map(|step| step.duration_ps).max();
    for note in discover::notes_on_slower_runs(&arguments.run.paths[0], &run, &earlier, trigger_ps, Readers::Trusted) {
        terminal::tell(&format!("note: {note}"));
    }
    let each = || hosts.iter().map(|(host, result)| (host, result));
    if arguments.format.json {
        return terminal::print_json(&Json {
            run: run.path.display().to_string(),
            findings: hosts[0].1.findings(),
            hosts: by_host(each(), |result| std::slice::from_ref(&result.health)),
            slowest: by_host(each(), |result| &result.slowest),
            open_spans: by_host(each(), |result| &result.open_spans),
            blocked_threads: by_host(each(), |result| &result.blocked_threads),
            steps: by_host(each(), |result| &result.steps),
            threads: by_host(each(), |result| &result.threads),
        });
    }
    arguments.format.say(&arguments.format.readers().path(&run.path))?;
    let style = arguments.format.style_of_result(arguments.full);
    let is_apart = arguments.run.apart && run.files().count() > run.hosts.len();
    match &hosts[..] {
        [(_, only)] if run.hosts.len() == 1 && !is_apart => terminal::print(&only.to_text(style)),
        _ => terminal::print(&slowest_of_hosts(&hosts, is_apart, style)),
    }
}
