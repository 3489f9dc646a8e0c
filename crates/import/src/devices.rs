//! Moves the threads that turn out to be a device's streams from the host to their device.
//!
//! Some profilers mark device work only by the name of its process, and write that name after the events.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use tracewright_xplane::SpaceBuilder;
use tracewright_xplane::internal::{move_prepared, name_of_id, plane_at};

use crate::names::Names;
use crate::processes::{Content, Device, Processes, leading_digits};
use crate::tracks::{Shelf, StagedLine, Tracks};

/// Parts of the names of the records with which a stream waits for another, in lower case.
const WAITS: [&str; 6] = ["event_wait", "event_record", "notify_wait", "notify wait", "notify_record", "wait_value"];
const NAMED_PROCESSES: usize = 3;

/// Gives the warnings about spans whose place is in doubt.
pub(crate) fn settle(tracks: &mut Tracks, host: usize, names: &Names, builder: &mut SpaceBuilder) -> Vec<String> {
    let processes = Processes::of(names);
    let mut threads = BTreeMap::<String, Vec<usize>>::new();
    for (index, track) in tracks.all.iter().enumerate() {
        if track.plane == host && track.shelf == Shelf::Thread {
            threads.entry(track.process.clone()).or_default().push(index);
        }
    }
    let (has_operators, has_several) = (tracks.all.iter().any(|track| track.has_operators), threads.len() > 1);
    let (mut moves, mut doubtful) = (Vec::new(), Vec::new());
    for (process, indices) in &threads {
        let own = || indices.iter().map(|&index| &tracks.all[index]);
        // Kineto gives a GPU its number for an id, which a process in a container may have too.
        if own().any(|track| track.has_operators) {
            continue;
        }
        let [name, _] = names.process(process);
        let may_be_device = has_several && !processes.is_hosts(process) && !own().any(|track| track.has_launches);
        if let Some((device, content)) = processes.device(process) {
            moves.extend(indices.iter().map(|&index| (index, device.clone(), content.clone())));
        } else if may_be_device && own().all(|track| stream_in_name(track, names).is_some()) {
            moves.extend(indices.iter().map(|&index| (index, Device::new("CUSTOM", name), Content::Streams)));
        } else if may_be_device
            && (has_operators || processes.may_be_device(process))
            && own().flat_map(|track| &track.events).any(|event| !event.nanos.is_empty())
        {
            doubtful.push(name.to_owned());
        }
    }

    let of_categories =
        tracks.all.iter().filter(|track| track.shelf == Shelf::Stream).map(|track| track.device.clone());
    let of_names = moves.iter().filter(|(.., content)| matches!(content, Content::Streams | Content::Stream(_)));
    let with_work: BTreeSet<_> = of_categories.chain(of_names.map(|(_, device, _)| device.clone())).collect();
    let (mut uncounted, mut guessed) = (BTreeSet::new(), BTreeSet::new());
    for (index, device, content) in moves {
        let has_work = with_work.contains(&device);
        let track = &mut tracks.all[index];
        let title = [names.process(&track.process)[0], &track.thread_name(names)].join(": ");
        let stream = stream_in_name(track, names).unwrap_or_else(|| track.thread.clone());
        (track.shelf, track.thread) = match content {
            // MTIA's runtime repeats on the device's row the calls in which the host waits.
            _ if track.has_launches => (Shelf::StreamWaits, stream),
            Content::View if !has_work => (Shelf::DeviceActivities, title),
            Content::View => (Shelf::DeviceView, title),
            Content::Repeat | Content::Unknown if has_work => (Shelf::DeviceView, title),
            Content::Stream(ref name) => (Shelf::Stream, name.clone()),
            Content::Streams | Content::Repeat | Content::Unknown => (Shelf::Stream, stream),
        };
        track.device = device.clone();
        match (content, track.shelf) {
            (Content::Unknown, Shelf::DeviceView) => _ = uncounted.insert(device.to_string()),
            (Content::Unknown, Shelf::Stream) => _ = guessed.insert(device.to_string()),
            _ => {}
        }
        if track.shelf != Shelf::StreamWaits {
            move_to_device(tracks, index, host, builder);
        }
    }
    let warnings = [
        (doubtful, "Spans count as the host's, though they may be a device's work, in these processes"),
        (Vec::from_iter(uncounted), "Spans of a kind that is not known are left out of the work of these devices"),
        (Vec::from_iter(guessed), "Spans of a kind that is not known are taken for the work of these devices"),
    ];
    let warning = |(places, what): (Vec<String>, &str)| {
        let more = if places.len() > NAMED_PROCESSES { " and others" } else { "" };
        (!places.is_empty())
            .then(|| format!("{what}: {}{more}.", places[..places.len().min(NAMED_PROCESSES)].join(", ")))
    };
    warnings.into_iter().filter_map(warning).collect()
}

/// The number of a thread that is called `Stream 3` or the like.
fn stream_in_name(track: &StagedLine, names: &Names) -> Option<String> {
    let name = track.thread_name(names).to_ascii_lowercase();
    let (number, _) = leading_digits(name.strip_prefix("stream")?.trim_start_matches([' ', '#', ':', '_']))?;
    Some(number.into())
}

/// A stream's waits are no work, so they stay with the host, on a line of their own.
fn move_to_device(tracks: &mut Tracks, index: usize, host: usize, builder: &mut SpaceBuilder) {
    let Ok(plane) = tracks.plane(tracks.all[index].device.plane(), builder) else { return };
    let track = &mut tracks.all[index];
    let mut waits = StagedLine::new(host, Shelf::StreamWaits, &track.process, &track.thread, track.device.clone());
    (track.plane, waits.arguments) = (plane, mem::take(&mut track.arguments));
    for mut event in mem::take(&mut track.events) {
        let name = name_of_id(plane_at(builder, host), event.name_id).to_ascii_lowercase();
        if track.shelf == Shelf::Stream && WAITS.iter().any(|wait| name.contains(wait)) {
            waits.events.push(event);
            continue;
        }
        let (first, arguments) = (track.arguments.len(), &waits.arguments[event.arguments]);
        event.name_id = move_prepared(builder, [host, plane], event.name_id, arguments, &mut track.arguments);
        event.arguments = first..track.arguments.len();
        track.events.push(event);
    }
    if !waits.events.is_empty() {
        tracks.all.push(waits);
    }
}
