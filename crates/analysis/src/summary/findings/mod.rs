//! What a summary shows, in sentences. Each finding is chosen by the time that it explains.

mod device;
pub(crate) mod latency;
mod memory;
mod time;

use std::cmp::Reverse;

use tracewright_record::internal::keys::REQUEST;

use super::{DeviceSummary, PlaneSummary, Summary};
use crate::finding::{Finding, Topic, name, warning};
use crate::open::crash;
use crate::program::DEBUG_BUILD;
use crate::selection;
use crate::text::{counted, time};

/// A plane is noise if it has less than one part in so many of the time of the one with the most.
const NOTABLE_PARTS: u128 = 100;
/// A device comes before the host if its window is one part in so many of the host's longest row.
const PARTS_FOR_A_DEVICE_TO_LEAD: u128 = 10;

impl Summary {
    /// A crash and any losses, where the time went, how long the steps took, and the warnings.
    pub fn findings(&self) -> Vec<Finding> {
        let mut all = Vec::from_iter(self.crash_finding());
        all.extend(self.health.faults());
        all.extend(self.filter_finding());
        // A report asks for the heap and for all else, while the command's text has the heap in place of the times.
        let is_about_times = self.inside.is_none() && (self.memory.is_none() || self.options.outline_parts.is_some());
        if is_about_times {
            all.extend(self.findings_of_planes());
            all.extend(self.findings_of_latency());
            all.extend(self.polls_finding());
        }
        all.extend(self.inside.as_ref().and_then(|inside| time::of_functions(inside, &self.functions)));
        all.extend(memory::finding(self));
        all.extend(self.cautions());
        all
    }

    pub(super) fn crash_finding(&self) -> Option<Finding> {
        let is_step = |span: &str| {
            span == self.watched.as_deref().unwrap_or(REQUEST) || self.steps.iter().any(|steps| steps.name == span)
        };
        Some(crash::finding(&self.last_moments.as_ref()?.open_spans, is_step))
    }

    pub(super) fn cautions(&self) -> Vec<Finding> {
        let is_debug_build = self.program.as_ref().is_some_and(|program| program.is_debug_build);
        is_debug_build.then(|| warning(DEBUG_BUILD)).into_iter().chain(self.health.cautions()).collect()
    }

    pub(crate) fn filter_finding(&self) -> Option<Finding> {
        let options = &self.options;
        let filters = [
            options.thread.as_ref().map(|text| format!("the threads whose names contain {}", name(text))),
            options.name.as_ref().map(|text| format!("the rows whose names contain {}", name(text))),
            options.operations.then(|| "operations".into()),
        ];
        selection::finding(options, filters.into_iter().flatten().collect(), self.health.is_screened)
    }

    /// The first of the devices that were busy for longest.
    pub(super) fn leading_device(&self) -> Option<&DeviceSummary> {
        self.devices.iter().min_by_key(|device| Reverse(device.busy_ps))
    }

    /// The host's plane with the most time and the leading device's, unless one is noise beside the other. The one
    /// that says more comes first.
    pub(super) fn leading_planes(&self) -> Vec<&PlaneSummary> {
        let device = self.leading_device();
        let greatest = |is_host: bool| {
            let planes = self.planes.iter().filter(|plane| plane.is_host() == is_host);
            planes
                .min_by_key(|plane| Reverse((device.is_some_and(|device| device.name == plane.name), plane.program_ps)))
        };
        let mut planes = Vec::from_iter([true, false].into_iter().filter_map(greatest));
        if self.does_device_lead() {
            planes.reverse();
        }
        let time_of = |plane: &PlaneSummary| plane.program_ps.max(plane.highlights.longest_ps);
        let most_ps = planes.iter().map(|plane| time_of(plane)).max().unwrap_or(0);
        let first = planes.first().map(|plane| &plane.name);
        planes.retain(|plane| {
            NOTABLE_PARTS * time_of(plane) >= most_ps || self.does_device_lead() && first == Some(&plane.name)
        });
        planes
    }

    fn does_device_lead(&self) -> bool {
        let of_host = self.planes.iter().filter(|plane| plane.is_host()).map(|plane| plane.highlights.longest_ps);
        let longest_ps = of_host.max().unwrap_or(0);
        self.leading_device().is_some_and(|device| PARTS_FOR_A_DEVICE_TO_LEAD * device.window_ps >= longest_ps)
    }

    fn findings_of_planes(&self) -> Vec<Finding> {
        let device = self.leading_device();
        let of_plane =
            |plane: &PlaneSummary| self.time_finding(plane, device.filter(|device| device.name == plane.name));
        let mut all: Vec<_> = self.leading_planes().into_iter().filter_map(of_plane).collect();
        if let Some(device) = device {
            let place = if self.does_device_lead() { 0 } else { all.len().min(1) };
            all.insert(place, device::finding(device, &self.devices));
        } else if self.planes.iter().all(|plane| plane.program_ps == 0) && self.options.name.is_none() {
            all.push(Finding::new(Topic::Time, "No span in this profile takes any of a thread's time.".into()));
        }
        all
    }

    fn findings_of_latency(&self) -> Vec<Finding> {
        let of_host = || self.planes.iter().map(|plane| &plane.highlights);
        let requests = of_host().filter_map(|host| host.requests.as_ref()).max_by_key(|requests| requests.total_ps);
        let mut all = Vec::from_iter(requests.map(latency::of_requests));
        all.extend(latency::of_groups(of_host().flat_map(|host| &host.groups), &self.options.question));
        all.extend(latency::of_steps(&self.steps, &self.options.question));
        if all.is_empty() {
            all.extend(self.stand_in().map(latency::of_stand_in));
        }
        all
    }

    /// The span that stands in for steps, in a profile that has neither those nor requests.
    pub(crate) fn stand_in(&self) -> Option<&super::highlights::Repeated> {
        let found = self.planes.iter().filter_map(|plane| plane.highlights.stand_in.as_ref());
        found.max_by_key(|calls| calls.total_ps)
    }

    fn polls_finding(&self) -> Option<Finding> {
        let polls = self.long_polls.first()?;
        let (path, count, longest) = (name(&polls.path), counted(polls.count, "long poll"), time(polls.max_ps));
        let text = format!("{path} had {count}, and kept an async worker from other tasks for up to {longest}.");
        Some(Finding::new(Topic::Polls, text))
    }
}
