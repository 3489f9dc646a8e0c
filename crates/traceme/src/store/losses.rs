use crate::recorder::hub;

/// Brings the process's [totals](super::Incident) up to date with what the running recordings have lost.
pub fn settle_losses() {
    let unsettled = hub::lock().map(|hub| hub.losses_so_far());
    unsettled.into_iter().flatten().for_each(|losses| _ = losses.settle());
}
