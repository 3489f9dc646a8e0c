//! Reading the incidents of all the profiles under some paths.

use std::fs::File;
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use tracewright_analysis::internal::incidents::{Census, Extract, Overview, Source, has_incidents_in_events};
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
/// The analysis of a larger file uses all the cores by itself, so only one such file is in memory at a time.
const SMALL_FILE_BYTES: u64 = 2 << 20;

/// A file that cannot be read gets a note, unless that is all of them.
pub fn overview(files: &[ProfileFile], readers: Readers, progress: &Progress) -> Result<Overview> {
    let mut census = Census::of(files.iter().map(|file| source(file, readers)).collect());
    let (mut failures, large_file) = (Vec::new(), Mutex::new(()));
    progress.reading_files(files.len());
    for batch in Vec::from_iter(files.iter().enumerate()).chunks(FILES_AT_A_TIME) {
        for outcome in parallel::map(usize::MAX, batch, |&(place, file)| extract(place, &file.path, &large_file)) {
            match outcome {
                Ok(extract) => census.add(extract),
                Err(error) => failures.push(format!("{error:#}")),
            }
            progress.count_file();
        }
    }
    ensure!(files.is_empty() || failures.len() < files.len(), "{}", failures[0]);
    for why in &failures {
        progress.tell(&format!("left out: {why}"));
    }
    let mut damaged = Vec::new();
    Ok(census.finish(readers == Readers::Anyone, |place| {
        if damaged.contains(&place) {
            return None;
        }
        let loaded = load::space(&files[place].path, progress);
        if let Err(error) = &loaded {
            damaged.push(place);
            progress.tell(&format!("counted but not analysed: {error:#}"));
        }
        loaded.ok()
    }))
}

/// `large_file` is held while all of a large file is in memory.
fn extract(place: usize, file: &Path, large_file: &Mutex<()>) -> Result<Extract> {
    let (environment, list) = skim(file).with_context(|| file.display().to_string())?;
    if !environment.as_ref().is_some_and(|environment| has_incidents_in_events(environment, list.is_some())) {
        return Ok(Extract::of(place, environment.as_ref(), list));
    }
    let _turn = (size(file) > SMALL_FILE_BYTES).then(|| large_file.lock());
    // The bar counts files, so the reading of one must not move it.
    let space = load::space(file, &Progress::hidden())?;
    Ok(Extract::of(place, Some(&space), list))
}

fn size(file: &Path) -> u64 {
    file.metadata().map_or(0, |metadata| metadata.len())
}

fn source(file: &ProfileFile, readers: Readers) -> Source {
    // A reader who has the folder can still run the command, from beside it.
    let shown = match file.path.strip_prefix(&file.named) {
        Ok(within) if within != Path::new("") => Path::new(&readers.path(&file.named)).join(within),
        _ => readers.path(&file.path).into(),
    };
    Source { file: shown.display().to_string(), host: file.host.clone(), bytes: size(&file.path) }
}

/// A file's environment and its list of incidents, without its events.
fn skim(file: &Path) -> Result<(Option<Space>, Option<Incidents>)> {
    if discover::recording(file).is_some() {
        let space = load::space(file, &Progress::hidden())?;
        let list = whole_run::incidents(&space);
        return Ok((Some(space), list));
    }
    let planes = discover::skim_planes(file, [INCIDENTS_PLANE, ENVIRONMENT_PLANE]);
    if !matches!(planes, Ok([_, Some(_)])) && file.is_file() {
        // The file may be of another kind, which this names.
        check_start(&mut Input::open(File::open(file)?)?.content, &mut Vec::new())?;
    }
    let [listing, environment] = planes?;
    let list = listing.map(|space| whole_run::incidents(&space).context("its list of incidents is damaged"));
    Ok((environment, list.transpose()?))
}
