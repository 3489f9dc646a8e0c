//! Turns the running totals that samples hold into the points of a graph.

use std::collections::{BTreeMap, HashSet};
use std::mem;

use super::Window;
use crate::layout::note::{Drawing, Subject, Track};

#[derive(Debug, Default)]
pub(super) struct Tracks {
    by_id: BTreeMap<u32, Progress>,
    names_in_use: HashSet<String>,
    /// When the counters, the vitals and the heap were each first sampled after the stop.
    closing_rounds: [Option<u64>; 3],
}

/// How far one track has been drawn.
#[derive(Debug)]
struct Progress {
    track: Track,
    has_points: bool,
    last_sample: Option<Point>,
    /// For a track of rates, the rate that led up to its last sample.
    last_rate: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub(super) stamp: u64,
    pub(super) value: f64,
}

impl Tracks {
    pub(super) fn add(&mut self, track: Track) {
        self.by_id.insert(track.id, Progress { track, has_points: false, last_sample: None, last_rate: None });
    }

    /// The track and the point to draw for its next sample, if there is one. `count` is for a track of means.
    ///
    /// Everything is sampled once more for a snapshot, just after its moment, and that round is drawn at its end.
    pub(super) fn point(&mut self, id: u32, sample: Point, count: u64, window: &Window) -> Option<(&Track, Point)> {
        let progress = self.by_id.get_mut(&id)?;
        // A process that dies while its samples are being thinned leaves some of them twice.
        if progress.last_sample.is_some_and(|last| sample.stamp < last.stamp) {
            return None;
        }
        let closing_round = &mut self.closing_rounds[match progress.track.subject {
            Subject::Counter => 0,
            Subject::Process | Subject::Thread => 1,
            Subject::Heap => 2,
        }];
        let is_late = sample.stamp > window.stop.stamp;
        let point = match &mut progress.track.drawing {
            Drawing::Rate => progress.rate_until(sample, window)?,
            _ if is_late && *closing_round.get_or_insert(sample.stamp) != sample.stamp => return None,
            Drawing::Above(base) => Point { value: sample.value - *base, ..sample },
            Drawing::Mean { count: last_count, .. } if *last_count == count => return None,
            Drawing::Mean { sum, count: last_count } => {
                let added = sample.value - mem::replace(sum, sample.value);
                Point { value: added / count.wrapping_sub(mem::replace(last_count, count)) as f64, ..sample }
            }
        };
        progress.last_sample = Some(sample);
        if !mem::replace(&mut progress.has_points, true) {
            // The viewer would draw tracks of one name as one.
            while !self.names_in_use.insert(progress.track.name.clone()) {
                progress.track.name.push('\'');
            }
        }
        Some((&progress.track, point))
    }

    /// For each track of rates, a point that says where its last rate ends.
    pub(super) fn last_points(&self) -> impl Iterator<Item = (&Track, Point)> {
        self.by_id.values().filter_map(|progress| {
            Some((&progress.track, Point { stamp: progress.last_sample?.stamp, value: progress.last_rate? }))
        })
    }
}

impl Progress {
    fn rate_until(&mut self, sample: Point, window: &Window) -> Option<Point> {
        if self.last_sample.is_some_and(|last| last.stamp > window.stop.stamp || last.stamp >= sample.stamp) {
            return None;
        }
        let last = self.last_sample.replace(sample)?;
        let seconds = (sample.stamp - last.stamp) as f64 * window.nanos_per_tick / 1e9;
        Some(Point { stamp: last.stamp, value: *self.last_rate.insert((sample.value - last.value) / seconds) })
    }
}
