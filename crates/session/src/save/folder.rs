//! Makes sense of the folder that a user names.

use std::env;
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};

use tracewright_process::internal::private_folder;

/// The path that was meant. A service's configuration and a quoted argument have had no shell to expand a
/// leading `~`, and taken as it stands, a URL would make a local folder named after its scheme.
///
/// # Errors
///
/// If it is a URL, or starts with `~` and there is no home folder.
pub fn local_path(path: &Path) -> io::Result<PathBuf> {
    let refusal = |message: String| io::Error::new(ErrorKind::InvalidInput, message);
    if is_url(&path.to_string_lossy()) {
        let url = path.display();
        return Err(refusal(format!(
            "{url} is a URL, and only local paths work; name a local or mounted folder, and copy the files"
        )));
    }
    let Ok(in_home) = path.strip_prefix("~") else { return Ok(path.into()) };
    let home = env::home_dir().filter(|home| home.is_absolute());
    let home = home.ok_or_else(|| {
        refusal("~ stands for the home folder, and there is none; set HOME or give the full path".into())
    })?;
    Ok(home.components().chain(in_home.components()).collect())
}

/// A scheme of one letter is a Windows drive.
fn is_url(text: &str) -> bool {
    let is_in_scheme = |character: char| character.is_ascii_alphanumeric() || "+-.".contains(character);
    let starts_with_letter = text.starts_with(|first: char| first.is_ascii_alphabetic());
    starts_with_letter
        && text.split_once("://").is_some_and(|(scheme, _)| scheme.len() > 1 && scheme.chars().all(is_in_scheme))
}

/// For a folder that is saved in later, by when the program may have changed its working directory.
///
/// # Errors
///
/// As for [`local_path`].
pub fn anchored(log_dir: &Path) -> io::Result<PathBuf> {
    local_path(log_dir).map(|local| path::absolute(&local).unwrap_or(local))
}

/// Finds out now, rather than when there is a capture to lose, that it has nowhere to go.
///
/// # Errors
///
/// If the folder cannot be made, or written in.
pub fn check_writable(log_dir: &Path) -> io::Result<()> {
    match private_folder().recursive(true).create(log_dir) {
        // A file is in the way, which the next call says more clearly.
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => tempfile::tempfile_in(log_dir).map(drop),
    }
}

/// Whether a disk or a quota is full, so that deleting something may help.
pub(crate) fn is_for_lack_of_room(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_leading_scheme_or_a_tilde_of_its_own_is_special() {
        for url in ["s3://bucket/x", "gs://b", "file:///tmp/x", "abfss+x://a@b/c"] {
            assert!(local_path(url.as_ref()).unwrap_err().to_string().starts_with(&format!("{url} is a URL")));
        }
        for plain in ["logs", "./s3://x", "/tmp/a://b", "c://logs", "run:1", "~backup", "./~", "a/~/b"] {
            assert_eq!(local_path(plain.as_ref()).unwrap(), Path::new(plain));
        }
        let home = env::home_dir().unwrap();
        assert_eq!(["~", "~/x/y"].map(|path| local_path(path.as_ref()).unwrap()), [home.clone(), home.join("x/y")]);
    }
}
