//! Records of device work that cannot be true or cannot be complete.

use tracewright_model::internal::{Model, Phase, Span};

use super::work::Work;
use crate::names::{drivers_call, is_launch};
use crate::text::{counted, time};

/// The clocks of a host and its device disagree by up to about this much.
const CLOCK_SKEW_NS: i64 = 1_000_000;

/// Takes the launches from the work that is stamped long before them, and gives a warning if there is any. Such work
/// is left out if it lies before all the rest, where it would stretch the window. `work` is in order of start.
pub(super) fn drop_early_work(work: &mut Vec<Work>, device: &str, model: &Model<'_>) -> Option<String> {
    let lead_ns = |work: &Work| {
        let lead_ns = model.table.span(work.launch?).nanos().start.saturating_sub(work.nanos.start);
        (lead_ns > CLOCK_SKEW_NS).then_some(lead_ns)
    };
    let leads: Vec<_> = work.iter().map(lead_ns).collect();
    let (early, most_ns) = (leads.iter().flatten().count(), *leads.iter().flatten().max()?);
    let is_other_clock = 2 * early > work.iter().filter(|work| work.launch.is_some()).count();
    for (work, lead) in work.iter_mut().zip(&leads) {
        if lead.is_some() || is_other_clock {
            work.launch = None;
        }
    }
    let consequence = if is_other_clock {
        "The device's clock is not the host's, so its waits for the host are not known."
    } else {
        work.drain(..leads.iter().take_while(|lead| lead.is_some()).count());
        "That cannot be true, so such work neither begins the device's window nor ends a wait for the host."
    };
    let (pieces, lead) = (counted(early as u64, "kernel"), time(1000 * most_ns as u128));
    Some(format!("{device} has {pieces} stamped up to {lead} before being launched. {consequence}"))
}

/// How many launches lack their kernels, and of how many.
#[derive(Clone, Copy)]
pub(super) struct MissingKernels {
    missing: usize,
    launches: usize,
}

impl MissingKernels {
    /// Launches before the first that has a kernel or after the last are passed over, since a capture's ends cut
    /// between launches and their kernels. So are those that only add to a graph that is being captured.
    pub(super) fn find(model: &Model<'_>) -> Option<Self> {
        let names = model.table.names.all();
        let launches: Vec<_> = names.iter().map(|name| is_launch(name)).collect();
        if !launches.contains(&true) {
            return None;
        }
        let marks_capture = |name: &&str| match drivers_call(name) {
            Some(call) if call.starts_with("StreamBeginCapture") => Some(true),
            Some(call) if call.starts_with("StreamEndCapture") => Some(false),
            _ => None,
        };
        let captures: Vec<_> = names.iter().map(marks_capture).collect();
        let is_launch = |span: Span<'_>| launches[span.name_id().index()];
        // Each outermost launch with its start, and whether it has a kernel.
        let mut found = Vec::<(i64, bool)>::new();
        let mut capture_marks = Vec::new();
        for thread in model.table.threads.iter().filter(|thread| thread.is_host()) {
            let mut outermost = None;
            for span in model.table.spans_of(thread) {
                if let Some(begins) = captures[span.name_id().index()] {
                    capture_marks.push((span.nanos().start, begins));
                } else if !is_launch(span) || !span.is_marked() || model.ownership(span.id).phase != Phase::Steady {
                    continue;
                } else if let Some((_, has_kernel)) = found.last_mut()
                    && outermost.is_some()
                    && span.parent_id() == outermost
                {
                    *has_kernel |= model.has_consumer(span.id);
                } else {
                    outermost = Some(span.id);
                    found.push((span.nanos().start, model.has_consumer(span.id)));
                }
            }
        }
        capture_marks.sort_unstable();
        found.retain(|&(start_ns, has_kernel)| {
            let before = &capture_marks[..capture_marks.partition_point(|&(nanos, _)| nanos <= start_ns)];
            has_kernel || before.last().is_none_or(|&(_, begins)| !begins)
        });
        let with_kernels = || found.iter().filter(|&&(_, has_kernel)| has_kernel).map(|&(start_ns, _)| start_ns);
        let covered = with_kernels().min()?..=with_kernels().max()?;
        let launches = found.iter().filter(|(start_ns, _)| covered.contains(start_ns)).count();
        let missing = launches - with_kernels().count();
        (missing > 0).then_some(Self { missing, launches })
    }

    /// Whether they are enough to change a device's figures, which is from one in a hundred.
    pub(super) fn matter(self) -> bool {
        100 * self.missing >= self.launches
    }

    pub(super) fn warning(self) -> String {
        let Self { missing, launches } = self;
        format!("{missing} of {launches} launches have no kernel in the profile, so idle time is overstated.")
    }
}
