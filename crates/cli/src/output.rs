//! Writing the files that a command is asked for.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::discover::Run;
use crate::terminal;

/// The path that stands for standard output.
pub const STANDARD_OUTPUT: &str = "-";

/// Writes a report, and says where it is.
pub fn write_page(path: &Path, inputs: &[Run], page: &str) -> Result<()> {
    write(path, inputs, File::options(), |out| out.write_all(page.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))?;
    if path != Path::new(STANDARD_OUTPUT) {
        terminal::tell(&format!("wrote {}; open it in a browser", path.display()));
    }
    Ok(())
}

/// A file appears whole or not at all, so a failure leaves an older one as it was. It never replaces one of `inputs`.
/// `options` give a new file its permissions.
pub fn write<T>(
    path: &Path,
    inputs: &[Run],
    mut options: OpenOptions,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<T>,
) -> io::Result<T> {
    if path == Path::new(STANDARD_OUTPUT) {
        return fill(&mut io::stdout().lock());
    }
    // A device or a pipe is written to, and never replaced.
    if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
        return fill(&mut File::create(path)?);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    if inputs.iter().flat_map(Run::files).any(|input| fs::canonicalize(&input.path).is_ok_and(|input| input == path)) {
        return Err(io::Error::other("that would overwrite the profile itself"));
    }
    let folder = path.parent().unwrap_or(&path);
    let mut draft =
        tempfile::Builder::new().make_in(folder, |draft| options.write(true).create_new(true).open(draft))?;
    let result = fill(draft.as_file_mut())?;
    draft.persist(&path)?;
    Ok(result)
}
