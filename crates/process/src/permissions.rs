//! Who may read what Tracewright saves. A profile has the arguments of requests, so by default only its owner may.

use std::fs::{DirBuilder, OpenOptions};

use crate::variables;

/// The variable that opens saved files, new folders and the capture service to other users.
pub const SHARE: &str = "TRACEWRIGHT_SHARE";

/// Opens a file for writing. A new one is its owner's alone, unless profiles are shared: then the umask decides.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true);
    #[cfg(unix)]
    if !variables::is_on(SHARE) {
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    options
}

/// Makes folders that are as private as a [`private_file`].
pub fn private_folder() -> DirBuilder {
    #[cfg_attr(not(unix), allow(unused_mut))]
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    if !variables::is_on(SHARE) {
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    }
    builder
}
