use crate::{Profiler, ProfilerController, ProfilerError, SpaceBuilder};

/// Several profilers as one.
///
/// Each call goes to every member in order, carries on past failures and
/// returns the first error. `collect_data` also writes each member's failure
/// into the profile, and then drops the members.
#[derive(Debug, Default)]
pub struct ProfilerCollection {
    members: Vec<ProfilerController>,
}

impl FromIterator<ProfilerController> for ProfilerCollection {
    fn from_iter<I: IntoIterator<Item = ProfilerController>>(members: I) -> Self {
        Self { members: members.into_iter().collect() }
    }
}

impl ProfilerCollection {
    fn each(
        &mut self,
        mut call: impl FnMut(&mut ProfilerController) -> Result<(), ProfilerError>,
    ) -> Result<(), ProfilerError> {
        let mut outcome = Ok(());
        for member in &mut self.members {
            let result = call(member);
            outcome = outcome.and(result);
        }
        outcome
    }
}

impl Profiler for ProfilerCollection {
    fn start(&mut self) -> Result<(), ProfilerError> {
        self.each(Profiler::start)
    }

    fn stop(&mut self) -> Result<(), ProfilerError> {
        self.each(Profiler::stop)
    }

    fn collect_data(&mut self, data: &mut SpaceBuilder) -> Result<(), ProfilerError> {
        let outcome = self.each(|member| member.collect_data(data));
        for failure in self.members.drain(..).filter_map(|member| member.failure()) {
            data.add_error(failure);
        }
        outcome
    }
}
