use anyhow::Result;
use serde::Serialize;
use tracewright_analysis::summary::{
    CounterSummary, DeviceSummary, FunctionShare, InsideSummary, LongPolls, MemorySummary, PlaneSummary, SortBy,
    StepSummary, Straggler, SummaryOptions, ThreadTime, VitalSummary,
};
use tracewright_analysis::{Finding, Health, Program, Rank, RunSummary, Summary};

use super::OnHost;
use crate::format::Format;
use crate::progress::Progress;
use crate::selection::{By, RowFlags};
use crate::{discover, load, nearest, terminal};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    tracewright summary logs --warmup 1\n  \
    tracewright summary logs --group-by phase --per tokens\n  \
    tracewright summary logs --memory")]
pub struct Arguments {
    #[command(flatten)]
    run: super::RunFlags,
    #[command(flatten)]
    rows: RowFlags,
    /// Set the warm-up's mean beside the steady figures
    #[arg(long, requires = "warmup")]
    show_warmup: bool,
    /// List the functions inside the spans of this name, from stack samples
    #[arg(long, value_name = "NAME", conflicts_with = "ops")]
    inside: Option<String>,
    /// Show what each span allocated and still holds, and what was live at the peak
    #[arg(long, conflicts_with = "ops")]
    memory: bool,
    /// The order of rows [default: by path the greater of total and device, self by name, live with --memory]
    #[arg(long, value_enum, requires_ifs = [("live", "memory"), ("allocated", "memory")])]
    sort: Option<Sort>,
    /// Show every host, plane and table, with 100 rows each, and not only what fits a screen
    #[arg(long)]
    full: bool,
    /// The same with a plane's first N rows and their parents [default: all in JSON]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Sort {
    Total,
    #[value(name = "self", alias = "share")]
    SelfTime,
    Count,
    Mean,
    P50,
    P99,
    Max,
    Name,
    Order,
    Live,
    Allocated,
    Device,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut options = arguments.rows.options();
    (options.top, options.show_warmup) = (arguments.top, arguments.show_warmup);
    (options.inside, options.memory) = (arguments.inside.clone(), arguments.memory);
    // Rows that text would not show are not made.
    if !arguments.format.json && !arguments.memory && arguments.inside.is_none() {
        options.top.get_or_insert(SummaryOptions::ROWS_IN_TEXT);
    }
    options.sort = match arguments.sort {
        None if arguments.memory => SortBy::LiveBytes,
        None if arguments.rows.by == By::Name => SortBy::SelfTime,
        None if !arguments.format.json => SortBy::Device,
        None | Some(Sort::Total) => SortBy::Total,
        Some(Sort::Device) => SortBy::Device,
        Some(Sort::SelfTime) => SortBy::SelfTime,
        Some(Sort::Count) => SortBy::Count,
        Some(Sort::Mean) => SortBy::Mean,
        Some(Sort::P50) => SortBy::P50,
        Some(Sort::P99) => SortBy::P99,
        Some(Sort::Max) => SortBy::Max,
        Some(Sort::Name) => SortBy::Name,
        Some(Sort::Order) => SortBy::Order,
        Some(Sort::Live) => SortBy::LiveBytes,
        Some(Sort::Allocated) => SortBy::AllocatedBytes,
    };
    let progress = Progress::start();
    let run = discover::newest_run(&arguments.run.paths, &progress)?;
    let summary =
        RunSummary::new(load::each_host(&run, arguments.run.apart, arguments.format.readers(), &progress, |space| {
            Summary::with_options(space, &options).map_err(|error| nearest::refusal(error, space, &options))
        })?);
    drop(progress);
    if arguments.format.json {
        return terminal::print_json(&Json {
            run: run.path.display().to_string(),
            findings: summary.findings(),
            hosts: by_host(&summary, |summary| std::slice::from_ref(&summary.health)),
            programs: by_host(&summary, |summary| summary.program.as_slice()),
            ranks: by_host(&summary, |summary| summary.rank.as_slice()),
            straggler: summary.straggler.as_ref(),
            planes: by_host(&summary, |summary| &summary.planes),
            devices: by_host(&summary, |summary| &summary.devices),
            steps: by_host(&summary, |summary| &summary.steps),
            long_polls: by_host(&summary, |summary| &summary.long_polls),
            counters: by_host(&summary, |summary| &summary.counters),
            vitals: by_host(&summary, |summary| &summary.vitals),
            threads: by_host(&summary, |summary| &summary.threads),
            inside: by_host(&summary, |summary| summary.inside.as_slice()),
            functions: by_host(&summary, |summary| &summary.functions),
            memory: by_host(&summary, |summary| summary.memory.as_slice()),
        });
    }
    arguments.format.say(&arguments.format.readers().path(&run.path))?;
    terminal::print(&summary.to_text(arguments.format.style_of_result(arguments.full || arguments.top.is_some())))
}

/// One shape serves one host and many: flat lists, whose entries name their host.
#[derive(Serialize)]
struct Json<'a> {
    run: String,
    findings: Vec<Finding>,
    hosts: Vec<OnHost<'a, Health>>,
    programs: Vec<OnHost<'a, Program>>,
    ranks: Vec<OnHost<'a, Rank>>,
    straggler: Option<&'a Straggler>,
    planes: Vec<OnHost<'a, PlaneSummary>>,
    devices: Vec<OnHost<'a, DeviceSummary>>,
    steps: Vec<OnHost<'a, StepSummary>>,
    long_polls: Vec<OnHost<'a, LongPolls>>,
    counters: Vec<OnHost<'a, CounterSummary>>,
    vitals: Vec<OnHost<'a, VitalSummary>>,
    threads: Vec<OnHost<'a, ThreadTime>>,
    inside: Vec<OnHost<'a, InsideSummary>>,
    functions: Vec<OnHost<'a, FunctionShare>>,
    memory: Vec<OnHost<'a, MemorySummary>>,
}

fn by_host<T>(run: &RunSummary, list: fn(&Summary) -> &[T]) -> Vec<OnHost<'_, T>> {
    super::by_host(run.hosts.iter().map(|host| (&host.name, &host.summary)), list)
}
