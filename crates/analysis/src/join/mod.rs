//! Puts the files of one host's run on one timeline: a family's libraries and processes, and their frameworks' traces.
//!
//! Our files say which process they are of, and when they began by the wall clock. Another profiler's trace may lack its
//! [clock]'s origin or the system's ids of its [threads]. Those are then found from how its spans nest with ours.

mod clock;
mod drift;
mod threads;
mod timeline;

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use foldhash::HashMap;
use tracewright_record::internal::keys::family::{FORKED_FROM, LIBRARY};
use tracewright_record::internal::keys::program::{NAME, PROCESS};
use tracewright_xplane::internal::{
    Joiner, Part, add_warning, fact, has_heap, is_snapshot, lasted_nanos, own_title, process_id, system_ids,
};
use tracewright_xplane::{DecodeError, Space};

use self::timeline::Timeline;
use crate::Rank;
use crate::text::time;

/// A note names no more libraries or processes than this.
const MAX_NAMED: usize = 4;

/// One file of a host's run.
#[derive(Debug)]
pub struct Member {
    /// Its name, without the folder.
    pub file_name: String,
    /// Its content.
    pub space: Space,
}

/// Why another profiler's trace cannot go on a run's timeline.
#[derive(Debug, thiserror::Error)]
pub enum Misfit {
    /// No process of the run has its id or its threads.
    #[error("it is of another process than the profile beside it, so read it by itself")]
    OtherProcess,
    /// By the wall clock, it is wholly before or after that process's profile.
    #[error("it was recorded at another time than the profile of its process, so read it by itself")]
    OtherTime,
    /// Nothing says where its clock began.
    #[error(
        "it does not say when it began, and its spans fit those of its process at no one place; put a span tightly \
         around each call, or keep the name that ONNX Runtime gave the file"
    )]
    NoOrigin,
}

/// The files of one host's run, each with its process and its place on the wall clock.
#[derive(Debug, Default)]
pub struct Family {
    /// Ours come first.
    placed: Vec<Placed>,
    processes: Vec<Process>,
    /// How each of the other profilers' traces was placed.
    notes: Vec<String>,
}

#[derive(Debug)]
struct Placed {
    member: Member,
    process: usize,
    /// The moment that its times count from, in nanoseconds since 1970.
    origin_ns: i64,
    /// By the id of one of its lines, the system's id of that thread.
    threads: HashMap<i64, i64>,
    is_ours: bool,
}

#[derive(Debug)]
struct Process {
    /// As our files have it.
    name: String,
    id: Option<u32>,
    /// By thread and in order, the outermost spans of ours that make up for [`drift`], each with its shift.
    moves: HashMap<i64, Vec<(Range<i64>, i64)>>,
}

/// Whether Tracewright recorded a profile itself. Only then does it describe its program, or name its clock.
pub fn is_ours(space: &Space) -> bool {
    fact(space, NAME).is_some() || space.clock().is_some()
}

impl Family {
    /// From our own files. The first describes the program, unless another's process has crashed.
    pub fn of(mut members: Vec<Member>) -> Self {
        members.sort_by_key(|member| !member.space.is_recovered());
        let mut family = Self::default();
        for member in members {
            let name = fact(&member.space, PROCESS).unwrap_or_else(|| member.file_name.clone());
            let process = family.processes.iter().position(|known| known.name == name).unwrap_or_else(|| {
                family.processes.push(Process { name, id: process_id(&member.space), moves: HashMap::default() });
                family.processes.len() - 1
            });
            let threads = system_ids(&member.space).map(|id| (id, id)).collect();
            let origin_ns = member.space.started().map_or(0, unix_nanos);
            family.placed.push(Placed { member, process, origin_ns, threads, is_ours: true });
        }
        let parents =
            BTreeSet::from_iter(family.placed.iter().filter_map(|placed| expected_parent(&placed.member.space)));
        let missing = parents.iter().filter(|&name| family.processes.iter().all(|known| known.name != *name));
        for name in missing.take(MAX_NAMED) {
            add_warning(&mut family.placed[0].member.space, missing_parent(name));
        }
        family
    }

    /// Adds the trace that another profiler made of one of the family's processes.
    ///
    /// # Errors
    ///
    /// If it is of none of them, or cannot be placed in time.
    pub fn add_trace(&mut self, mut member: Member) -> Result<(), Misfit> {
        let process = self.process_of(&member.space).ok_or(Misfit::OtherProcess)?;
        let of_process = || self.placed.iter().filter(|placed| placed.is_ours && placed.process == process);
        let stop_ns =
            |placed: &Placed| placed.origin_ns.saturating_add_unsigned(lasted_nanos(&placed.member.space).unwrap_or(0));
        let ran = of_process().map(|placed| placed.origin_ns).min().unwrap_or(0)
            ..of_process().map(stop_ns).max().unwrap_or(0);
        let ours = Timeline::by_line(of_process().map(|placed| (&placed.member.space, placed.origin_ns)));

        let origin =
            clock::stated_origin(&member.space).map_or_else(|| clock::find_origin(&member, &ours, &ran), Ok)?;
        let (origin_ns, mut how) = (origin.nanos, origin.how);
        let theirs = Timeline::by_line([(&member.space, origin_ns)]);
        if !theirs.values().any(|line| line.extent().start < ran.end && ran.start < line.extent().end) {
            return Err(Misfit::OtherTime);
        }
        let mut threads: HashMap<_, _> = system_ids(&member.space).map(|id| (id, id)).collect();
        if threads.is_empty() {
            threads = threads::match_by_nesting(&ours, &theirs, self.processes[process].id);
            how += &format!(
                ". It has no ids of threads, so {} found from how the spans nest",
                if threads.len() == 1 {
                    "1 shared thread was".into()
                } else {
                    format!("{} shared threads were", threads.len())
                }
            );
        }
        let mut moves = HashMap::default();
        for (line, thread) in &threads {
            moves
                .extend(ours.get(thread).zip(theirs.get(line)).map(|(own, other)| (*thread, drift::moves(own, other))));
        }
        if let Some(most_ns) = moves.values().flatten().map(|(_, shift)| shift.unsigned_abs()).max() {
            how +=
                &format!(". Our spans were moved by up to {} to nest with its own", time(1000 * u128::from(most_ns)));
        }
        for (thread, moves) in moves {
            let known = self.processes[process].moves.entry(thread).or_default();
            // Two traces may follow each other, but a span can be moved to suit only one.
            let is_new = |(span, _): &&(Range<i64>, i64)| {
                known.binary_search_by_key(&span.start, |(known, _)| known.start).is_err()
            };
            let new: Vec<_> = moves.iter().filter(is_new).cloned().collect();
            known.extend(new);
            known.sort_by_key(|(span, _)| span.start);
        }
        self.notes.push(format!("{} is joined by {how}.", member.file_name));
        if !origin.is_sure {
            let warning =
                "This trace's spans may be nested in the wrong ones of ours. Put a span tightly around each call.";
            add_warning(&mut member.space, warning.into());
        }
        self.placed.push(Placed { member, process, origin_ns, threads, is_ours: false });
        Ok(())
    }

    /// Our older files do not say which process they are of, and nor do TensorFlow's.
    fn process_of(&self, trace: &Space) -> Option<usize> {
        let (id, threads) = (process_id(trace), BTreeSet::from_iter(system_ids(trace)));
        let is_its = |placed: &&Placed| match id.zip(self.processes[placed.process].id) {
            Some((its, own)) => its == own,
            None => placed.threads.keys().any(|thread| threads.contains(thread) || id.map(i64::from) == Some(*thread)),
        };
        self.placed.iter().find(is_its).map(|placed| placed.process)
    }

    /// One profile, in which each thread has all of its spans.
    ///
    /// # Errors
    ///
    /// If a thread's events come to more than a profile can hold.
    pub fn into_one(self) -> Result<Space, DecodeError> {
        let notes = [Vec::from_iter(self.describe()), self.notes].concat();
        join(self.placed, &self.processes, &notes)
    }

    /// A profile for each process, with a title for it. A viewer shows those side by side.
    ///
    /// # Errors
    ///
    /// As for [`into_one`](Self::into_one).
    pub fn into_processes(self) -> Result<Vec<(String, Space)>, DecodeError> {
        let mut by_process: Vec<Vec<_>> = self.processes.iter().map(|_| Vec::new()).collect();
        self.placed.into_iter().for_each(|placed| by_process[placed.process].push(Placed { process: 0, ..placed }));
        let of_process = |(placed, process): (Vec<_>, &Process)| {
            Ok((process.title(), join(placed, std::slice::from_ref(process), &[])?))
        };
        by_process.into_iter().zip(&self.processes).map(of_process).collect()
    }

    /// How each of the other profilers' traces was placed.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    fn describe(&self) -> Option<String> {
        let ours = || self.placed.iter().filter(|placed| placed.is_ours);
        let libraries = BTreeSet::from_iter(ours().filter_map(|placed| fact(&placed.member.space, LIBRARY)));
        let libraries = match libraries.len() {
            0 => String::new(),
            1..=MAX_NAMED => format!(", recorded by {}", Vec::from_iter(libraries).join(" and ")),
            count => format!(", recorded by {count} libraries"),
        };
        let (processes, files) = match self.processes.len() {
            1 => ("1 process".into(), ours().count()),
            count => (format!("{count} processes"), ours().count()),
        };
        let vitals = if self.processes.len() > 1 {
            format!(" The vitals are those of {}.", self.processes[0].title())
        } else {
            String::new()
        };
        let has_heaps = ours().filter(|placed| has_heap(&placed.member.space)).count() > 1;
        let heaps = if has_heaps { " The heap's peak is the sum of their peaks, so it is an upper bound." } else { "" };
        (files > 1).then(|| {
            format!("This run adds up {files} files from {processes}{libraries}; `summary --apart` shows each.{vitals}{heaps}")
        })
    }
}

impl Process {
    fn title(&self) -> String {
        self.id.map_or_else(|| self.name.clone(), |id| format!("process {id}"))
    }
}

/// A profile that is read without any relative, with a warning if it had one.
pub fn alone(mut space: Space) -> Space {
    if let Some(parent) = expected_parent(&space).filter(|_| !is_snapshot(&space)) {
        add_warning(&mut space, missing_parent(&parent));
    }
    space
}

/// The recording process that a profile's was forked from. A rank's parent has a run of its own.
fn expected_parent(space: &Space) -> Option<String> {
    fact(space, FORKED_FROM).filter(|_| Rank::of(space).is_none())
}

fn missing_parent(name: &str) -> String {
    let id = name.split('.').next().unwrap_or_default();
    format!(
        "Process {id} was recording when it forked, and its profile is not here. It may still be running, or have ended \
         without saving."
    )
}

/// What tells a file from the others of its run.
pub fn title_of(member: &Member) -> String {
    own_title(&member.space).filter(|_| is_ours(&member.space)).unwrap_or_else(|| member.file_name.clone())
}

fn join(mut placed: Vec<Placed>, processes: &[Process], notes: &[String]) -> Result<Space, DecodeError> {
    if placed.len() == 1 {
        return Ok(placed.remove(0).member.space);
    }
    let start_ns = |placed: &Placed| placed.member.space.started().map_or(placed.origin_ns, unix_nanos);
    let (first_ns, mut joiner) = (placed.iter().map(start_ns).min().unwrap_or(0), Joiner::default());
    for Placed { member, process, origin_ns, threads, is_ours } in placed {
        let on_own_axis = |(span, shift): &(Range<i64>, i64)| (span.start - origin_ns..span.end - origin_ns, *shift);
        let moves = processes[process].moves.iter().filter(|_| is_ours);
        joiner.add(Part {
            process: process as u32,
            process_title: if processes.len() > 1 { processes[process].title() } else { String::new() },
            title: title_of(&member),
            shift_ns: origin_ns.saturating_sub(first_ns),
            moves: moves.map(|(&thread, moves)| (thread, moves.iter().map(on_own_axis).collect())).collect(),
            threads,
            space: member.space,
        });
    }
    joiner.finish(UNIX_EPOCH.checked_add(Duration::from_nanos(first_ns.max(0) as u64)), notes)
}

fn unix_nanos(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).ok().and_then(|since| since.as_nanos().try_into().ok()).unwrap_or(0)
}
