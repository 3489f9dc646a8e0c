//! Turns the running totals that samples hold into the points of a graph.

use std::collections::{BTreeMap, HashSet};
use std::mem;

use crate::layout::note::{Drawing, Track};

#[derive(Debug, Default)]
pub(super) struct Tracks {
    /// Each track, and whether it has had a point.
    by_id: BTreeMap<u32, (Track, bool)>,
    names_in_use: HashSet<String>,
}

impl Tracks {
    pub(super) fn add(&mut self, track: Track) {
        self.by_id.insert(track.id, (track, false));
    }

    /// The track and the value to draw for its next sample. `None` if the track is unknown, or is of means
    /// and has had no new value.
    pub(super) fn point(&mut self, id: u32, sample: f64, sample_count: u64) -> Option<(&Track, f64)> {
        let (track, has_points) = self.by_id.get_mut(&id)?;
        let value = match &mut track.drawing {
            Drawing::Above(base) => sample - *base,
            Drawing::Mean { count, .. } if *count == sample_count => return None,
            Drawing::Mean { sum, count } => {
                let added = sample - mem::replace(sum, sample);
                added / sample_count.wrapping_sub(mem::replace(count, sample_count)) as f64
            }
        };
        if !mem::replace(has_points, true) {
            // The viewer would draw tracks of one name as one.
            while !self.names_in_use.insert(track.name.clone()) {
                track.name.push('\'');
            }
        }
        Some((track, value))
    }
}
