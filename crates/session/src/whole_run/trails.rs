//! Finds some requests in the frozen past, chooses typical ones to set them against, and follows the work of each to
//! other threads.
//!
//! The model of a profile does this with more care. A program that only records has no model, and needs only to know
//! which events to keep and which path grew.

use std::collections::VecDeque;
use std::iter;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use tracewright_record::internal::{Address, Decoder, Event, Tree};
use tracewright_totals::internal::{PathId, Paths};

use super::kernels::Kernels;
use super::kinds::Candidate;
use super::marks::{self, Mark, Role, Tie};
use super::stretches::Stretches;

/// An excerpt has so many typical requests.
const TYPICAL: usize = 3;
/// So many requests show what arguments are ordinary. The typical ones are the first of them.
const ORDINARY: usize = 16;
/// Those are chosen among so many of each name, and as many again that are near the median.
const CHOICES: usize = 512;

/// A request to look for.
pub(super) struct Wanted {
    pub(super) address: Address,
    /// What is known of it, if it is to be kept whole.
    pub(super) excerpt: Option<Candidate>,
}

impl Wanted {
    pub(super) fn bare(address: Address) -> Self {
        Self { address, excerpt: None }
    }
}

/// By name, the median of the whole run in nanoseconds.
#[derive(Default)]
pub(super) struct TypicalTimes(Vec<(String, u64)>);

impl TypicalTimes {
    /// `paths` count in a unit of so many seconds.
    pub(super) fn add(&mut self, paths: &Paths, path: PathId, seconds_per_unit: f64) {
        if self.of(paths.name(path)).is_none() {
            let median = paths.get(path).durations().percentile(50, seconds_per_unit);
            self.0.push((paths.name(path).into(), (median as f64 * seconds_per_unit * 1e9) as u64));
        }
    }

    fn of(&self, name: &str) -> Option<u64> {
        self.0.iter().find(|(known, _)| known == name).map(|&(_, nanos)| nanos)
    }
}

/// A request that has been found.
pub(super) struct Request {
    pub(super) address: Address,
    pub(super) name: u32,
    pub(super) nanos: Range<u64>,
    pub(super) is_open: bool,
    pub(super) excerpt: Option<Candidate>,
}

/// How an event counts for a request without being nested in the request's other work.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// The request's index.
    pub(super) request: usize,
    pub(super) tie: Tie,
    pub(super) path: u32,
}

pub(super) struct Trails {
    /// The wanted requests that were found, and then the ordinary ones.
    pub(super) requests: Vec<Request>,
    /// The index of each request.
    pub(super) by_address: HashMap<u64, usize>,
    pub(super) entries: HashMap<Address, Vec<Entry>>,
    /// A path starts at a request, or at linked work if its qualifier is true.
    pub(super) paths: Tree<bool>,
    /// The nanoseconds in which the past is whole.
    pub(super) during: Stretches,
    /// They are found only once a request is to be kept whole.
    pub(super) kernels: Kernels,
    /// By name, the indices of the ordinary requests.
    ordinary: HashMap<u32, Vec<usize>>,
}

impl Trails {
    /// With `stamps`, the past is whole only during those.
    pub(super) fn find(
        decoder: Decoder<'_>,
        stamps: Option<&Stretches>,
        wanted: &[Wanted],
        typical_ns: &TypicalTimes,
    ) -> Self {
        // The decoder may move an event by a nanosecond, to keep it in order.
        let nanos = |stamps: &Range<u64>| decoder.nanos(stamps.start)..decoder.nanos(stamps.end) + 1;
        let during =
            stamps.map_or_else(|| iter::once(0..u64::MAX).collect(), |stamps| stamps.0.iter().map(nanos).collect());
        let wanted: HashMap<_, _> = wanted.iter().map(|wanted| (wanted.address, &wanted.excerpt)).collect();
        let mut choices = vec![0; typical_ns.0.len()];
        let role = |event: &Event<'_>| {
            if wanted.contains_key(&event.address) {
                return Role::Request;
            }
            let Some(name) = typical_ns.0.iter().position(|(name, _)| name == event.name) else { return Role::None };
            let median = typical_ns.0[name].1;
            let is_near_median = (event.nanos.end - event.nanos.start).abs_diff(median) <= median / 8;
            if choices[name] >= if is_near_median { 2 * CHOICES } else { CHOICES } {
                return Role::SpareRequest;
            }
            choices[name] += 1;
            Role::Request
        };
        let mut paths = Tree::default();
        let marks = marks::find(decoder, &during, role, &mut paths);
        let (by_address, entries, ordinary) = Default::default();
        let mut trails =
            Self { requests: Vec::new(), by_address, entries, paths, during, kernels: Kernels::default(), ordinary };
        let mut others = HashMap::<u32, Vec<usize>>::default();
        for (index, mark) in marks.iter().enumerate() {
            if let Some(&excerpt) = wanted.get(&mark.address) {
                trails.add_request(mark, excerpt.clone());
                trails.follow(index, &marks);
            } else if mark.may_be_request && mark.is_whole && !mark.is_open {
                others.entry(mark.name).or_default().push(index);
            }
        }
        for (name, mut others) in others {
            let median = typical_ns.of(&trails.paths.names()[name as usize]).unwrap_or(0);
            // Among those that are about as typical, the latest is the likeliest to have all its linked work.
            let distance = |nanos: &Range<u64>| {
                50 * u128::from((nanos.end - nanos.start).abs_diff(median)) / u128::from(median.max(1))
            };
            others.sort_by_cached_key(|&index| (distance(&marks[index].nanos), u64::MAX - marks[index].nanos.end));
            for (place, &index) in others.iter().take(ORDINARY).enumerate() {
                trails.ordinary.entry(name).or_default().push(trails.requests.len());
                trails.add_request(&marks[index], None);
                if place < TYPICAL {
                    trails.follow(index, &marks);
                }
            }
        }
        trails
    }

    pub(super) fn keep_whole(&mut self, candidates: Vec<Candidate>) {
        for candidate in candidates {
            if let Some(&index) = self.by_address.get(&candidate.span.address.0) {
                self.requests[index].excerpt = Some(candidate);
            }
        }
    }

    pub(super) fn name_of(&self, request: usize) -> &str {
        &self.paths.names()[self.requests[request].name as usize]
    }

    /// The indices of the requests of a name that are nearest to the run's median, nearest first.
    pub(super) fn ordinary(&self, name: u32) -> &[usize] {
        self.ordinary.get(&name).map_or(&[], Vec::as_slice)
    }

    /// The indices of the requests that one is set against.
    pub(super) fn typical(&self, request: usize) -> &[usize] {
        let ordinary = self.ordinary(self.requests[request].name);
        &ordinary[..ordinary.len().min(TYPICAL)]
    }

    fn add_request(&mut self, mark: &Mark, excerpt: Option<Candidate>) {
        let &Mark { address, name, is_open, .. } = mark;
        self.by_address.insert(address.0, self.requests.len());
        self.requests.push(Request { address, name, nanos: mark.nanos.clone(), is_open, excerpt });
    }

    /// Makes the entries of the last request, which is this mark.
    fn follow(&mut self, first: usize, marks: &[Mark]) {
        let (request, end) = (self.requests.len() - 1, marks[first].nanos.end);
        let path = self.paths.qualified_child(Tree::ROOT, marks[first].name, false);
        self.entries.entry(marks[first].address).or_default().push(Entry { request, tie: Tie::Inside, path });
        let (mut queue, mut followed) = (VecDeque::from([(first, path)]), HashSet::from_iter([first]));
        let mut entered = followed.clone();
        while let Some((from, from_path)) = queue.pop_front() {
            for &(index, tie) in &marks[from].leads_to {
                let (index, mark) = (index as usize, &marks[index as usize]);
                // Work that begins after the request's end cannot have made it slow.
                if mark.nanos.start > end {
                    continue;
                }
                let path = match tie {
                    Tie::Inside | Tie::Poll => from_path,
                    Tie::Part => self.paths.qualified_child(from_path, mark.name, false),
                    Tie::Link => self.paths.qualified_child(Tree::ROOT, mark.name, true),
                };
                if tie != Tie::Inside && entered.insert(index) {
                    self.entries.entry(mark.address).or_default().push(Entry { request, tie, path });
                }
                if followed.insert(index) {
                    queue.push_back((index, path));
                }
            }
        }
    }
}
