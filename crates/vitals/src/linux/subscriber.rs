//! Writes rounds into one recording's samples.
//!
//! A total that stands still takes no samples. When it moves again, it gets two: one that closes the quiet
//! stretch, and one with the new value. So the rise is never spread over the time before it.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use tracewright_record::internal::vitals::{OF_THREADS, SLEEPS};
use tracewright_record::internal::{Drawing, Subject, Wait};
use tracewright_sampler::internal::{Samples, TrackId};

use super::change::{Change, Round, Series, Sighting};
use super::thread::between;

/// Beyond this many tracks of threads that have exited, the older half is forgotten.
const MAX_ENDED_TRACKS: usize = 3 * 1024;
/// Beyond this many tracks of waits, the half that has gone longest without a sighting counts among those.
const MAX_WAIT_TRACKS: usize = 1024;

#[derive(Debug)]
pub(super) struct Subscriber {
    samples: Samples,
    /// Each live series' track, and the stamp of its last sample.
    tracks: HashMap<Series, (TrackId, u64)>,
    /// The same for each thread's waits.
    wait_tracks: HashMap<(u64, Arc<Wait>), (TrackId, u64)>,
    /// Oldest first.
    ended_tracks: VecDeque<TrackId>,
}

impl Subscriber {
    pub(super) fn new(samples: Samples) -> Self {
        Self { samples, tracks: HashMap::default(), wait_tracks: HashMap::default(), ended_tracks: VecDeque::new() }
    }

    pub(super) fn samples(&self) -> &Samples {
        &self.samples
    }

    pub(super) fn write(&mut self, round: &Round) {
        self.samples.make_room();
        for Change { series, before, value } in &round.changes {
            if !self.tracks.contains_key(series) {
                self.tracks.extend(add_track(&mut self.samples, series).map(|track| (series.clone(), (track, 0))));
            }
            let Some((track, last_stamp)) = self.tracks.get_mut(series) else { continue };
            let is_level = matches!(series, Series::Level { .. });
            if !is_level && (*last_stamp + 1..round.at.stamp).contains(&before.at.stamp) {
                self.samples.add_at(before.at, *track, before.value, None);
            }
            self.samples.add_at(round.at, *track, *value, None);
            *last_stamp = round.at.stamp;
        }
        for sighting in &round.sightings {
            self.write_sighting(sighting);
        }
        if self.wait_tracks.len() > MAX_WAIT_TRACKS {
            let mut stamps: Vec<_> = self.wait_tracks.values().map(|&(_, stamp)| stamp).collect();
            let middle = *stamps.select_nth_unstable(MAX_WAIT_TRACKS / 2).1;
            self.ended_tracks
                .extend(self.wait_tracks.extract_if(|_, (_, stamp)| *stamp <= middle).map(|(_, (track, _))| track));
        }
        for label in &round.exited {
            let series =
                OF_THREADS.into_iter().chain([SLEEPS]).map(|measure| Series::Thread { label: label.clone(), measure });
            self.ended_tracks.extend(series.filter_map(|series| Some(self.tracks.remove(&series)?.0)));
        }
        if self.ended_tracks.len() > MAX_ENDED_TRACKS {
            self.samples.forget_tracks(self.ended_tracks.drain(..self.ended_tracks.len() - MAX_ENDED_TRACKS / 2));
        }
    }

    fn write_sighting(&mut self, Sighting { thread, wait, since, at }: &Sighting) {
        let key = (*thread, Arc::clone(wait));
        let new =
            || self.samples.add_track_of(Subject::Thread, &wait.track_name(*thread), "seconds", Drawing::Above(0.0));
        if let Some(track) = self.wait_tracks.get(&key).map(|&(track, _)| track).or_else(new) {
            self.samples.add_at(*at, track, between(*since, *at).as_secs_f64(), None);
            self.wait_tracks.insert(key, (track, at.stamp));
        }
    }
}

fn add_track(samples: &mut Samples, series: &Series) -> Option<TrackId> {
    match series {
        Series::Total { name, units } => samples.add_track_of(Subject::Process, name, units, Drawing::Rate),
        Series::Level { name, units } => samples.add_track_of(Subject::Process, name, units, Drawing::Above(0.0)),
        Series::Thread { label, measure } => {
            let units = if *measure == SLEEPS { "per second" } else { "CPUs" };
            samples.add_track_of(Subject::Thread, &format!("{measure} {label}"), units, Drawing::Rate)
        }
    }
}
