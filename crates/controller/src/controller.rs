use std::error::Error;
use std::{fmt, iter};

use crate::error::contain;
use crate::{Call, Profiler, ProfilerError, SpaceBuilder};

/// Lets a profiler's calls through only in order, and only while it has not failed.
///
/// | call | reaches the profiler | moves on | returns |
/// |---|---|---|---|
/// | the next one, no failure so far | yes | yes, even if it fails | its result |
/// | the next one, after a failure | no | yes | [`EarlierFailure`](ProfilerError::EarlierFailure) |
/// | any other | no | no | [`WrongOrder`](ProfilerError::WrongOrder) |
///
/// Dropping a controller stops a profiler that is running. A panic in the
/// profiler is a failure like any other. Every error is logged through `log`.
pub struct ProfilerController {
    /// `None` only while being dropped.
    profiler: Option<Box<dyn Profiler>>,
    name: String,
    /// The state, as the one call that it allows.
    next: Option<Call>,
    failure: Option<Failure>,
}

#[derive(Debug)]
struct Failure {
    call: Call,
    message: String,
}

impl ProfilerController {
    /// Wraps a profiler that has not been started.
    pub fn new(profiler: impl Profiler + 'static) -> Self {
        Self {
            name: profiler.name().into(),
            profiler: Some(Box::new(profiler)),
            next: Some(Call::Start),
            failure: None,
        }
    }

    /// What went wrong in the profiler itself, for a profile's reader.
    pub(crate) fn failure(&self) -> Option<String> {
        let Failure { call, message } = self.failure.as_ref()?;
        Some(format!("The profiler \"{}\" failed in {call}, so its data is missing: {message}", self.name))
    }

    fn call(
        &mut self,
        call: Call,
        action: impl FnOnce(&mut dyn Profiler) -> Result<(), ProfilerError>,
    ) -> Result<(), ProfilerError> {
        self.advance(call, action).inspect_err(|error| log::warn!("profiler {}: {call}: {error}", self.name))
    }

    fn advance(
        &mut self,
        call: Call,
        action: impl FnOnce(&mut dyn Profiler) -> Result<(), ProfilerError>,
    ) -> Result<(), ProfilerError> {
        let Some(profiler) = self.profiler.as_deref_mut().filter(|_| self.next == Some(call)) else {
            return Err(ProfilerError::WrongOrder { call, expected: self.next });
        };
        self.next = match call {
            Call::Start => Some(Call::Stop),
            Call::Stop => Some(Call::CollectData),
            Call::CollectData => None,
        };
        if let Some(failure) = &self.failure {
            return Err(ProfilerError::EarlierFailure { call, failed: failure.call });
        }
        contain(|| action(profiler)).and_then(|result| result).inspect_err(|error| {
            let causes: Vec<_> =
                iter::successors(Some(error as &dyn Error), |&error| error.source()).map(ToString::to_string).collect();
            self.failure = Some(Failure { call, message: causes.join(": ") });
        })
    }
}

impl Profiler for ProfilerController {
    fn name(&self) -> &str {
        &self.name
    }

    fn start(&mut self) -> Result<(), ProfilerError> {
        self.call(Call::Start, |profiler| profiler.start())
    }

    fn stop(&mut self) -> Result<(), ProfilerError> {
        self.call(Call::Stop, |profiler| profiler.stop())
    }

    /// The profiler gets a builder of its own, which is merged only if it succeeds.
    fn collect_data(&mut self, data: &mut SpaceBuilder) -> Result<(), ProfilerError> {
        let mut own = SpaceBuilder::new(data.origin());
        self.call(Call::CollectData, |profiler| profiler.collect_data(&mut own))?;
        data.merge(own);
        Ok(())
    }
}

impl Drop for ProfilerController {
    fn drop(&mut self) {
        if self.next == Some(Call::Stop) && self.failure.is_none() {
            let _ = self.stop();
        }
        if let Err(error) = contain(|| self.profiler = None) {
            log::warn!("profiler {}: drop: {error}", self.name);
        }
    }
}

impl fmt::Debug for ProfilerController {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProfilerController")
            .field("name", &self.name)
            .field("next", &self.next)
            .field("failure", &self.failure)
            .finish()
    }
}
