//! Places a device's times on the recorder's clock, between the anchors that its timeline took.

use std::collections::HashMap;
use std::ops::Range;

use crate::layout::note::DeviceAnchor;

#[derive(Debug, Default)]
pub(super) struct Devices(HashMap<u64, Device>);

#[derive(Debug)]
pub(super) struct Device {
    pub(super) name: String,
    /// The recorder's stamp and the device's ticks. There is at least one pair.
    anchors: Vec<(u64, u64)>,
}

impl Devices {
    pub(super) fn add(&mut self, DeviceAnchor { device, name, ticks, stamp }: DeviceAnchor) {
        self.0.entry(device).or_insert(Device { name, anchors: Vec::new() }).anchors.push((stamp, ticks));
    }

    /// Call this once every anchor has been added. A device's clock that went back counts as standing still.
    pub(super) fn sort(&mut self) {
        for Device { anchors, .. } in self.0.values_mut() {
            anchors.sort_unstable();
            let mut highest = 0;
            for (_, ticks) in anchors {
                highest = highest.max(*ticks);
                *ticks = highest;
            }
        }
    }

    /// Gives each device an anchor at `stamp`, as if its clock had kept its mean rate since its last anchor.
    pub(super) fn extend_to(&mut self, stamp: u64) {
        for Device { anchors, .. } in self.0.values_mut() {
            let ((first_stamp, first_ticks), (last_stamp, last_ticks)) = (anchors[0], anchors[anchors.len() - 1]);
            let scaled = u128::from(last_ticks - first_ticks) * u128::from(stamp.saturating_sub(last_stamp));
            let ticks = scaled.checked_div((last_stamp - first_stamp).into()).and_then(|ticks| ticks.try_into().ok());
            anchors.extend(ticks.map(|ticks| (stamp.max(last_stamp), last_ticks.saturating_add(ticks))));
        }
    }

    pub(super) fn get(&self, id: u64) -> Option<&Device> {
        self.0.get(&id)
    }
}

impl Device {
    /// Whether work can have run at these times: forwards, and between the first anchor and the last.
    pub(super) fn is_possible(&self, ticks: &Range<u64>) -> bool {
        [self.anchors[0].1, ticks.start, ticks.end, self.anchors[self.anchors.len() - 1].1].is_sorted()
    }

    /// A time outside the anchors is moved to the nearer one.
    pub(super) fn stamp(&self, ticks: u64) -> u64 {
        let after = self.anchors.partition_point(|&(_, anchor)| anchor <= ticks);
        let (from_stamp, from_ticks) = self.anchors[after.saturating_sub(1)];
        match self.anchors.get(after).filter(|_| after > 0) {
            Some(&(to_stamp, to_ticks)) => {
                let scaled = u128::from(ticks - from_ticks) * u128::from(to_stamp - from_stamp);
                from_stamp + (scaled / u128::from(to_ticks - from_ticks)) as u64
            }
            None => from_stamp,
        }
    }
}
