//! Capture files: one side's bytes, as they are.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tracewright_process::internal::private_file;

use crate::shared::Shared;
use crate::{ProfilingOptions, ServiceError};

/// They outlive a connection, so that the next adds to them.
#[derive(Clone, Debug, Default)]
pub(crate) struct CaptureFiles {
    pub(super) outgoing: Option<Arc<CaptureFile>>,
    pub(super) incoming: Option<Arc<CaptureFile>>,
}

#[derive(Debug)]
pub(super) struct CaptureFile {
    path: PathBuf,
    file: File,
    is_used: AtomicBool,
    has_failed: AtomicBool,
}

impl CaptureFiles {
    /// Opens those that the options name, keeping any that is open already.
    pub(crate) fn reopened(&self, options: &ProfilingOptions) -> Result<Self, ServiceError> {
        let open = |current: &Option<Arc<CaptureFile>>, wanted: &Option<PathBuf>| {
            let reopen =
                |path| current.clone().filter(|file| file.path == path).map_or_else(|| CaptureFile::open(path), Ok);
            wanted.as_deref().map(reopen).transpose()
        };
        Ok(Self {
            outgoing: open(&self.outgoing, &options.outgoing_capture_file)?,
            incoming: open(&self.incoming, &options.incoming_capture_file)?,
        })
    }
}

impl CaptureFile {
    fn open(path: &Path) -> Result<Arc<Self>, ServiceError> {
        let file = private_file().create(true).truncate(false).open(path);
        let file = file.map_err(|cause| ServiceError::CaptureFile { path: path.into(), cause })?;
        Ok(Arc::new(Self { path: path.into(), file, is_used: false.into(), has_failed: false.into() }))
    }

    /// Says whether it did. After one failure nothing more is written, since a gap would spoil the rest.
    pub(super) fn append(&self, bytes: &[u8], shared: &Shared) -> bool {
        if self.has_failed.load(Ordering::Relaxed) {
            return false;
        }
        if !self.is_used.swap(true, Ordering::Relaxed) {
            // A pipe or a device has no length to set.
            let _ = self.file.set_len(0);
        }
        let written = (&self.file).write_all(bytes).inspect_err(|error| {
            self.has_failed.store(true, Ordering::Relaxed);
            shared.report(format_args!("the capture file {} ends here: {error}", self.path.display()));
        });
        written.is_ok()
    }
}
