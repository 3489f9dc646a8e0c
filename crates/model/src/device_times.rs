use crate::model::Model;
use crate::ties::Ownership;

/// Device work belongs to the host span that launched it, and to the spans around that, whenever it ran.
///
/// ```text
/// host     [layer 0  [launch]   ] [layer 1  [launch]   ]
/// stream                               [layer 0's kernel] [layer 1's kernel]
/// ```
#[derive(Default)]
pub(crate) struct DeviceTimes {
    /// Empty if no work has a launch.
    pub(crate) by_span: Vec<u64>,
    /// Empty if no step has any work.
    pub(crate) by_step: Vec<u128>,
}

impl DeviceTimes {
    pub(crate) fn of(model: &Model<'_>) -> Self {
        let (table, mut times) = (&model.table, Self::default());
        for thread in table.threads.iter().filter(|thread| thread.duty.is_charged()) {
            // Work inside other work, as on a TPU, is counted with that.
            let mut counted_until = i64::MIN;
            for work in table.spans_of(thread).filter(|work| work.is_marked()) {
                if work.parent().is_some() && !work.is_stolen() && work.picos().end <= counted_until {
                    continue;
                }
                counted_until = work.picos().end;
                if let Some(launch) = model.launch_of(work) {
                    times.by_span.resize(table.count(), 0);
                    let launched = &mut times.by_span[launch.id.index()];
                    *launched = launched.saturating_add(work.duration_ps());
                }
                if let Ownership { step: Some(step), is_tied: true, .. } = model.ownership(work.id) {
                    times.by_step.resize(model.steps.all.len(), 0);
                    times.by_step[step.id.index()] += u128::from(work.duration_ps());
                }
            }
        }
        if !times.by_step.is_empty() {
            model.steps.hand_outwards(&mut times.by_step, |outer, inner| *outer += inner);
        }
        if !times.by_span.is_empty() {
            for span in table.threads.iter().flat_map(|thread| table.spans_of(thread).rev()) {
                if let Some(parent) = span.parent() {
                    let launched = times.by_span[span.id.index()];
                    times.by_span[parent.id.index()] = times.by_span[parent.id.index()].saturating_add(launched);
                }
            }
        }
        times
    }
}
