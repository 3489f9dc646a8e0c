//! Goes through the frozen past with the [trails](Trails), and says of each event which requests it is the work of.

use std::cell::LazyCell;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use tracewright_record::internal::keys::{self, CORRELATION};
use tracewright_record::internal::{Decoder, Event, Tree, prefix, value_as_text};
use tracewright_xplane::internal::whole_run::Argument;

use super::marks::{Tie, bits, contains};
use super::trails::{Entry, Trails};

/// About what an event takes in a file, without its arguments.
const EVENT_BYTES: usize = 18;
const MAX_ARGUMENTS: usize = 16;
const MAX_VALUE_BYTES: usize = 200;

/// A request's index, and an event's path in that request.
type Part = (usize, u32);

/// A span that is the work of some requests.
type Level = (Range<u64>, Vec<Part>);

/// The bytes that some events would take, by the doubling of their durations.
#[derive(Clone)]
pub(super) struct Sizes(pub(super) [usize; u64::BITS as usize + 1]);

impl Sizes {
    pub(super) const NONE: Self = Self([0; u64::BITS as usize + 1]);

    fn add(&mut self, Weight { bytes, nanos }: Weight) {
        self.0[(u64::BITS - nanos.leading_zeros()) as usize] += bytes;
    }
}

/// What it costs to keep an event, and how much time it explains. A launch counts together with its kernels.
#[derive(Clone, Copy)]
pub(super) struct Weight {
    bytes: usize,
    pub(super) nanos: u64,
}

impl Weight {
    pub(super) fn of(event: &Event<'_>, trails: &Trails) -> Self {
        let (bytes, nanos) = trails.kernels.launched_by(event);
        Self {
            bytes: bytes + EVENT_BYTES + event.size_bound() / 2,
            nanos: nanos.max(event.nanos.end - event.nanos.start),
        }
    }
}

/// What is known of one request's work.
#[derive(Clone)]
pub(super) struct Work {
    /// Those that its program gave the request itself.
    pub(super) arguments: Vec<Argument>,
    /// By path.
    pub(super) self_ns: HashMap<u32, i64>,
    /// The correlation ids of the device work that it launched.
    pub(super) launches: HashSet<u64>,
    pub(super) sizes: Sizes,
    /// Of the other events during the request, if it goes in an excerpt.
    pub(super) sizes_beside: Sizes,
}

pub(super) struct Walk<'t> {
    trails: &'t Trails,
    /// The trails' paths, and those of the spans inside them.
    pub(super) paths: Tree<bool>,
    /// By request.
    pub(super) work: Vec<Work>,
    /// The requests that go in an excerpt, slow or typical.
    shown: Vec<usize>,
    /// By thread, the requests' spans around its latest event.
    stacks: HashMap<u64, Vec<Level>>,
}

impl<'t> Walk<'t> {
    pub(super) fn new(trails: &'t Trails) -> Self {
        let work = Work {
            arguments: Vec::new(),
            self_ns: HashMap::default(),
            launches: HashSet::default(),
            sizes: Sizes::NONE,
            sizes_beside: Sizes::NONE,
        };
        let slow = (0..trails.requests.len()).filter(|&request| trails.requests[request].excerpt.is_some());
        let mut shown: Vec<_> = slow.flat_map(|slow| trails.typical(slow).iter().copied().chain([slow])).collect();
        shown.sort_unstable();
        shown.dedup();
        Self {
            trails,
            paths: trails.paths.clone(),
            work: vec![work; trails.requests.len()],
            shown,
            stacks: HashMap::default(),
        }
    }

    /// A walk that has seen every event.
    pub(super) fn through(decoder: Decoder<'_>, trails: &'t Trails) -> Self {
        let mut walk = Self::new(trails);
        decoder.decode(&mut |event: &Event<'_>| walk.visit(event, |_, _| {}));
        walk
    }

    /// Calls `each` for the requests whose work the event is, with `true`, and for those that go in an excerpt and
    /// that it merely ran beside, with `false`.
    pub(super) fn visit(&mut self, event: &Event<'_>, mut each: impl FnMut(usize, bool)) {
        if !self.trails.during.overlap(&event.nanos) {
            return;
        }
        if let Some(&request) = self.trails.by_address.get(&event.address.0) {
            self.work[request].arguments = arguments(event);
        }
        let (parts, trails) = (self.parts_of(event), self.trails);
        let weight = LazyCell::new(|| Weight::of(event, trails));
        for &(request, _) in &parts {
            let work = &mut self.work[request];
            work.sizes.add(*weight);
            work.launches.extend(launches(event));
            each(request, true);
        }
        for &request in &self.shown {
            let during = &self.trails.requests[request].nanos;
            if event.nanos.start <= during.end
                && during.start <= event.nanos.end
                && parts.iter().all(|part| part.0 != request)
            {
                self.work[request].sizes_beside.add(*weight);
                each(request, false);
            }
        }
        if !event.is_activity && !parts.is_empty() {
            self.stacks.entry(event.thread.number()).or_default().push((event.nanos.clone(), parts));
        }
    }

    /// Also moves the event's time from the paths around it to its own.
    fn parts_of(&mut self, event: &Event<'_>) -> Vec<Part> {
        let mut around: &[Part] = &[];
        if !event.is_activity
            && let Some(stack) = self.stacks.get_mut(&event.thread.number())
        {
            while stack.pop_if(|(outer, _)| !contains(outer, &event.nanos)).is_some() {}
            around = stack.last().map_or(&[], |(_, parts)| parts);
        }
        let entries = self.trails.entries.get(&event.address).map_or(&[][..], Vec::as_slice);
        let (mut parts, nanos) = (Vec::new(), (event.nanos.end - event.nanos.start) as i64);
        let mut add =
            |request: usize, path: u32, nanos: i64| *self.work[request].self_ns.entry(path).or_default() += nanos;
        for &(request, outer) in around {
            if !entries.iter().any(|entry| entry.request == request && entry.tie == Tie::Poll) {
                let name = self.paths.name_number(if nanos == 0 { "" } else { event.name });
                let path = self.paths.qualified_child(outer, name, false);
                add(request, outer, -nanos);
                add(request, path, nanos);
                parts.push((request, path));
            }
        }
        let nested = parts.len();
        for &Entry { request, tie, path } in entries {
            if parts[..nested].iter().any(|part| part.0 == request) {
                continue;
            }
            // A poll's time is in its lifetime already.
            if tie != Tie::Poll {
                add(request, path, nanos);
            }
            if let (Tie::Part, Some(node)) = (tie, self.paths.node(path)) {
                add(request, node.parent, -nanos);
            }
            parts.push((request, path));
        }
        parts
    }
}

/// The correlation ids of the device work that an event launched.
pub(super) fn launches(event: &Event<'_>) -> impl Iterator<Item = u64> {
    event.arguments().filter(|(key, _)| *key == CORRELATION).filter_map(|(_, id)| bits(&id))
}

fn arguments(event: &Event<'_>) -> Vec<Argument> {
    let as_text = |(key, value): (&str, _)| {
        Some(Argument {
            key: prefix(key, MAX_VALUE_BYTES).into(),
            value: prefix(&value_as_text(value)?, MAX_VALUE_BYTES).into(),
        })
    };
    event.arguments().filter(|(key, _)| keys::is_programs(key)).filter_map(as_text).take(MAX_ARGUMENTS).collect()
}
