//! The work that GPUs did for the launches in the frozen past.

use foldhash::{HashMap, HashSet};
use tracewright_record::internal::{Event, GpuWork, Gpus, Sink};
use tracewright_traceme::internal::Records;

use super::walk::launches;
use crate::device::cuda::Cuda;

/// About what a kernel takes in a file.
const KERNEL_BYTES: usize = 36;

/// Kernels, copies and memsets. The default has none.
#[derive(Default)]
pub(super) struct Kernels {
    gpus: Gpus,
    /// By correlation id, how many a launch had, and their nanoseconds together.
    by_launch: HashMap<u64, (usize, u64)>,
    /// Launches before this nanosecond may lack their work.
    pub(super) whole_from: u64,
}

impl Kernels {
    /// Their times count as those of the records do. `None` if no GPU is traced.
    pub(super) fn during(records: &Records, cuda: &Cuda) -> Option<Self> {
        // They are decoded apart, since a decoder leaves out the spans from before its oldest kernel.
        let (with_work, is_all) = cuda.with_delivered_work(records)?;
        let (decoder, mut kernels) = (with_work.decoder().0, Self::default());
        let shift = decoder.origin_nanos().saturating_sub(records.decoder().0.origin_nanos());
        decoder.decode(&mut kernels);
        for work in &mut kernels.gpus.work {
            work.start += shift;
            let (count, nanos) = kernels.by_launch.entry(work.correlation_id.into()).or_default();
            (*count, *nanos) = (*count + 1, *nanos + work.nanos.unwrap_or(0));
        }
        kernels.whole_from = if is_all && !kernels.gpus.is_overwritten { shift } else { u64::MAX };
        Some(kernels)
    }

    /// The bytes and the nanoseconds of the work that an event launched.
    pub(super) fn launched_by(&self, event: &Event<'_>) -> (usize, u64) {
        if self.by_launch.is_empty() {
            return (0, 0);
        }
        let found = launches(event).find_map(|id| self.by_launch.get(&id));
        found.map_or((0, 0), |&(count, nanos)| (count * KERNEL_BYTES, nanos))
    }

    /// The work of the launches with these correlation ids. `None` if they have none.
    pub(super) fn of(&self, launches: &HashSet<u64>) -> Option<Gpus> {
        let is_wanted = |work: &&GpuWork| launches.contains(&work.correlation_id.into());
        let work = Vec::from_iter(self.gpus.work.iter().filter(is_wanted).copied());
        let Gpus { texts, operations, .. } = &self.gpus;
        (!work.is_empty()).then(|| Gpus {
            texts: texts.clone(),
            operations: operations.clone(),
            work,
            ..Gpus::default()
        })
    }
}

impl Sink for Kernels {
    fn event(&mut self, _: &Event<'_>) {}

    fn wants_sampled(&self) -> bool {
        true
    }

    fn gpus(&mut self, gpus: Gpus) {
        self.gpus = gpus;
    }
}
