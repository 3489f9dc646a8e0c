use std::fs::{self, File};
use std::time::{Duration, Instant, SystemTime};

use tempfile::{TempDir, tempdir};
use tracewright_xplane::SpaceBuilder;
use tracewright_xplane::internal::whole_run::{Incident, Incidents, WholeRun};
use tracewright_xplane::internal::{LastSnapshot, tally};

use self::Kind::{Asked, Panic, Quiet, Recovered, Slow};
use super::*;
use crate::save::run_name;

const DAY: u64 = 24 * 60 * 60;

#[derive(Clone, Copy)]
enum Kind {
    Quiet,
    Asked,
    /// With the milliseconds that its worst request took.
    Slow(u64),
    Panic,
    Recovered,
}

fn profile(kind: Kind) -> Profile {
    let mut builder = SpaceBuilder::new(Instant::now());
    for n in 0..3000 {
        builder.host_plane().line(0, "main").add_event("work", n * 2000..n * 2001, []);
    }
    let facts = tally(&mut builder);
    match kind {
        Quiet => facts.last_snapshot = Some(LastSnapshot::AtEnd),
        Asked => {}
        Slow(millis) => {
            let listed = vec![Incident { duration_ns: millis * 1_000_000, ..Incident::default() }];
            let incidents = Some(Incidents { listed, ..Incidents::default() });
            facts.whole_run = Some(WholeRun { incidents, ..WholeRun::default() });
        }
        Panic => facts.last_snapshot = Some(LastSnapshot::AtPanic),
        Recovered => facts.is_recovered = true,
    }
    Profile::of(builder.finish(Instant::now()))
}

/// A log folder, whose runs go by the second in their names.
struct Logs {
    folder: TempDir,
    max_bytes: u64,
    saved: Vec<(u64, PathBuf)>,
}

impl Logs {
    fn with_room_for(runs: u64) -> Self {
        let max_bytes = runs * (profile(Slow(100_000)).space().encoded_len() + 100);
        Self { folder: tempdir().unwrap(), max_bytes, saved: Vec::new() }
    }

    fn try_save(&mut self, second: u64, kind: Kind) -> Result<PathBuf, SaveError> {
        let time = humantime::format_rfc3339_millis(SystemTime::UNIX_EPOCH + Duration::from_secs(second));
        let name = run_name(time) + if matches!(kind, Recovered) { "_recovered" } else { "_snapshot" };
        let saved = save(profile(kind), self.folder.path(), &name, self.max_bytes);
        assert!(bytes_of(&runs::find(&runs_folder(self.folder.path()))) <= self.max_bytes);
        if let Ok(file) = &saved {
            self.saved.push((second, file.clone()));
        }
        saved
    }

    fn save_all(&mut self, runs: impl IntoIterator<Item = (u64, Kind)>) {
        for (second, kind) in runs {
            self.try_save(second, kind).unwrap();
        }
    }

    fn refuses(&mut self, second: u64, kind: Kind) -> bool {
        let before = self.kept();
        matches!(self.try_save(second, kind), Err(SaveError::Outranked { .. })) && self.kept() == before
    }

    fn kept(&self) -> Vec<u64> {
        self.saved.iter().filter(|(_, file)| file.exists()).map(|&(second, _)| second).collect()
    }

    fn age(&self, days: u64) {
        for (_, file) in self.saved.iter().filter(|(_, file)| file.exists()) {
            let file = File::options().write(true).open(file).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(days * DAY + 60)).unwrap();
        }
    }
}

#[test]
fn the_least_run_goes_first_and_among_equals_the_oldest() {
    let mut logs = Logs::with_room_for(7);
    logs.save_all((0..).zip([Recovered, Slow(900), Slow(300), Slow(300), Panic, Asked, Quiet]));
    for (second, gone) in (10..).zip([6, 5, 2, 3, 1, 10]) {
        assert!(logs.kept().contains(&gone));
        logs.save_all([(second, Slow(1000))]);
        assert!(!logs.kept().contains(&gone), "{gone} is in {:?}", logs.kept());
    }
    assert_eq!(logs.kept(), [0, 4, 11, 12, 13, 14, 15]);
}

#[test]
fn a_lesser_run_pushes_out_nothing() {
    let mut logs = Logs::with_room_for(3);
    logs.save_all([(0, Recovered), (1, Slow(900)), (2, Slow(500))]);
    assert!(logs.refuses(3, Quiet) && logs.refuses(4, Asked) && logs.refuses(5, Slow(499)));

    let mut logs = Logs::with_room_for(2);
    logs.save_all([(0, Asked), (1, Quiet), (2, Quiet), (3, Quiet)]);
    assert_eq!(logs.kept(), [0, 3]);
}

#[test]
fn a_lesser_run_is_cut_to_the_room_that_is_left() {
    let mut logs = Logs::with_room_for(2);
    logs.save_all([(0, Recovered), (1, Slow(900))]);
    logs.max_bytes += LEAST_BYTES;
    let cut = Space::decode(fs::read(logs.try_save(2, Quiet).unwrap()).unwrap()).unwrap();
    assert!((1..3000).contains(&cut.lost_events()));
    assert_eq!(logs.kept(), [0, 1, 2]);
}

#[test]
fn old_runs_make_way_for_new_incidents_but_not_for_a_quiet_ending() {
    let mut logs = Logs::with_room_for(3);
    logs.save_all([(0, Recovered), (1, Slow(100_000)), (2, Slow(1000))]);
    logs.age(14);
    assert!(logs.refuses(3, Slow(249)));
    logs.save_all([(4, Slow(250))]);
    assert_eq!(logs.kept(), [0, 1, 4]);
    logs.age(30);
    assert!(logs.refuses(5, Quiet));
    logs.save_all([(6, Slow(3)), (7, Slow(2)), (8, Slow(1))]);
    assert_eq!(logs.kept(), [6, 7, 8]);
}

#[test]
fn a_crash_loop_keeps_its_first_and_newest_crash_and_the_worst_incidents() {
    let mut logs = Logs::with_room_for(8);
    logs.save_all([(0, Recovered), (1, Slow(900)), (2, Slow(800)), (3, Slow(700)), (4, Slow(600))]);
    logs.save_all((0..30).map(|n| (2 * DAY + 10 * n, if n % 2 == 0 { Recovered } else { Panic })));
    let kept = logs.kept();
    assert_eq!((&kept[..6], kept[7]), (&[0, 1, 2, 3, 4, 2 * DAY][..], 2 * DAY + 290));
}

#[test]
fn a_folder_that_a_crash_loop_has_filled_still_takes_incidents() {
    let mut logs = Logs::with_room_for(6);
    logs.save_all((0..10).map(|second| (second, Recovered)));
    logs.save_all([(20, Slow(3)), (21, Slow(2)), (22, Slow(1))]);
    let kept = logs.kept();
    assert_eq!((kept[0], &kept[2..]), (0, &[9, 20, 21, 22][..]));
}

#[test]
fn with_room_for_one_crash_the_first_stays_until_another_day() {
    let mut logs = Logs::with_room_for(1);
    logs.save_all([(0, Recovered)]);
    assert!(logs.refuses(10, Recovered));
    logs.save_all([(DAY, Recovered)]);
    assert_eq!(logs.kept(), [DAY]);
}

#[test]
fn a_lowered_limit_keeps_what_is_worth_most() {
    let mut logs = Logs::with_room_for(4);
    logs.save_all([(0, Recovered), (1, Slow(900)), (2, Slow(500)), (3, Asked)]);
    logs.max_bytes /= 2;
    assert!(logs.try_save(4, Quiet).is_err());
    assert_eq!(logs.kept(), [0, 1]);
}
