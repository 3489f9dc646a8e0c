//! One plane of a joined profile.

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use prost::Message;

use super::Part;
use super::events::{Key, Rewriter};
use crate::builder::HOST_PLANE;
use crate::builder::plane::COUNTERS_LINE;
use crate::by_id::ById;
use crate::error::{Cause, MAX_READ_BYTES};
use crate::event::Head;
use crate::line::{self, EncodedLine, PROCESSES_STAT};
use crate::proto::x_stat::Value as Stored;
use crate::proto::{XEventMetadata, XLine, XPlane, XStat, XStatMetadata};
use crate::role::{self, Role};
use crate::wire::{self, number};
use crate::{Line, Plane};

/// The lines that are no thread's own are numbered from above any id of Linux's.
const FIRST_OTHER_LINE: i64 = 10_000_001;

pub(super) struct Source<'s> {
    pub(super) part: &'s Part,
    /// The part's place among the parts.
    pub(super) number: u64,
    pub(super) takes_vitals: bool,
}

#[derive(Debug)]
struct JoinedLine {
    name: String,
    role: Role,
    process: u32,
    /// The system's id of its thread, or for activities of the thread that ended them.
    thread: Option<i64>,
    /// Fields of an `XLine`.
    events: Vec<u8>,
    has_several_sources: bool,
}

/// The lines that several parts add to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum SharedLine {
    /// With its process.
    Thread(u32, i64),
    Counters,
    Samples,
}

#[derive(Debug)]
pub(super) struct JoinedPlane {
    tables: XPlane,
    name_ids: HashMap<String, u64>,
    key_ids: HashMap<String, u64>,
    /// Each line with its siblings.
    groups: Vec<Vec<JoinedLine>>,
    shared: HashMap<SharedLine, usize>,
    counter_names: HashSet<String>,
    /// A plane without lines has only facts, which XProf finds by their ids. It stays as the first part has it.
    unchanged: Option<Plane>,
}

impl JoinedPlane {
    pub(super) fn like(plane: &Plane) -> Self {
        let tables = XPlane { id: plane.decode_tables().id, name: plane.name().into(), ..XPlane::default() };
        let (name_ids, key_ids, groups, shared, counter_names) = Default::default();
        let unchanged = plane.lines.is_empty().then(|| plane.clone());
        Self { tables, name_ids, key_ids, groups, shared, counter_names, unchanged }
    }

    pub(super) fn name(&self) -> &str {
        &self.tables.name
    }

    pub(super) fn add(&mut self, plane: &Plane, source: &Source<'_>) {
        if plane.lines.is_empty() {
            return;
        }
        let tables = plane.decode_tables();
        let key = |(&id, key): (&i64, &XStatMetadata)| (id, Key::new(self.key_id(&key.name), &key.name));
        let keys: ById<_> = tables.stat_metadata.iter().map(key).collect();
        let of_tables = Rewriter {
            names: &ById::default(),
            keys: &keys,
            part: source.number,
            shift_ps: 0,
            moves: &[],
            holds_samples: false,
        };
        let name = |(id, name)| (id, self.name_id(name, &of_tables));
        let names: ById<_> = tables.event_metadata.into_iter().map(name).collect();

        let mut group = None;
        for encoded in plane.lines.iter().filter(|line| line.role != Role::Vitals || source.takes_vitals) {
            let line = Line { tables: &plane.tables, encoded };
            let holds_counters = encoded.role == Role::Own && line.name() == COUNTERS_LINE;
            let counter_names = holds_counters.then(|| self.names_of_counters(&line, source.part));
            let rewriter = Rewriter {
                names: counter_names.as_ref().unwrap_or(&names),
                shift_ps: line.timestamp_ns().saturating_add(source.part.shift_ns).saturating_mul(1000),
                moves: source
                    .part
                    .moves
                    .get(&line::line_id(&line))
                    .filter(|_| !line.holds_activities())
                    .map_or(&[], Vec::as_slice),
                holds_samples: encoded.role == Role::Sampled,
                ..of_tables
            };
            let target = self.line_for(&line, holds_counters, source.part, &mut group);
            copy_events(encoded, &rewriter, &mut target.events);
        }
    }

    /// `group` is that of the part's line before this one, which a sibling goes with.
    fn line_for(
        &mut self,
        line: &Line<'_>,
        holds_counters: bool,
        part: &Part,
        group: &mut Option<usize>,
    ) -> &mut JoinedLine {
        let (role, process) = (line.encoded.role, part.process);
        let own_thread =
            part.threads.get(&line::line_id(line)).filter(|_| role == Role::Own && self.name() == HOST_PLANE);
        let shared = match own_thread {
            _ if holds_counters => Some(SharedLine::Counters),
            _ if role == Role::Sampled => Some(SharedLine::Samples),
            thread => thread.map(|&thread| SharedLine::Thread(process, thread)),
        };
        if let Some(&index) = shared.and_then(|shared| self.shared.get(&shared)) {
            let known = &mut self.groups[*group.insert(index)][0];
            known.has_several_sources = true;
            return known;
        }
        let is_named_apart = role.is_programs() && !holds_counters && !part.process_title.is_empty();
        let name = match self.name() {
            HOST_PLANE if is_named_apart => format!("{}: {}", part.process_title, line.display_name()),
            _ if is_named_apart => format!("{} ({})", line.display_name(), part.process_title),
            _ => line.display_name().into(),
        };
        let thread = own_thread.copied().filter(|_| !holds_counters).or(line::thread_of_activities(line));
        let index = group.filter(|_| role == Role::Sibling).unwrap_or_else(|| {
            self.shared.extend(shared.map(|shared| (shared, self.groups.len())));
            self.groups.push(Vec::new());
            self.groups.len() - 1
        });
        let lines = &mut self.groups[*group.insert(index)];
        lines.push(JoinedLine { name, role, process, thread, events: Vec::new(), has_several_sources: false });
        let last = lines.len() - 1;
        &mut lines[last]
    }

    fn key_id(&mut self, name: &str) -> u64 {
        let all = &mut self.tables.stat_metadata;
        *self.key_ids.entry(name.into()).or_insert_with(|| {
            let id = all.len() as i64 + 1;
            all.insert(id, XStatMetadata { id, name: name.into(), ..XStatMetadata::default() });
            id as u64
        })
    }

    /// Parts share a name's id, unless the name has arguments or data of its own.
    fn name_id(&mut self, mut name: XEventMetadata, rewriter: &Rewriter<'_>) -> u64 {
        let id = self.tables.event_metadata.len() as u64 + 1;
        if name.stats.is_empty() && name.metadata.is_empty() {
            let known = *self.name_ids.entry(name.name.clone()).or_insert(id);
            if known != id {
                return known;
            }
        }
        for stat in &mut name.stats {
            let mut message = Vec::new();
            rewriter.stat(&stat.encode_to_vec(), &mut message);
            *stat = XStat::decode(&*message).unwrap_or_default();
        }
        self.tables.event_metadata.insert(id as i64, XEventMetadata { id: id as i64, child_id: Vec::new(), ..name });
        id
    }

    /// The readings of two parts' counters of one name would make nonsense of each other, so the later gets another name.
    fn names_of_counters(&mut self, line: &Line<'_>, part: &Part) -> ById<u64> {
        let names: HashMap<_, _> = line.events().map(|event| (event.name_id(), event.name())).collect();
        let (no_names, no_keys) = Default::default();
        let rewriter =
            Rewriter { names: &no_names, keys: &no_keys, part: 0, shift_ps: 0, moves: &[], holds_samples: false };
        let rename = |(id, name): (i64, &str)| {
            let is_new = self.counter_names.insert(name.into());
            let name = if is_new { name.into() } else { format!("{name} ({})", part.title) };
            (id, self.name_id(XEventMetadata { name, ..XEventMetadata::default() }, &rewriter))
        };
        names.into_iter().map(rename).collect()
    }

    pub(super) fn finish(mut self, place: i64) -> Result<Plane, Cause> {
        if let Some(plane) = self.unchanged.take().filter(|_| self.groups.is_empty()) {
            return Ok(plane);
        }
        // XProf takes a device's number from its plane's id.
        if !self.name().starts_with("/device:GPU:") {
            self.tables.id = place;
        }
        // Readers take the lines before the samples as the program's.
        self.groups.sort_by_key(|group| !group[0].role.is_programs());
        let lines: Vec<_> = std::mem::take(&mut self.groups).into_iter().flatten().collect();
        let processes: Vec<_> = lines.iter().map(|line| line.process.to_string()).collect();
        for (key, text) in
            [(role::STAT, lines.iter().map(|line| line.role.letter()).collect()), (PROCESSES_STAT, processes.join(" "))]
        {
            let metadata_id = self.key_id(key) as i64;
            self.tables.stats.push(XStat { metadata_id, value: Some(Stored::StrValue(text)) });
        }

        let (mut threads, mut others) = (HashSet::default(), FIRST_OTHER_LINE..);
        let encode = |mut line: JoinedLine| {
            let mut other = || others.next().unwrap_or_default();
            let id = match line.thread {
                Some(ender) if line.role == Role::Activities => ender << 32 | other(),
                Some(thread) if threads.insert(thread) => thread,
                _ => other(),
            };
            if line.events.len() as u64 > MAX_READ_BYTES {
                return Err(Cause::TooLarge);
            }
            if line.has_several_sources {
                line.events = sorted(&line.events);
            }
            line.events.extend(XLine { id, name: line.name, ..XLine::default() }.encode_to_vec());
            EncodedLine::decode(Bytes::from(line.events))
        };
        let lines = lines.into_iter().map(encode).collect::<Result<_, _>>()?;
        Plane::with_tables(&self.tables, lines).checked()
    }
}

fn copy_events(line: &EncodedLine, rewriter: &Rewriter<'_>, out: &mut Vec<u8>) {
    let copy = |section: &[u8]| {
        let mut copied = Vec::with_capacity(section.len() + section.len() / 8);
        wire::repeated(section, number::LINE_EVENT).for_each(|event| rewriter.event(event, &mut copied));
        copied
    };
    for copied in tracewright_process::internal::parallel::map(line.encoded_len() / 16, line.sections(), copy) {
        out.extend_from_slice(&copied);
    }
}

/// The events of a line in order of start, parents first.
fn sorted(events: &[u8]) -> Vec<u8> {
    let with_order = |field: wire::Field<'_>| Head::decode(field.bytes(number::LINE_EVENT).unwrap_or_default()).order();
    let mut fields: Vec<_> = wire::fields(events).map(|field| (with_order(field), field.raw)).collect();
    fields.sort_by_key(|&(order, _)| order);
    let mut sorted = Vec::with_capacity(events.len());
    fields.into_iter().for_each(|(_, field)| sorted.extend_from_slice(field));
    sorted
}
