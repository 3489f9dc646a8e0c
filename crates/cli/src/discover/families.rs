//! Moves the files of a process's libraries, and those of its descendants, into one host of one run.
//!
//! Descendants that declare ranks stay apart, each with its own descendants.

use std::collections::{BTreeMap, HashMap, HashSet};

use tracewright_ring_file::internal::is_named_like_a_ring;

use super::run::{HostFile, Kinship, Run};

/// A file that may be one of a family, by its run and its host.
struct Member<'r> {
    place: (usize, usize),
    file: &'r HostFile,
    kinship: &'r Kinship,
}

/// Processes that are of one family, each pointing towards the one that stands for them all.
#[derive(Default)]
struct Relatives<'r>(HashMap<&'r str, &'r str>);

impl<'r> Relatives<'r> {
    fn head_of(&self, mut process: &'r str) -> &'r str {
        while let Some(&next) = self.0.get(process) {
            process = next;
        }
        process
    }

    fn relate(&mut self, process: &'r str, ancestor: &'r str) {
        let (own, other) = (self.head_of(process), self.head_of(ancestor));
        if own != other {
            self.0.insert(own, other);
        }
    }
}

/// A family takes the place of its first file.
pub fn join(runs: &mut Vec<Run>) {
    for family in find(runs) {
        let take = |&(run, host): &(usize, usize)| std::mem::take(&mut runs[run].hosts[host].files);
        let files: Vec<_> = family.iter().flat_map(take).collect();
        let (run, host) = family[0];
        runs[run].hosts[host].files = without_copies(files);
        runs[run].widen_path();
    }
    runs.iter_mut().for_each(|run| run.hosts.retain(|host| !host.files.is_empty()));
    runs.retain(|run| !run.hosts.is_empty());
}

/// The places of each family's hosts, with those of the process that began it first.
fn find(runs: &[Run]) -> Vec<Vec<(usize, usize)>> {
    let mut members = Vec::new();
    for (run, hosts) in runs.iter().map(|run| &run.hosts).enumerate() {
        for (host, file) in hosts.iter().map(|host| &host.files[0]).enumerate() {
            members.extend(file.about.kinship.as_ref().map(|kinship| Member { place: (run, host), file, kinship }));
        }
    }
    members.sort_by_key(|member| member.file.about.ran.as_ref().map(|ran| ran.start));
    let recording: HashSet<_> = members.iter().map(|member| &*member.kinship.process).collect();
    let mut relatives = Relatives::default();
    for Kinship { process, ancestors, works_for, .. } in members.iter().map(|member| member.kinship) {
        for ancestor in ancestors.iter().filter(|ancestor| recording.contains(ancestor.as_str())).chain(works_for) {
            relatives.relate(process, ancestor);
        }
    }

    let rank = |member: &Member<'_>| member.file.about.rank.as_ref().map(|rank| (rank.job.clone(), rank.rank));
    let ranks: HashMap<_, _> =
        members.iter().filter_map(|member| Some((&member.kinship.process, rank(member)?))).collect();
    let mut families = BTreeMap::<_, Vec<Vec<&Member<'_>>>>::new();
    for member in &members {
        let Kinship { recording, process, ancestors, works_for, .. } = member.kinship;
        let rank = [process].into_iter().chain(works_for).chain(ancestors).find_map(|process| ranks.get(process));
        let turns = families.entry((relatives.head_of(process), recording, rank)).or_default();
        // A process that has saved its profile and calls `init()` again begins another run. An `exec` saves none.
        let is_again = |known: &&Member<'_>| {
            is_same_recorder(known.kinship, member.kinship)
                && !is_named_like_a_ring(&known.file.path)
                && !member.kinship.is_forked
                && !is_copy(known.file, member.file)
        };
        match turns.last_mut() {
            Some(turn) if !turn.iter().any(is_again) => turn.push(member),
            _ => turns.push(vec![member]),
        }
    }
    let places = |mut turn: Vec<&Member<'_>>| {
        turn.sort_by_key(|member| relatives.head_of(&member.kinship.process) != member.kinship.process);
        turn.iter().map(|member| member.place).collect()
    };
    families.into_values().flatten().filter(|turn| turn.len() > 1).map(places).collect()
}

fn is_same_recorder(a: &Kinship, b: &Kinship) -> bool {
    (&a.process, &a.library) == (&b.process, &b.library)
}

/// Whether two files of one recorder cover the same time. One may have been copied, or a process may have died between
/// saving its profile and removing its ring file.
fn is_copy(a: &HostFile, b: &HostFile) -> bool {
    let is_same = a.about.kinship.as_ref().zip(b.about.kinship.as_ref()).is_some_and(|(a, b)| is_same_recorder(a, b));
    is_same && a.about.ran.as_ref().zip(b.about.ran.as_ref()).is_some_and(|(a, b)| a.start < b.end && b.start < a.end)
}

fn without_copies(files: Vec<HostFile>) -> Vec<HostFile> {
    let (mut kept, mut by_process) = (Vec::<HostFile>::new(), HashMap::<_, Vec<usize>>::new());
    for file in files {
        let others = by_process.entry(file.about.process_id).or_default();
        if !others.iter().any(|&other| is_copy(&kept[other], &file)) {
            others.push(kept.len());
            kept.push(file);
        }
    }
    kept
}
