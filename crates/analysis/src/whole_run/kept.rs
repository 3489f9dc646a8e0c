//! The worst requests of a run, which a profile keeps beside its own events, each in a small profile of its own.

use tracewright_model::internal::{Model, StepId};
use tracewright_xplane::Space;
use tracewright_xplane::internal::is_screened;
use tracewright_xplane::internal::whole_run::{KeptRequest, kept_requests};

use crate::{Selection, SelectionError, for_sharing};

pub(crate) struct Kept {
    /// Without its profile, which is `space`.
    pub(crate) request: KeptRequest,
    pub(crate) space: Space,
    /// What takes its times to the axis of the profile that keeps it.
    pub(crate) shift_ns: i64,
    is_chosen_as_step: bool,
}

impl Kept {
    /// Those called `root`, or else those that are steps. One that is damaged is passed over.
    pub(crate) fn all(keeper: &Space, root: Option<&str>) -> Vec<Self> {
        let read = |mut request: KeptRequest| {
            let mut space = Space::decode(std::mem::take(&mut request.profile)).ok()?;
            if is_screened(keeper) {
                space = for_sharing(space);
            }
            let shift_ns = match space.started()?.duration_since(keeper.started()?) {
                Ok(later) => i64::try_from(later.as_nanos()).ok()?,
                Err(earlier) => -i64::try_from(earlier.duration().as_nanos()).ok()?,
            };
            Some(Self { request, space, shift_ns, is_chosen_as_step: root.is_none() })
        };
        let is_chosen = |request: &KeptRequest| root.map_or(request.is_step, |root| request.name == root);
        kept_requests(keeper).filter(is_chosen).filter_map(read).collect()
    }

    /// Its model and its step there, which is numbered as in the whole run. `None` if the question is not about it.
    pub(crate) fn model(&self, asked: &Selection) -> Option<(Model<'_>, StepId)> {
        let mut selection = Selection::default();
        selection.question = asked.question.clone();
        if !self.is_chosen_as_step {
            selection.root = Some(self.request.name.clone());
        }
        let mut model = Model::with_selection(&self.space, &selection).ok()?;
        // The mark only tells it from its neighbours.
        let step = model.steps.all.iter_mut().find(|step| step.is_trigger)?;
        step.is_trigger = false;
        if !step.has_number {
            step.number = self.request.place as i64;
        }
        let is_selected = asked.steps.as_ref().is_none_or(|numbers| numbers.contains(&step.number));
        let is_measured = asked.question.per.is_none() || step.answer.units.is_some();
        let id = step.id;
        (is_selected && is_measured && step.answer.is_matched).then_some((model, id))
    }
}

/// Whether two durations may be one request's. Two profiles place the same stamps between different anchors.
pub(crate) fn is_same_time(a_ps: u64, b_ps: u64) -> bool {
    a_ps.abs_diff(b_ps) <= a_ps / 200
}

/// The model of a profile. If the selection finds no step among its events but `is_elsewhere`, no step is selected in it.
pub(crate) fn model_or_stepless<'a>(
    space: &'a Space,
    selection: &Selection,
    is_elsewhere: impl FnOnce() -> bool,
) -> Result<Model<'a>, SelectionError> {
    match Model::with_selection(space, selection) {
        Err(_) if is_elsewhere() => {
            let mut model = Model::of(space);
            model.steps.leave_all_out();
            Ok(model)
        }
        model => model,
    }
}
