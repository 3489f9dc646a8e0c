//! What the analyses of one profile have in common, so that several of them can share it.

use tracewright_xplane::Space;

use crate::question::Answers;
use crate::sampled::Samples;
use crate::timeline::{Owners, StepFilter, Survey};
use crate::{Question, SelectionError};

pub(crate) struct Reading<'s> {
    pub(crate) space: &'s Space,
    pub(crate) owners: &'s Owners<'s>,
    /// `None` if no question was asked.
    pub(crate) answers: Option<&'s Answers<'s>>,
}

impl Reading<'_> {
    /// Surveys a profile, and lends the result to `analyse`.
    pub(crate) fn with<T>(
        space: &Space,
        filter: &StepFilter<'_>,
        question: &Question,
        analyse: impl FnOnce(&Reading<'_>) -> Result<T, SelectionError>,
    ) -> Result<T, SelectionError> {
        let mut survey = Survey::of(space, filter.root);
        let answers = Answers::find(&mut survey, question)?;
        analyse(&Reading { space, owners: &Owners::new(&mut survey, filter)?, answers: answers.as_ref() })
    }

    /// It takes another walk, if the profile has any samples.
    pub(crate) fn samples(&self) -> Option<Samples> {
        Samples::of(self.space, self.owners.survey)
    }
}
