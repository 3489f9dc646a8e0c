//! Compares our decoder with a real Arm NN connection's `expected.json`, and encodes each side again.
//!
//! Takes a folder of `NAME.client.bin` files, each beside its `NAME.server.bin` and `NAME.expected.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::{env, fs, iter};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tracewright::arm::pipe::*;
use tracewright::counters::Interpolation;
use tracewright::guid::StaticGuid;

fn main() -> Result<()> {
    let folder = env::args_os().nth(1).context("usage: read-arm FOLDER")?;
    let mut checked = 0;
    for entry in fs::read_dir(&folder)? {
        let path = entry?.path();
        let Some(stem) = path.to_str().and_then(|path| path.strip_suffix(".client.bin")) else { continue };
        let read = |ending| fs::read(format!("{stem}.{ending}")).with_context(|| format!("{stem}.{ending}"));
        let expected: Value = serde_json::from_slice(&read("expected.json")?)?;
        for (side, found) in [("client", client(&read("client.bin")?)?), ("server", server(&read("server.bin")?)?)] {
            for (key, value) in expected[side].as_object().context("a side is missing")? {
                ensure!(found[key] == *value, "{stem}: the {side}'s {key} is {}, not {value}", found[key]);
            }
        }
        println!("{stem} matches, and both sides encode to the same bytes");
        checked += 1;
    }
    ensure!(checked > 0, "{} holds no .client.bin file", folder.display());
    Ok(())
}

fn tally<K: ToString>(amounts: impl Iterator<Item = (K, u64)>) -> Value {
    let mut sums = BTreeMap::<_, u64>::new();
    amounts.for_each(|(key, amount)| *sums.entry(key.to_string()).or_default() += amount);
    json!(sums)
}

/// What both sides have. `encoded` has each packet's kind and bytes.
fn framing(direction: &str, bytes: &[u8], encoded: &[(PacketKind, Vec<u8>)]) -> Result<Value> {
    ensure!(encoded.iter().flat_map(|(_, packet)| packet).eq(bytes), "the {direction}'s packets encode to other bytes");
    let name = |kind: &PacketKind| kind.to_string().replace([' ', '-'], "_");
    Ok(json!({
        "direction": direction,
        "byte_order": "little",
        "bytes": bytes.len(),
        "packet_counts": tally(encoded.iter().map(|(kind, _)| (name(kind), 1))),
        "packets": encoded.iter().map(|(kind, packet)| json!([name(kind), packet.len() - 8])).collect::<Value>(),
    }))
}

fn server(bytes: &[u8]) -> Result<Value> {
    let (mut decoder, mut encoded, mut selections) = (ServerDecoder::new(ByteOrder::Little), Vec::new(), Vec::new());
    decoder.push(bytes);
    while let Some(packet) = decoder.next_packet()? {
        let mut again = Vec::new();
        packet.encode(ByteOrder::Little, &mut again)?;
        encoded.push((packet.kind(), again));
        match packet {
            ServerPacket::PeriodicSelection(selection) => {
                let (period, uids) = selection.map(|selection| (selection.period_us, selection.uids)).unzip();
                selections.push(json!({"period_us": period, "uids": uids.unwrap_or_default()}));
            }
            ServerPacket::PerJobSelection(selection) => {
                let (object, uids) = selection.map(|selection| (selection.object_id, selection.uids)).unzip();
                selections.push(json!({"object_id": object, "uids": uids.unwrap_or_default()}));
            }
            _ => {}
        }
    }
    let mut found = framing("server", bytes, &encoded)?;
    found["selections"] = selections.into();
    Ok(found)
}

fn client(bytes: &[u8]) -> Result<Value> {
    let mut decoder = ClientDecoder::new();
    decoder.push(bytes);
    let packets = iter::from_fn(|| decoder.next_packet().transpose()).collect::<Result<Vec<_>, _>>()?;
    let encode = |packet: &ClientPacket| {
        let mut again = Vec::new();
        packet.encode(ByteOrder::Little, &mut again).map(|()| (packet.kind(), again))
    };
    let mut found = framing("client", bytes, &packets.iter().map(encode).collect::<Result<Vec<_>, _>>()?)?;
    let (mut selections, mut captures, mut messages) = (Vec::new(), Vec::new(), Vec::new());
    for packet in packets {
        match packet {
            ClientPacket::Metadata(hello) => found["metadata"] = metadata(&hello),
            ClientPacket::CounterDirectory(counters) => found["counter_directory"] = directory(counters),
            ClientPacket::TimelineDirectory(layouts) => {
                ensure!(layouts == TimelineDirectory::standard(), "our timeline directory is not Arm NN's");
                found["timeline_directory"] = timeline_directory(&layouts);
            }
            ClientPacket::PeriodicSelection(echo) => {
                selections.push(json!({"period_us": echo.period_us, "uids": echo.uids}))
            }
            ClientPacket::PeriodicCapture(capture) => captures.push(capture),
            ClientPacket::TimelineMessages(more) => messages.extend(more),
            _ => {}
        }
    }
    ensure!(messages.starts_with(&well_known::messages()), "our well-known set is not Arm NN's");
    found["selections"] = selections.into();
    found["counter_totals"] =
        tally(captures.iter().flat_map(|capture| &capture.values).map(|&(uid, value)| (uid, value.into())));
    found["captures"] =
        captures.iter().map(|capture| json!({"time_ns": capture.time_ns, "values": capture.values})).collect();
    found["messages"] = messages.iter().map(message).collect();
    found["timeline"] = timeline(found["messages"].as_array().context("no messages")?);
    Ok(found)
}

fn metadata(hello: &Metadata) -> Value {
    let version = |word: u32| format!("{}.{}.{}", word >> 22, word >> 12 & 0x3ff, word & 0xfff);
    json!({
        "version": version(hello.version),
        "max_data_length": hello.max_data_length,
        "pid": hello.pid,
        "info": hello.info,
        "hardware": hello.hardware,
        "software": hello.software,
        "process": hello.process,
        "packet_versions": hello.packet_versions.iter().map(|&(header, word)| (format!("{header:#010x}"), version(word))).collect::<Value>(),
    })
}

fn directory(mut all: Directory) -> Value {
    all.devices.sort_by_key(|device| device.uid);
    all.counter_sets.sort_by_key(|set| set.uid);
    all.categories.sort();
    all.counters.sort_by_key(|counter| counter.uid);
    let counter = |info: &CounterInfo| {
        json!({
            "uid": info.uid, "max_uid": info.max_uid, "category": info.category, "name": info.name,
            "description": info.description, "units": info.units, "multiplier": info.multiplier,
            "class": u8::from(info.class == CounterClass::Absolute),
            "interpolation": u8::from(info.interpolation == Interpolation::Step),
            "device": info.device.unwrap_or(0), "counter_set": info.counter_set.unwrap_or(0),
        })
    };
    json!({
        "devices": all.devices.iter().map(|it| json!({"uid": it.uid, "cores": it.cores, "name": it.name})).collect::<Value>(),
        "counter_sets": all.counter_sets.iter().map(|it| json!({"uid": it.uid, "count": it.count, "name": it.name})).collect::<Value>(),
        "categories": all.categories,
        "counters": all.counters.iter().map(counter).collect::<Value>(),
    })
}

fn timeline_directory(layouts: &TimelineDirectory) -> Value {
    let declaration = |it: &Declaration| json!([it.id, it.name, it.ui_name, it.types, it.argument_names]);
    json!({
        "version": layouts.version,
        "pointer_size": layouts.pointer_size,
        "thread_id_size": layouts.thread_id_size,
        "declarations": layouts.declarations.iter().map(declaration).collect::<Value>(),
        "last_word_missing": layouts.is_short,
    })
}

fn message(message: &Message) -> Value {
    let hex = Guid::to_string;
    match message {
        Message::Label { guid, text } => json!({"kind": "label", "guid": hex(guid), "text": text}),
        Message::Entity(guid) => json!({"kind": "entity", "guid": hex(guid)}),
        Message::EventClass { guid, name } => json!({"kind": "event_class", "guid": hex(guid), "name": hex(name)}),
        Message::Event { time_ns, thread, guid } => {
            json!({"kind": "event", "time_ns": time_ns, "thread": thread, "guid": hex(guid)})
        }
        Message::Relationship { kind, guid, head, tail, attribute } => json!({
            "kind": "relationship", "link": format!("{kind:?}").to_lowercase(), "guid": hex(guid),
            "head": hex(head), "tail": hex(tail), "attribute": hex(attribute),
        }),
        _ => Value::Null,
    }
}

/// The digest of the messages, from their JSON.
fn timeline(messages: &[Value]) -> Value {
    fn field<'a>(message: &'a Value, key: &str) -> &'a str {
        message[key].as_str().unwrap_or_default()
    }
    let of_kind = |kind: &'static str| messages.iter().filter(move |message| message["kind"] == kind);
    let labels: BTreeMap<_, _> = of_kind("label").map(|it| (field(it, "guid"), field(it, "text"))).collect();
    let classes: BTreeMap<_, _> =
        of_kind("event_class").map(|it| (field(it, "guid"), labels[field(it, "name")])).collect();
    let attribute =
        |it: &Value| *labels.get(field(it, "attribute")).or(classes.get(field(it, "attribute"))).unwrap_or(&"");
    let pairs = |wanted: &'static str| {
        of_kind("relationship")
            .filter(move |it| attribute(it) == wanted)
            .map(|it| (field(it, "head"), field(it, "tail")))
    };
    let names: BTreeMap<_, _> = pairs("name").map(|(entity, name)| (entity, labels[name])).collect();
    let declared: BTreeSet<_> = messages.iter().map(|it| field(it, "guid")).collect();
    let used = of_kind("relationship").flat_map(|it| ["head", "tail", "attribute"].map(|key| field(it, key)));
    json!({
        "message_counts": tally(messages.iter().map(|it| (field(it, "kind"), 1))),
        "relationship_counts": tally(of_kind("relationship").map(|it| (format!("{}/{}", field(it, "link"), attribute(it)), 1))),
        "entities_by_type": tally(BTreeSet::from_iter(pairs("type")).into_iter().map(|(_, kind)| (labels[kind], 1))),
        "entity_names": pairs("name").map(|(_, name)| labels[name]).collect::<Value>(),
        "connections": pairs("connection").map(|(from, to)| json!([names[from], names[to]])).collect::<Value>(),
        "labels": labels,
        "event_classes": classes,
        "labels_use_libstdcxx_hash": labels.iter().all(|(guid, text)| StaticGuid::of(text).to_string() == *guid),
        "undeclared_guids": used.filter(|guid| !declared.contains(guid)).collect::<BTreeSet<_>>(),
    })
}
