//! Reading the incidents of all the profiles under some paths.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tracewright_analysis::internal::incidents::{Census, Overview, Source, has_incidents_in_events};
use tracewright_process::internal::parallel;
use tracewright_xplane::Space;
use tracewright_xplane::internal::whole_run::{self, INCIDENTS_PLANE, Incidents};
use tracewright_xplane::internal::{ENVIRONMENT_PLANE, check_start};

use crate::discover::{self, ProfileFile};
use crate::input::Input;
use crate::load;
use crate::progress::Progress;
use crate::sharing::Readers;

/// The cores skim so many files at a time, whose lists are then in memory together.
const FILES_AT_A_TIME: usize = 16;

/// What a file says without its events.
struct Skimmed {
    environment: Option<Space>,
    list: Option<Incidents>,
}

/// A file that cannot be read gets a note, unless that is all of them.
pub fn overview(files: &[ProfileFile], readers: Readers, progress: &Progress) -> Result<Overview> {
    let (mut census, mut added, mut failures) = (Census::default(), Vec::new(), Vec::new());
    // The bar counts files, so the reading of one must not move it.
    let unseen = Progress::hidden();
    progress.reading_files(files.len());
    for batch in files.chunks(FILES_AT_A_TIME) {
        for (file, skimmed) in parallel::map(usize::MAX, batch, |file| (file, skim(&file.path))) {
            let outcome = skimmed.with_context(|| file.path.display().to_string()).and_then(|skimmed| {
                let Skimmed { environment: mut space, list } = skimmed;
                if space.as_ref().is_some_and(|environment| has_incidents_in_events(environment, list.is_some())) {
                    space = Some(load::space(&file.path, &unseen)?);
                }
                census.add(source(file, readers), space.as_ref(), list);
                Ok(())
            });
            match outcome {
                Ok(()) => added.push(file),
                Err(error) => failures.push(format!("{error:#}")),
            }
            progress.count_file();
        }
    }
    ensure!(!added.is_empty() || failures.is_empty(), "{}", failures[0]);
    for why in &failures {
        progress.tell(&format!("left out: {why}"));
    }
    let mut damaged = Vec::new();
    Ok(census.finish(readers == Readers::Anyone, |place| {
        if damaged.contains(&place) {
            return None;
        }
        let loaded = load::space(&added[place].path, progress);
        if let Err(error) = &loaded {
            damaged.push(place);
            progress.tell(&format!("counted but not analysed: {error:#}"));
        }
        loaded.ok()
    }))
}

fn source(file: &ProfileFile, readers: Readers) -> Source {
    // A reader who has the folder can still run the command, from beside it.
    let shown = match file.path.strip_prefix(&file.named) {
        Ok(within) if within != Path::new("") => Path::new(&readers.path(&file.named)).join(within),
        _ => readers.path(&file.path).into(),
    };
    let bytes = file.path.metadata().map_or(0, |metadata| metadata.len());
    Source { file: shown.display().to_string(), host: file.host.clone(), bytes }
}

fn skim(file: &Path) -> Result<Skimmed> {
    let planes = discover::skim_planes(file, [INCIDENTS_PLANE, ENVIRONMENT_PLANE]);
    if !matches!(planes, Ok([_, Some(_)])) && file.is_file() {
        // The file may be of another kind, which this names.
        check_start(&mut Input::open(File::open(file)?)?.content, &mut Vec::new())?;
    }
    let [listing, environment] = planes?;
    let list = listing.map(|space| whole_run::incidents(&space).context("its list of incidents is damaged"));
    Ok(Skimmed { environment, list: list.transpose()? })
}
