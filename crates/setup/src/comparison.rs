//! The capture of a program that `tracewright compare` runs.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracewright_process::internal::tell;
use tracewright_session::internal::Ending;
use tracewright_session::internal::lockstep::{ROOT, Turns};
use tracewright_session::{Session, SessionBuilder};
use tracewright_tracing::internal::observe_spans;

use crate::{InitError, endings};

pub(crate) struct Comparison {
    session: Session,
    turns: Arc<Turns>,
    folder: PathBuf,
}

impl Comparison {
    /// `None` if the command is not waiting for this process. The programs that a compared one starts inherit its
    /// variables, and must run as they would have.
    pub(crate) fn join(folder: &Path, session: SessionBuilder) -> Result<Option<Self>, InitError> {
        let joined = Turns::join(folder, || endings::end(Ending::Abrupt));
        let complain = |cause: &_| tell(format_args!("this process is not compared, since it cannot connect: {cause}"));
        let Ok(turns) = joined.inspect_err(complain) else { return Ok(None) };
        // Vitals are rates over the wall clock, which mean nothing in a process that is stopped half of the time.
        let session = session.vitals(false).start().map_err(InitError::Session);
        let session = session.inspect_err(|_| turns.leave())?;
        if let Ok(root) = env::var(ROOT) {
            observe_spans(root, turns.clone());
        }
        Ok(Some(Self { session, turns, folder: folder.into() }))
    }

    pub(crate) fn save(self) {
        if let Ok(profile) = self.session.stop() {
            let _ = profile.save(&self.folder).inspect_err(|error| tell(error));
        }
        self.turns.leave();
    }
}
