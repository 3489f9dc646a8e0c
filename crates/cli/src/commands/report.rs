use std::path::PathBuf;

use anyhow::Result;
use tracewright_analysis::internal::note;
use tracewright_analysis::slowest::SlowestOptions;
use tracewright_report::Report;
use tracewright_report::internal::{longest_trigger_ps, page_with_context};

use crate::progress::Progress;
use crate::selection::SelectionFlags;
use crate::sharing::{Readers, SharingFlags};
use crate::{discover, incidents, load, nearest, output};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
    tracewright report logs -o report.html")]
pub struct Arguments {
    #[command(flatten)]
    run: super::RunFlags,
    /// The page to write, or - for standard output
    #[arg(short, long, value_name = "FILE", default_value = "report.html", value_parser = super::local_path())]
    output: PathBuf,
    #[command(flatten)]
    selection: SelectionFlags,
    /// How many slow steps to explain for each host
    #[arg(long, value_name = "N", default_value_t = SlowestOptions::default().top as u16)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=Report::MAX_SLOW_STEPS as i64))]
    top: u16,
    #[command(flatten)]
    sharing: SharingFlags,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (options, progress) = (arguments.selection.slowest_options(arguments.top), Progress::start());
    let (run, earlier) = discover::newest_and_earlier(&arguments.run.paths, &progress)?;
    let readers = arguments.sharing.readers(true);
    // Each profile comes as its readers may see it.
    let hosts = load::each_host(&run, arguments.run.apart, readers, &progress, |space| {
        Report::with_all_text(space, &options)
            .map_err(|error| nearest::refusal(error, space, &options.selection.clone().into()))
    })?;
    let trigger_ps = hosts.iter().filter_map(|(_, report)| longest_trigger_ps(report)).max();
    let notes = |readers| discover::notes_on_slower_runs(&arguments.run.paths[0], &run, &earlier, trigger_ps, readers);
    for note in notes(Readers::Trusted) {
        progress.tell(&format!("note: {note}"));
    }
    let notes: Vec<_> = notes(readers).iter().map(|sentence| note(sentence)).collect();
    let source = Readers::Anyone.path(&run.path);
    let mut overview = None;
    let folders: Vec<_> = arguments.run.paths.iter().filter(|path| path.is_dir()).cloned().collect();
    if !folders.is_empty() {
        let files = discover::all_profiles(&folders, &progress)?;
        match incidents::overview(&files, readers, &progress) {
            Ok(found) => overview = Some(found),
            Err(error) => progress.tell(&format!("note: the page has no incidents: {error:#}")),
        }
    }
    let folder = folders.first().map(|folder| Readers::Anyone.path(folder));
    let incidents = folder.as_deref().zip(overview.as_ref().filter(|overview| overview.count > 0));
    let page = page_with_context(&source, &hosts, incidents, &notes);
    drop(progress);
    output::write_page(&arguments.output, &[run], &page)
}
