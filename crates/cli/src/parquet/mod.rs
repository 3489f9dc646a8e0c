//! `convert --to parquet`: a folder for each table, in which each profile has files of its own.

mod file;
mod profile;
mod samples;
mod tables;

use std::io;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tracewright_process::internal::{parallel, private_file, private_folder};

use self::profile::{Covered, Profile};
use crate::discover::{Host, Run};
use crate::progress::Progress;
use crate::{load, output, terminal};

/// The cores share a large profile's spans and their arguments in files for so many spans.
const SPANS_IN_A_FILE: usize = 1 << 19;

#[derive(Clone, Copy)]
enum Table {
    Spans,
    Arguments,
    Requests,
    Samples,
    Labels,
    Profiles,
}

impl Table {
    fn folder(self) -> &'static str {
        match self {
            Self::Spans => "spans",
            Self::Arguments => "arguments",
            Self::Requests => "requests",
            Self::Samples => "samples",
            Self::Labels => "labels",
            Self::Profiles => "profiles",
        }
    }
}

/// Writes every host of every run, with one profile in memory at a time. The runs are oldest first, and `root` names
/// their requests. A file that cannot be read costs the others nothing, and makes the command fail in the end.
pub fn write(runs: &[Run], root: Option<&str>, folder: &Path, progress: Progress) -> Result<()> {
    ensure!(folder != Path::new(output::STANDARD_OUTPUT), "Parquet is a folder of tables, so name a folder with -o");
    ensure!(!folder.is_file(), "{}: Parquet is a folder of tables, and this is a file", folder.display());
    let (mut seen, mut written, mut unread, mut has_root) = (Covered::default(), 0, 0, false);
    // The snapshots of a ring overlap, and are told apart file by file.
    let parts = |host: &Host| match host.files.iter().any(|file| file.is_from_ring()) {
        true => host.files.iter().map(|file| Host { name: host.name.clone(), files: vec![file.clone()] }).collect(),
        false => vec![host.clone()],
    };
    let files: Vec<_> = runs.iter().flat_map(|run| &run.hosts).flat_map(parts).collect();
    for (index, each) in files.iter().enumerate() {
        let (host, file) = (&each.name, &each.files[0].path);
        let space = match load::host(each, &progress) {
            Ok(space) => space,
            Err(error) if files.len() == 1 => return Err(error),
            Err(error) => {
                progress.tell(&format!("left out: {error:#}"));
                unread += 1;
                continue;
            }
        };
        let Some(mut profile) = Profile::of(&space, host, file, root, &mut seen) else { continue };
        profile.is_continued = files[index + 1..]
            .iter()
            .any(|later| later.name == *host && each.files[0].is_continued_by(&later.files[0]));
        has_root |=
            profile.model.steps.all.first().is_some_and(|step| Some(profile.model.steps.name(step.series)) == root);
        write_profile(&profile, folder)
            .with_context(|| format!("cannot convert {} to {}", file.display(), folder.display()))?;
        written += 1;
        if let lost @ 1.. = space.lost_events() {
            progress.tell(&format!("warning: {}: events lost: {lost}.", file.display()));
        }
    }
    drop(progress);
    if let Some(root) = root
        && !has_root
    {
        terminal::tell(&format!("warning: no span is called {root:?}, so the table of requests has the steps"));
    }
    terminal::tell(&format!("profiles written to {}: {written}", folder.display()));
    ensure!(unread == 0, "files that could not be read: {unread}");
    Ok(())
}

/// A profile's row in `profiles` comes last, so a profile that has one is there whole.
fn write_profile(profile: &Profile<'_>, folder: &Path) -> io::Result<()> {
    let spans = profile.model.table.count();
    let mut children_ps = vec![0_u64; spans];
    for span in profile.model.table.spans() {
        if let Some(parent) = span.parent() {
            children_ps[parent.id.index()] += span.taken_ps();
        }
    }
    let write = |(table, part): (Table, usize)| {
        let indices = part * SPANS_IN_A_FILE..(part + 1) * SPANS_IN_A_FILE;
        let bytes = match table {
            Table::Spans => profile.spans(indices, &children_ps),
            Table::Arguments => profile.arguments(indices),
            Table::Requests => profile.requests(),
            Table::Samples => profile.samples(),
            Table::Labels => profile.labels(),
            Table::Profiles => profile.profiles(),
        }?;
        let folder = folder.join(table.folder());
        private_folder().recursive(true).create(&folder)?;
        let file = folder.join(format!("{}-{part}.parquet", profile.id));
        output::write(&file, &[], private_file(), |out| out.write_all(&bytes))
    };
    let parts =
        (0..spans.div_ceil(SPANS_IN_A_FILE).max(1)).flat_map(|part| [(Table::Spans, part), (Table::Arguments, part)]);
    let whole = [Table::Requests, Table::Samples, Table::Labels].map(|table| (table, 0));
    parallel::map(spans, whole.into_iter().chain(parts), write).into_iter().collect::<io::Result<()>>()?;
    write((Table::Profiles, 0))
}
