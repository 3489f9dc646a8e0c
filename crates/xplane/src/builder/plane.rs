use std::fmt::Display;

use foldhash::{HashMap, HashSet};
use prost::Message;

use super::keys::Keys;
use super::line::{DraftLine, FinishedLane, FinishedLine, LineBuilder, Storage};
use super::line_ids::encode_lines;
use super::names::Names;
use super::{op_name, requests};
use crate::catalog::Tables;
use crate::proto::x_stat::Value as Stored;
use crate::proto::{XPlane, XStat};
use crate::role::{self, Role};
use crate::wire::{self, number};
use crate::{Plane, Value};

/// XProf draws the events of a line with this name as counter tracks.
pub const COUNTERS_LINE: &str = "_counters_";

/// Adds lines to the host's plane or a device's.
#[derive(Debug)]
pub struct PlaneBuilder {
    name: String,
    is_host: bool,
    pub(super) event_names: Names,
    pub(super) keys: Keys,
    lines: Vec<DraftLine>,
    /// Indices into `lines`, by the caller's key and whether the line nests.
    by_key: HashMap<(u64, bool), usize>,
    pub(super) storage: Storage,
    /// The entry of `by_key` that was used last, and most likely is next.
    latest: Option<((u64, bool), usize)>,
    /// The index of the line of samples.
    counters: Option<usize>,
    /// The samples of vitals. They have a line of their own, so that readers can tell them from the program's.
    vitals: DraftLine,
    /// The line for samples of stacks or of the heap.
    sampled: DraftLine,
    /// Tracks that are named like operations. The viewer would not draw one that had an operation's display name.
    not_operations: HashSet<String>,
    /// The events that were left out.
    pub(super) unfit_samples: u64,
}

impl PlaneBuilder {
    pub(super) fn new(name: &str, is_host: bool) -> Self {
        Self {
            name: name.into(),
            is_host,
            event_names: Names::default(),
            keys: Keys::default(),
            lines: Vec::new(),
            by_key: HashMap::default(),
            storage: Storage::default(),
            latest: None,
            counters: None,
            vitals: DraftLine::new(COUNTERS_LINE.into(), true),
            sampled: DraftLine::new("samples".into(), true),
            not_operations: HashSet::default(),
            unfit_samples: 0,
        }
    }

    /// The line of one thread or stream. `key` is any number of your own that tells
    /// this plane's lines apart, and `name` is used the first time.
    #[inline]
    pub fn line(&mut self, key: u64, name: impl Display) -> LineBuilder<'_> {
        self.keyed_line(key, true, &name)
    }

    /// A line of activities: events that are never each other's parents, such as requests in
    /// flight. Those that overlap at all go on sibling lines. Its keys are apart
    /// from those of [`line`](Self::line).
    #[inline]
    pub fn activity_line(&mut self, key: u64, name: impl Display) -> LineBuilder<'_> {
        self.keyed_line(key, false, &name)
    }

    /// Adds a sample to a counter track, which the viewer draws as a graph labelled `units`, or `value` if that is empty.
    ///
    /// A value that is not finite would break the viewer, so it is counted as lost, with a warning.
    /// The viewer draws no track with a name like `name:Type`, so that gets a space at its end.
    pub fn add_sample(&mut self, track: &str, nanos: u64, units: &str, value: f64) {
        if !value.is_finite() {
            self.unfit_samples += 1;
            return;
        }
        if op_name::is_tensorflow(track) {
            return self.add_sample(&format!("{track} "), nanos, units, value);
        }
        let index = self.counters_line();
        if op_name::display_name(track).is_some() && !self.not_operations.contains(track) {
            self.not_operations.insert(track.into());
        }
        let units = if units.is_empty() { "value" } else { units };
        self.line_at(index).add_event(track, nanos..nanos, [(units, Value::Float(value))]);
    }

    pub(super) fn add_vital(&mut self, track: &str, nanos: u64, units: &str, value: f64) {
        self.vitals_line().add_event(track, nanos..nanos, [(units, Value::Float(value))]);
    }

    fn vitals_line(&mut self) -> LineBuilder<'_> {
        let Self { vitals: line, event_names, keys, storage, .. } = self;
        LineBuilder { line, event_names, keys, storage }
    }

    pub(crate) fn sampled_line(&mut self) -> LineBuilder<'_> {
        let Self { sampled: line, event_names, keys, storage, .. } = self;
        LineBuilder { line, event_names, keys, storage }
    }

    fn counters_line(&mut self) -> usize {
        *self.counters.get_or_insert_with(|| {
            self.lines.push(DraftLine::new(COUNTERS_LINE.into(), true));
            self.lines.len() - 1
        })
    }

    #[inline]
    fn keyed_line(&mut self, key: u64, nests: bool, name: &dyn Display) -> LineBuilder<'_> {
        let index = match self.latest {
            Some((latest, index)) if latest == (key, nests) => index,
            _ => self.switch_line(key, nests, name),
        };
        self.line_at(index)
    }

    fn switch_line(&mut self, key: u64, nests: bool, name: &dyn Display) -> usize {
        let index = *self.by_key.entry((key, nests)).or_insert_with(|| {
            self.lines.push(DraftLine::new(name.to_string(), nests));
            self.lines.len() - 1
        });
        self.latest = Some(((key, nests), index));
        index
    }

    #[inline]
    fn line_at(&mut self, index: usize) -> LineBuilder<'_> {
        LineBuilder {
            line: &mut self.lines[index],
            event_names: &mut self.event_names,
            keys: &mut self.keys,
            storage: &mut self.storage,
        }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn is_empty(&self) -> bool {
        self.unfit_samples == 0 && self.lines.iter().all(DraftLine::is_empty)
    }

    /// The first contribution is moved. Later ones number their names
    /// differently, so they are encoded again.
    pub(super) fn merge(&mut self, other: Self) {
        self.unfit_samples += other.unfit_samples;
        if self.lines.is_empty() && self.vitals.is_empty() && self.sampled.is_empty() {
            *self = Self { by_key: HashMap::default(), latest: None, unfit_samples: self.unfit_samples, ..other };
            return;
        }
        self.not_operations.extend(other.not_operations);
        let source = Plane::new(
            String::new(),
            encode_tables(XPlane::default(), other.event_names, other.keys, |_| false),
            Vec::new(),
        );
        let blocks = other.storage.blocks.freeze();
        self.storage.events += other.storage.unstored_events;
        self.storage.unstored_events += other.storage.unstored_events;
        for (index, line) in other.lines.into_iter().enumerate() {
            let target = if other.counters == Some(index) {
                self.counters_line()
            } else {
                let mut copy = DraftLine::new(line.name.clone(), line.nests());
                (copy.os_id, copy.may_hold_requests) = (line.os_id, line.may_hold_requests);
                self.lines.push(copy);
                self.lines.len() - 1
            };
            copy_events(&line.finish(&blocks), &source, self.line_at(target));
        }
        copy_events(&other.vitals.finish(&blocks), &source, self.vitals_line());
        copy_events(&other.sampled.finish(&blocks), &source, self.sampled_line());
    }

    pub(super) fn finish(mut self, id: i64) -> Plane {
        self.lines.sort_by(|a, b| a.name.cmp(&b.name));
        let blocks = self.storage.blocks.freeze();
        let mut lines: Vec<_> = self.lines.into_iter().map(|line| line.finish(&blocks)).collect();
        lines.retain(|line| !line.lanes.is_empty());
        let of_profiler = [(Role::Sampled, self.sampled), (Role::Vitals, self.vitals)].into_iter();
        let mut of_profiler: Vec<_> =
            of_profiler.map(|(role, line)| FinishedLine { role, ..line.finish(&blocks) }).collect();
        of_profiler.retain(|line| !line.lanes.is_empty());
        let has_roles = lines.iter().chain(&of_profiler).any(|line| line.role != Role::Own || line.lanes.len() > 1);
        let roles_id = has_roles.then(|| self.keys.names.id(role::STAT) as i64);
        let has_requests = lines.iter().any(|line| line.may_hold_requests) && requests::could_be_in(&self.keys.names);

        let head = XPlane { id, name: self.name.clone(), ..XPlane::default() };
        let may_be_operation = |name: &str| self.is_host && !self.not_operations.contains(name);
        let mut tables = encode_tables(head, self.event_names, self.keys, may_be_operation);
        if has_requests {
            requests::give_rows(&mut lines, &Tables::new(tables.clone()));
        }
        // Readers take the lines before these as the program's.
        lines.extend(of_profiler);
        let lines = encode_lines(lines);
        if let Some(metadata_id) = roles_id {
            let letters = Stored::StrValue(lines.iter().map(|line| line.role.letter()).collect());
            let stats = vec![XStat { metadata_id, value: Some(letters) }];
            tables.extend(XPlane { stats, ..XPlane::default() }.encode_to_vec());
        }
        Plane::new(self.name, tables, lines)
    }
}

/// `source` has the names that the events refer to.
fn copy_events(line: &FinishedLine, source: &Plane, mut target: LineBuilder<'_>) {
    let fields = line.lanes.iter().flat_map(FinishedLane::events);
    for message in fields.filter_map(|field| field.bytes(number::LINE_EVENT)) {
        let event = crate::Event::new(&source.tables, message);
        let start = event.offset_ps() as u64 / 1000;
        let duration = event.duration_ps() as u64 / 1000;
        target.add_event(event.name(), start..start + duration, event.arguments());
    }
}

fn encode_tables(head: XPlane, event_names: Names, keys: Keys, may_be_operation: impl Fn(&str) -> bool) -> Vec<u8> {
    let mut tables = head.encode_to_vec();
    event_names.encode(number::PLANE_EVENT_METADATA, &mut tables, |name, out| {
        if let Some(shown) = op_name::display_name(name)
            && may_be_operation(name)
        {
            wire::put_bytes(out, number::METADATA_DISPLAY_NAME, shown.as_bytes());
        }
    });
    keys.finish().encode(number::PLANE_STAT_METADATA, &mut tables, |_, _| ());
    tables
}
