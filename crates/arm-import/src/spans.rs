//! Entities' lives, as the events of threads.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use tracewright_arm_pipe::Guid;
use tracewright_arm_pipe::well_known::{INFERENCE, NETWORK, WORKLOAD_EXECUTION};
use tracewright_record::internal::keys::{
    CONSUMER, CONSUMER_KIND, INFERENCE_STEP, IS_STEP, OPEN_AT_STOP, PRODUCER, PRODUCER_KIND, STEP_NUMBER,
};
use tracewright_xplane::{SpaceBuilder, Value};

use crate::graph::{Entities, Entity, Moment};
use crate::layers;

struct Writer<'a> {
    data: &'a mut SpaceBuilder,
    entities: &'a Entities<'a>,
    names: &'a HashMap<Guid, String>,
    pid: u64,
    origin: u64,
}

/// `origin` is no later than any event but a network's load. `clashes` is the graph's count.
pub(crate) fn write(mut entities: Entities<'_>, clashes: u64, pid: u32, origin: u64, data: &mut SpaceBuilder) {
    layers::settle_parents(&mut entities);
    let names = layers::names(&entities);
    let mut writer = Writer { data, entities: &entities, names: &names, pid: pid.into(), origin };
    writer.write_instants();
    let (unfinished, clipped) = writer.write_lives();
    let dropped =
        entities.iter().filter_map(|(_, report)| report.dropped_packets?.parse().ok()).fold(0, u64::saturating_add);

    data.add_lost_events(dropped);
    data.add_lost_events(unfinished + clashes);
    data.add_clipped_spans(clipped);
    for (count, what, why) in [
        (
            dropped,
            "Packets that the program dropped",
            "Each counts as one lost event, and may have held many. Raise its queue_bytes, or send less.",
        ),
        (
            unfinished,
            "Spans left out for lack of a start or an end",
            "The capture began or ended within them, or the program dropped packets.",
        ),
        (clipped, "Inferences without an end", "They end with their last workload, and are marked open_at_stop."),
        (
            clashes,
            "Events left out for having an earlier one's GUID",
            "The program reset its GUIDs, or two captures were joined.",
        ),
    ] {
        if count > 0 {
            data.add_warning(format!("{what}: {count}. {why}"));
        }
    }
}

impl<'a> Writer<'a> {
    /// Returns how many were left out, and how many were clipped.
    fn write_lives(&mut self) -> (u64, u64) {
        let lives =
            self.entities.iter().filter(|(_, entity)| !entity.is(NETWORK) && entity.start.or(entity.end).is_some());
        let (mut last_child_ends, mut producers) = (HashMap::<_, u64>::default(), HashSet::default());
        for (_, child) in lives.clone() {
            let (Some(parent), Some(end)) = (child.parent, child.end) else { continue };
            last_child_ends.entry(parent).and_modify(|last| *last = end.time_ns.max(*last)).or_insert(end.time_ns);
            producers.extend(self.inference_on_another_thread(child));
        }
        let whole = |(guid, entity): (Guid, &'a Entity<'a>)| {
            let fallback = || if entity.is(INFERENCE) { last_child_ends.get(&guid).copied() } else { None };
            Some((*entity.start?, entity.end.map(|end| end.time_ns).or_else(fallback)?, guid, entity))
        };
        let mut spans: Vec<_> = lives.clone().filter_map(whole).collect();
        spans.sort_by_key(|&(start, end, _, entity)| (start.time_ns, Reverse(end), !entity.is(INFERENCE)));

        let (mut steps, mut clipped) = (HashMap::<_, i64>::default(), 0);
        for &(start, end, guid, entity) in &spans {
            let (name, mut arguments) = (self.name_of(entity), Vec::new());
            if entity.is(INFERENCE) {
                let number = steps.entry(name).and_modify(|number| *number += 1).or_insert(0);
                arguments.extend([(IS_STEP, Value::Int(INFERENCE_STEP)), (STEP_NUMBER, Value::Int(*number))]);
            }
            let backend = self.entities.get(entity.execution_of).and_then(|workload| workload.backend);
            arguments.extend(backend.or(entity.backend).map(|backend| ("backend", Value::Text(backend.into()))));
            if producers.contains(&guid) {
                arguments.extend(link([PRODUCER_KIND, PRODUCER], guid));
            }
            if let Some(parent) = self.inference_on_another_thread(entity) {
                arguments.extend(link([CONSUMER_KIND, CONSUMER], parent));
            }
            if entity.end.is_none() {
                arguments.push((OPEN_AT_STOP, Value::Int(1)));
                clipped += 1;
            }
            self.add(name, start, end, arguments);
        }
        ((lives.count() - spans.len()) as u64, clipped)
    }

    fn write_instants(&mut self) {
        for (guid, network) in self.entities.of_kind(NETWORK) {
            let name = self.names[&guid].as_str();
            for (what, moment) in [("load", network.start), ("unload", network.end)] {
                let Some(&moment) = moment else { continue };
                let mut arguments =
                    Vec::from_iter((name != INFERENCE.text).then(|| ("network", Value::Text(name.into()))));
                if moment.time_ns < self.origin {
                    arguments.push(("seconds_earlier", Value::Float((self.origin - moment.time_ns) as f64 / 1e9)));
                }
                let time_ns = moment.time_ns.max(self.origin);
                self.add(what, Moment { time_ns, ..moment }, time_ns, arguments);
            }
        }
        let mut others: Vec<_> = self.entities.other_events.iter().collect();
        others.sort_unstable_by_key(|&(guid, _)| guid);
        for (_, &(entity, class, moment)) in others {
            let of = self.entities.get(Some(entity)).map(|entity| ("of", Value::Text(self.name_of(entity).into())));
            self.add(class.unwrap_or("event"), moment, moment.time_ns, Vec::from_iter(of));
        }
    }

    /// Such a child joins its step only through a link.
    fn inference_on_another_thread(&self, child: &Entity<'_>) -> Option<Guid> {
        let parent = self.entities.get(child.parent).filter(|parent| parent.is(INFERENCE))?;
        if parent.start?.thread == child.start?.thread { None } else { child.parent }
    }

    fn name_of(&self, entity: &'a Entity<'a>) -> &'a str {
        let named_after = match entity.is(WORKLOAD_EXECUTION) {
            true => self.entities.get(entity.execution_of).and_then(|workload| workload.parent),
            false => entity.execution_of,
        };
        let inherited = named_after.and_then(|guid| self.names.get(&guid)).map(String::as_str);
        entity.name.or(inherited).or(entity.kind).unwrap_or("entity")
    }

    fn add(&mut self, name: &str, start: Moment, end_ns: u64, arguments: Vec<(&str, Value<'_>)>) {
        let (thread, nanos) = (start.thread, start.time_ns - self.origin..end_ns - self.origin);
        let role = if thread == self.pid { "main" } else { "thread" };
        self.data.host_plane().line(thread, format_args!("{role} {thread}")).add_event(name, nanos, arguments);
    }
}

fn link([kind, id]: [&'static str; 2], inference: Guid) -> [(&'static str, Value<'static>); 2] {
    const GENERIC: i64 = 0;
    [(kind, Value::Int(GENERIC)), (id, Value::Int(inference.to_bits().cast_signed()))]
}
