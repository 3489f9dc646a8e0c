//! From a dead process's ring to a profile.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use tracewright_record::internal::keys::family::{ALWAYS, BETWEEN_SPANS, MAY_END_UNSAVED, RECORDING, RING, WINDOW};
use tracewright_record::internal::{Decoder, FileCount};
use tracewright_ring_file::internal::{Contents, Damage, DeadRing, Owner, ReadError, RingView};
use tracewright_traceme::internal::Lost;
use tracewright_xplane::internal::whole_run::WholeRun;
use tracewright_xplane::internal::{LastSnapshot, is_snapshot, tally};
use tracewright_xplane::{Space, SpaceBuilder};

use crate::flight::NO_WINDOW;
use crate::recorded::{Losses, decode_into};
use crate::save::{new_run, run_name};
use crate::{Profile, SaveError, whole_run};

/// What a process had recorded when it died.
#[derive(Debug)]
pub struct Recovered {
    /// After a crash it is marked as recovered, and its first warning says whose it is.
    pub profile: Profile,
    /// Warnings about what could not be read, which the profile has too. An intact ring has none.
    pub gaps: Vec<String>,
    /// The last moment at which the process is known to have run.
    pub ended: SystemTime,
    owner: Owner,
}

impl Recovered {
    /// Reads as much of `ring` as is intact.
    ///
    /// # Errors
    ///
    /// If the system cannot read its file.
    pub fn read(ring: &DeadRing) -> Result<Self, ReadError> {
        Ok(Self::of(ring.read()?, ring.owner().clone(), false))
    }

    /// Reads a ring file where it is. Its process may still be running.
    ///
    /// # Errors
    ///
    /// If the system cannot read the file.
    pub fn view(ring: &RingView) -> Result<Self, ReadError> {
        let is_running = ring.is_in_use();
        Ok(Self::of(ring.read()?, ring.owner().clone(), is_running))
    }

    fn of(contents: Contents, owner: Owner, is_running: bool) -> Self {
        let is_whole_run = owner.fact(RECORDING).is_some_and(|recording| recording != RING);
        let (is_crash, has_handed_over) = (!is_running && is_crash(&contents, &owner), contents.has_handed_over);
        let (losses, gaps) = (losses(&contents), gaps(&contents, &owner));
        let on_wall = |nanos: u64| owner.started + Duration::from_nanos(nanos.saturating_sub(owner.start.nanos));
        let ended = on_wall(contents.window.stop.nanos);
        let lacks_chunks = contents.count(FileCount::UnfiledChunks) > 0;
        let has_every_span = is_whole_run && losses.overwritten_events == 0;
        let mut whole_run = whole_run::recover(&contents.chunks, &contents.window, owner.started, has_every_span);
        if let Some(WholeRun { totals: Some(totals), .. }) = &mut whole_run {
            totals.has_outgrown_budget = is_whole_run && !has_every_span;
        }
        let decoder = Decoder::new(contents.chunks, contents.window);
        let began = on_wall(decoder.origin_nanos());

        // No moment of another process is an `Instant`, and any will do for times that count from the origin.
        let origin = Instant::now();
        let mut data = SpaceBuilder::new(origin);
        let (who, when) = (who(&owner), humantime::format_rfc3339_millis(ended));
        if is_crash {
            data.add_warning(format!(
                "This profile was recovered from the ring of {who}, which ended without saving it at about {when}."
            ));
        } else if is_running {
            data.add_warning(format!("{who} is still running, so this is its profile until {when}."));
        } else if has_handed_over && owner.fact(MAY_END_UNSAVED).is_none() {
            data.add_warning(format!("{who} ended right after a fork, as a daemon's parent does."));
        }
        if owner.fact(RECORDING) == Some(WINDOW) {
            data.add_warning(NO_WINDOW);
        }
        gaps.iter().for_each(|gap| data.add_warning(gap));
        decode_into(&mut data, decoder, origin, &losses);
        data.set_host_name(&owner.host);
        let tally = tally(&mut data);
        (tally.clock, tally.is_recovered) = (Some(owner.clock.clone()), is_crash);
        tally.are_losses_unknown = lacks_chunks;
        if !is_crash && !is_whole_run {
            (tally.is_snapshot, tally.last_snapshot) = (true, (!is_running).then_some(LastSnapshot::AtEnd));
        }
        (tally.program, tally.whole_run) = (owner.description.clone(), whole_run);
        let ended = ended + tally.slept;
        Self { profile: Profile::of(data.finish_imported(Some(began..ended))), gaps, ended, owner }
    }

    /// The program's name and the process's id, for a sentence.
    pub fn who(&self) -> String {
        who(&self.owner)
    }

    /// Saves as much as fits in a file, as a new run, and returns the file's path. It deletes no other run.
    ///
    /// # Errors
    ///
    /// If it cannot be written.
    pub fn save(&mut self, log_dir: &Path) -> Result<PathBuf, SaveError> {
        self.profile.drop_shortest_events(Space::MAX_FILE_BYTES);
        let saved = new_run(&[self.profile.space()], log_dir, &self.run_name(), Space::MAX_FILE_BYTES);
        saved.map(|mut paths| paths.remove(0))
    }

    /// A run goes by when its process ended, so runs are in the order of what happened.
    pub(crate) fn run_name(&self) -> String {
        let space = self.profile.space();
        let kind = if space.is_recovered() {
            "_recovered"
        } else if is_snapshot(space) {
            "_snapshot"
        } else {
            ""
        };
        run_name(humantime::format_rfc3339_millis(self.ended)) + kind
    }
}

/// Workers end by `_exit` as a matter of course, and so does a daemon's parent.
fn is_crash(contents: &Contents, owner: &Owner) -> bool {
    match owner.fact(MAY_END_UNSAVED) {
        _ if contents.has_handed_over => false,
        Some(ALWAYS) => false,
        Some(BETWEEN_SPANS) => contents.has_open_spans,
        _ => true,
    }
}

fn who(owner: &Owner) -> String {
    format!("{} (process {})", owner.program, owner.process)
}

fn losses(contents: &Contents) -> Losses<'static> {
    let lost = Lost {
        events: contents.count(FileCount::LostEvents),
        stray_events: contents.count(FileCount::StrayEvents),
        arguments: contents.count(FileCount::LostArguments),
        cut_texts: contents.count(FileCount::CutTexts),
        was_out_of_memory: false,
    };
    Losses {
        lost,
        overwritten_events: contents.count(FileCount::OverwrittenEvents),
        remedy: "Make the ring larger.",
        is_recovered: true,
    }
}

fn gaps(contents: &Contents, owner: &Owner) -> Vec<String> {
    let remedy = match owner.fact(MAY_END_UNSAVED) {
        Some(ALWAYS) => "Its disk was full, or the process could not make the file longer",
        _ => "Make the ring larger",
    };
    let Damage { missing_bytes, missing_chunks, partial_chunks, has_lost_counts } = contents.damage;
    let unfiled = contents.count(FileCount::UnfiledChunks);
    let gaps = [
        (missing_bytes > 0, format!("the ring file is cut short by {missing_bytes} bytes")),
        (
            missing_chunks + partial_chunks > 0,
            format!(
                "the ring file is damaged. Chunks that are missing: {missing_chunks}; read in part: {partial_chunks}"
            ),
        ),
        (has_lost_counts, "the ring file's counts are damaged, so it is not known what was lost or overwritten".into()),
        (unfiled > 0, format!("the ring file had no room for some of the ring's chunks: {unfiled}. {remedy}")),
    ];
    gaps.into_iter()
        .filter(|&(applies, _)| applies)
        .map(|(_, gap)| format!("This profile is partial: {gap}."))
        .collect()
}
