//! Samples of counters and vitals, in an allowance of their own beside the memory budget.
//!
//! A sample is a running total or a level, so leaving one out costs detail and nothing else. When the allowance
//! is full, samples are therefore *thinned*, and never counted as lost.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tracewright_record::internal::{
    Anchor, Body, BodyValue, Drawing, Head, Header, Kind, MAX_SITE, Note, Subject, Track,
};
use tracewright_ring::internal::{Arena, FileMemory, log_in};
use tracewright_traceme::internal::{Log, Records, clock};

/// Counters and vitals each have half of the ids that a record can name, since one snapshot holds both. The last id
/// is left for the heap's one track.
const IDS_OF_A_SAMPLER: u32 = MAX_SITE / 2;

/// Names a track of one [`Samples`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrackId(u32);

/// Which samples lose every second one when the allowance is full. A track's latest sample always stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Thinning {
    /// All of them, which suits a session: every part of it matters alike.
    Evenly,
    /// The older half, which suits a ring: the recent past keeps its detail however long the ring runs.
    OlderHalf,
}

/// How many samples a sampler keeps, and where.
#[derive(Clone, Debug)]
pub struct Allowance {
    /// A counter's sample takes up to 32 bytes, and a vital's 16.
    pub samples: usize,
    /// What happens beyond that many.
    pub thinning: Thinning,
    /// The ring file that they go in, if any.
    pub file: Option<Arc<Arena>>,
}

impl Allowance {
    /// So many samples in ordinary memory, thinned evenly.
    pub fn of_session(samples: usize) -> Self {
        Self { samples, thinning: Thinning::Evenly, file: None }
    }
}

/// The tracks of one sampler.
#[derive(Debug)]
pub struct Samples {
    notes: Log<FileMemory>,
    samples: Log<FileMemory>,
    first_id: u32,
    /// By track, from `first_id` on: its description, and how many samples it has.
    tracks: Vec<(Track, usize)>,
    /// The ids of tracks that have been forgotten.
    free_ids: Vec<u32>,
    total: usize,
    allowance: Allowance,
    /// When the running round of sampling began.
    round: Anchor,
}

impl Samples {
    /// For the samples of counters.
    pub fn new(allowance: Allowance) -> Self {
        clock::select();
        Self {
            notes: log_in(allowance.file.clone()),
            samples: log_in(allowance.file.clone()),
            first_id: 0,
            tracks: Vec::new(),
            free_ids: Vec::new(),
            total: 0,
            allowance,
            round: clock::anchor(),
        }
    }

    /// For the samples of vitals.
    pub fn of_vitals(allowance: Allowance) -> Self {
        Self { first_id: IDS_OF_A_SAMPLER, ..Self::new(allowance) }
    }

    /// For the samples of the heap, which may add one track.
    pub fn of_heap(allowance: Allowance) -> Self {
        Self { first_id: MAX_SITE, ..Self::new(allowance) }
    }

    /// Adds a counter's track. `None` once there are more tracks than a record can name.
    pub fn add_track(&mut self, name: &str, units: &str, drawing: Drawing) -> Option<TrackId> {
        self.add_track_of(Subject::Counter, name, units, drawing)
    }

    /// Adds a track of any subject.
    pub fn add_track_of(&mut self, subject: Subject, name: &str, units: &str, drawing: Drawing) -> Option<TrackId> {
        let unused = u32::try_from(self.tracks.len()).ok().filter(|&count| count < IDS_OF_A_SAMPLER);
        let id = self.free_ids.pop().or(unused.map(|count| self.first_id + count))?;
        let track = Track { id, name: name.into(), units: units.into(), drawing, subject };
        self.notes.add_note(&Note::Track(track.clone()));
        match self.tracks.get_mut((id - self.first_id) as usize) {
            Some(forgotten) => *forgotten = (track, 0),
            None => self.tracks.push((track, 0)),
        }
        Some(TrackId(id))
    }

    /// Changes how a track is drawn, for its earlier samples too.
    pub fn redraw_track(&mut self, TrackId(id): TrackId, drawing: Drawing) {
        let (track, _) = &mut self.tracks[(id - self.first_id) as usize];
        track.drawing = drawing;
        self.notes.add_note(&Note::Track(track.clone()));
    }

    /// Removes tracks with their samples, and frees their ids. It rewrites all the others, so give it many at once.
    pub fn forget_tracks(&mut self, forgotten: impl IntoIterator<Item = TrackId>) {
        self.free_ids.extend(forgotten.into_iter().map(|TrackId(id)| id));
        self.free_ids.sort_unstable();
        let is_kept = |id| self.free_ids.binary_search(&id).is_err();
        retain(&mut self.samples, is_kept);
        // A ring's file keeps the old notes until it has the new ones.
        let _old_notes = std::mem::replace(&mut self.notes, log_in(self.allowance.file.clone()));
        for (track, count) in &mut self.tracks {
            if is_kept(track.id) {
                self.notes.add_note(&Note::Track(track.clone()));
            } else {
                self.total -= std::mem::take(count);
            }
        }
    }

    /// Reads the clock for the samples that follow. Returns whether the earlier ones had to be thinned.
    pub fn begin_round(&mut self) -> bool {
        let was_full = self.make_room();
        self.round = clock::anchor();
        was_full
    }

    /// `count` is for a track of means: the number of values that `value` is the sum of.
    pub fn add(&mut self, track: TrackId, value: f64, count: Option<u64>) {
        self.add_at(self.round, track, value, count);
    }

    /// Adds a sample from another moment than the round's. A track's samples must come in order of time.
    pub fn add_at(&mut self, moment: Anchor, track: TrackId, value: f64, count: Option<u64>) {
        self.add_stamped(moment, moment.stamp, track, value, count);
    }

    /// Adds a sample of which only the stamp is known. That stamp is a little later than `earlier`.
    pub fn add_stamped(&mut self, earlier: Anchor, stamp: u64, TrackId(id): TrackId, value: f64, count: Option<u64>) {
        if append(&mut self.samples, id, stamp, earlier, value, count).is_some() {
            self.tracks[(id - self.first_id) as usize].1 += 1;
            self.total += 1;
        }
    }

    /// Thins the samples if the allowance is full. Returns whether it was.
    pub fn make_room(&mut self) -> bool {
        let is_full = self.total > self.allowance.samples;
        if is_full {
            self.thin();
        }
        is_full
    }

    fn thin(&mut self) {
        let mut candidates = if self.allowance.thinning == Thinning::Evenly { self.total } else { self.total / 2 };
        let mut later: Vec<_> = self.tracks.iter().map(|&(_, count)| count).collect();
        retain(&mut self.samples, |id| {
            let index = (id - self.first_id) as usize;
            later[index] -= 1;
            // Counted from the track's end, so that its latest sample stays.
            let is_dropped = candidates > 0 && later[index] % 2 == 1;
            candidates = candidates.saturating_sub(1);
            self.tracks[index].1 -= usize::from(is_dropped);
            !is_dropped
        });
        self.total = self.tracks.iter().map(|&(_, count)| count).sum();
    }

    /// Adds the tracks as they are now. Those of their samples that lie in the records' time are decoded.
    pub fn add_to(&self, records: &mut Records) {
        records.add_chunks(self.notes.written().chain(self.samples.written()));
    }
}

/// Adds a sample that was taken at `stamp`. `anchor` is from the same moment or shortly before.
fn append(
    log: &mut Log<FileMemory>,
    track: u32,
    stamp: u64,
    anchor: Anchor,
    value: f64,
    count: Option<u64>,
) -> Option<()> {
    let count = count.map(BodyValue::Uint);
    let chunk = log.chunk_with_room(Kind::Sample.fixed_words() + count.as_slice().words(), Some(stamp), anchor)?;
    chunk.append(
        Head::new(Kind::Sample, count.is_some(), track, stamp - chunk.base),
        value.to_bits(),
        count.as_slice(),
    );
    Some(())
}

/// Rewrites the samples, with only those for which `keep` is true of the track. Readers keep the old chunks.
fn retain(log: &mut Log<FileMemory>, mut keep: impl FnMut(u32) -> bool) {
    log.memory.begin_rewriting();
    for old in std::mem::take(&mut log.chunks).into_iter().map(|chunk| chunk.written()) {
        let anchor = Header::anchor_of(&old);
        for record in old.records().filter(|record| keep(record.head.site())) {
            let stamp = old.claim.base + record.head.offset();
            // The count is the one value of the body, after its tags.
            let count = record.words.get(3).map(|count| count.load(Relaxed));
            append(log, record.head.site(), stamp, anchor, f64::from_bits(record.second()), count);
        }
    }
}

#[cfg(test)]
mod tests {
    use tracewright_record::internal::{Event, Sample, Sink};
    use tracewright_traceme::internal::Holdings;

    use super::*;

    struct Points(Vec<(String, f64)>);

    impl Sink for Points {
        fn event(&mut self, event: &Event<'_>) {
            panic!("{event:?} is not a sample");
        }

        fn sample(&mut self, sample: &Sample<'_>) {
            self.0.push((sample.track.into(), sample.value));
        }
    }

    fn points(start: Anchor, samples: &Samples) -> Vec<(String, f64)> {
        let (mut records, mut points) = (Records::new(Holdings::default(), start, samples.round), Points(Vec::new()));
        samples.add_to(&mut records);
        records.into_decoder().0.decode(&mut points);
        points.0
    }

    #[test]
    fn thinning_evenly_keeps_the_last_total_and_merges_means() {
        let mut samples = Samples::new(Allowance::of_session(9));
        let start = samples.round;
        let total = samples.add_track("t", "", Drawing::Above(1.0)).unwrap();
        let mean = samples.add_track("t", "", Drawing::Mean { sum: 0.0, count: 0 }).unwrap();
        for n in 1..=5 {
            assert!(!samples.begin_round());
            samples.add(total, (n * n) as f64, None);
            samples.add(mean, (n * n) as f64, Some(n));
        }
        assert_eq!([samples.begin_round(), samples.begin_round()], [true, false]);

        let expected = [("t", 0.0), ("t'", 1.0), ("t", 8.0), ("t'", 4.0), ("t", 24.0), ("t'", 8.0)];
        assert_eq!(points(start, &samples), expected.map(|(name, value)| (name.to_owned(), value)));
    }

    #[test]
    fn a_forgotten_track_leaves_no_sample_to_the_track_that_gets_its_id() {
        let mut samples = Samples::of_vitals(Allowance::of_session(99));
        let [old, kept] = ["old", "kept"].map(|name| samples.add_track(name, "", Drawing::Above(0.0)).unwrap());
        samples.add(old, 1.0, None);
        samples.add(kept, 2.0, None);
        samples.forget_tracks([old]);
        let new = samples.add_track("new", "", Drawing::Above(0.0)).unwrap();
        samples.add(new, 3.0, None);

        assert_eq!((new, points(samples.round, &samples)), (old, vec![("kept".into(), 2.0), ("new".into(), 3.0)]));
    }
}
