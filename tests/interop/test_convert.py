"""What `convert` writes, read with Perfetto's schema, a JSON parser and an XML parser, against what JAX reads."""

import json
import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from xml.etree import ElementTree

import pytest
from conftest import is_vital
from google.protobuf.unknown_fields import UnknownFieldSet
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TracePacket, TrackEvent

OURS = ["forms", "text", "timeline", "requests", "quickstart", "device_queue", "bert"]
FOREIGN = ["jax_mlp_small", "jax_mlp_compile", "tpu_inference"]


@dataclass
class Slice:
    plane: str
    track: str
    name: str
    start: int
    end: int
    arguments: dict
    parent: "Slice | None" = None


def assert_known(message):
    assert not len(UnknownFieldSet(message)), message
    for field, value in message.ListFields():
        if field.message_type:
            for inner in value if field.is_repeated else [value]:
                assert_known(inner)


def read_perfetto(data):
    """Replays the packets as Perfetto does: in order of time, and of the file among equal times."""
    trace = Trace.FromString(data)
    assert_known(trace)
    assert trace.packet[0].sequence_flags == TracePacket.SEQ_INCREMENTAL_STATE_CLEARED
    tracks, names, keys, events = {}, {}, {}, []
    for packet in trace.packet:
        names |= {entry.iid: entry.name for entry in packet.interned_data.event_names}
        keys |= {entry.iid: entry.name for entry in packet.interned_data.debug_annotation_names}
        if packet.HasField("track_descriptor"):
            assert tracks.setdefault(packet.track_descriptor.uuid, packet.track_descriptor) is packet.track_descriptor
            continue
        event = packet.track_event
        arguments = {keys[each.name_iid]: getattr(each, each.WhichOneof("value")) for each in event.debug_annotations}
        events.append((packet.timestamp, event, names[event.name_iid] if event.name_iid else None, arguments))
    assert len(set(names.values())) == len(names)

    slices, flows, samples, stacks, under_way = [], [], [], defaultdict(list), {}
    for time, event, name, arguments in sorted(events, key=lambda each: each[0]):
        track, stack = tracks[event.track_uuid], stacks[event.track_uuid]
        plane = tracks[track.parent_uuid].name or tracks[track.parent_uuid].process.process_name
        if event.type == TrackEvent.TYPE_COUNTER:
            assert track.HasField("counter")
            samples.append((track.name, time, getattr(event, event.WhichOneof("counter_value_field"))))
            continue
        if event.type == TrackEvent.TYPE_SLICE_END:
            current = stack.pop()
            current.end = time
        else:
            label = track.name or track.thread.thread_name
            current = Slice(plane, label, name, time, time, arguments, stack[-1] if stack else None)
            slices.append(current)
            stack.extend([current] * (event.type == TrackEvent.TYPE_SLICE_BEGIN))
        for flow in event.flow_ids:
            if flow in under_way:
                flows.append((under_way.pop(flow), current))
            else:
                under_way[flow] = current
        flows += [(under_way.pop(flow), current) for flow in event.terminating_flow_ids]
    assert not under_way and not any(stacks.values())
    return slices, flows, samples


def read_chrome(data):
    events = json.loads(data, parse_constant=pytest.fail)["traceEvents"]
    labels = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    slices, ends, samples = [], defaultdict(dict), []
    for event in events:
        start = round(event.get("ts", 0) * 1000)
        if event["ph"] in "Xi":
            end = start + round(event.get("dur", 0) * 1000)
            slices.append(
                Slice(labels[event["pid"]], labels[event["tid"]], event["name"], start, end, event.get("args", {}))
            )
        elif event["ph"] in "sf":
            assert slices[-1].start <= start <= slices[-1].end
            ends[event["id"]][event["ph"]] = slices[-1]
        elif event["ph"] == "C":
            samples.append((event["name"], start, *event["args"].values()))
    return slices, [(flow["s"], flow["f"]) for flow in ends.values()], samples


@pytest.fixture(params=["perfetto", "chrome"])
def read(request, run):
    reader = {"perfetto": read_perfetto, "chrome": read_chrome}[request.param]
    return lambda name: reader(run(name).converted(request.param))


def comparable(value):
    if isinstance(value, float) and not math.isfinite(value):
        return str(value).lower()
    return value.lower() if value == "NaN" else (value if value == "-inf" else (type(value), value))


@pytest.mark.parametrize("name", OURS + FOREIGN)
def test_every_slice_and_argument_comes_back(run, read, name):
    found = defaultdict(list)
    for each in read(name)[0]:
        found[each.plane, each.name, each.start].append(each)
    for plane in run(name).jax_planes():
        for line, event in run(name).jax_events(plane):
            if line == "_counters_":
                continue
            expected, repeats = {}, Counter()
            for key, value in event.stats:
                repeats[key] += 1
                value = "\\x00a" if key == "raw" else value
                expected[key if repeats[key] == 1 else f"{key} ({repeats[key]})"] = comparable(value)
            candidates = found[plane, event.name, int(event.start_ns)]
            matches = (
                each
                for each in candidates
                # The ends are rounded down to nanoseconds here, and the start and the length there.
                if 0 <= each.end - each.start - event.duration_ns <= ("TPU" in plane)
                and each.track.startswith(line)
                and expected.items() <= {key: comparable(value) for key, value in each.arguments.items()}.items()
            )
            match = next(matches, None)
            assert match, (line, event.name, expected, candidates)
            candidates.remove(match)
    assert not any(found.values())


@pytest.mark.parametrize("name", ["quickstart", "device_queue", "jax_mlp_small", "jax_mlp_compile"])
def test_every_link_is_a_flow(run, read, name):
    def key(arguments, kind, number):
        return (arguments[kind], arguments[number]) if number in arguments else arguments.get("correlation_id")

    events = [(plane, dict(each.stats)) for plane in run(name).jax_planes() for _, each in run(name).jax_events(plane)]
    produced = {key(stats, "_pt", "_p") for plane, stats in events if "_p" in stats or plane == "/host:CPU"} - {None}
    consumed = [key(stats, "_ct", "_c") for plane, stats in events if "_c" in stats or plane != "/host:CPU"]
    flows = [
        (key(source.arguments, "_pt", "_p"), key(target.arguments, "_ct", "_c")) for source, target in read(name)[1]
    ]
    assert flows and Counter(flows) == Counter((each, each) for each in consumed if each in produced)


def test_flows_fan_out_fan_in_and_reach_a_span_that_was_waiting(read):
    flows = sorted(sorted(end.name for end in flow) for flow in read("timeline")[1])
    assert flows == [["batch", "first"], ["batch", "second"], ["first", "waiting"]]


def test_every_counter_sample_comes_back(read):
    expected = [("queue depth", n * 10**6, n * n) for n in range(4)] + [("load", n * 10**6, n / 4) for n in range(4)]
    assert sorted(sample for sample in read("timeline")[2] if not is_vital(sample[0])) == sorted(expected)


def test_perfettos_counters_have_their_units(run):
    tracks = [packet.track_descriptor for packet in Trace.FromString(run("quickstart").converted("perfetto")).packet]
    assert [track.counter.unit_name for track in tracks if track.name == "vitals/resident_memory"] == ["bytes"]


def test_the_vitals_of_the_process_are_the_tracks_that_xprof_draws(run, read):
    tracks = defaultdict(list)
    for name, _, value in sorted(read("quickstart")[2]):
        tracks[name].append(value)
    assert tracks == {name: pytest.approx(values) for name, values in run("quickstart").counters(vitals=True).items()}
    assert max(tracks["vitals/cpu"]) > 0


def test_a_requests_parts_nest_in_its_own_track(run):
    slices = read_perfetto(run("requests").converted("perfetto"))[0]
    assert sorted((each.track, each.name, each.parent and each.parent.name) for each in slices) == [
        (f"request {id}", name, None if name == "request" else "request")
        for id in (7, 8)
        for name in ("decode", "prefill", "queue", "request")
    ]


def test_nesting_is_exact_for_equal_times_and_no_length(run):
    slices = [each for each in read_perfetto(run("timeline").converted("perfetto"))[0] if each.track == "exact"]
    assert {each.name: each.parent and each.parent.name for each in slices[:8]} == {
        "outer": None,
        "same extent": "outer",
        "same start": "same extent",
        "no length": "same start",
        "adjacent": "same extent",
        "between": "adjacent",
        "same end": "same extent",
        "after": None,
    }


def frames(svg):
    """Each frame's name and nanoseconds."""
    root = ElementTree.fromstring(svg)
    assert len(root.findall(".//{*}script")) == 1, "inferno's own"
    titles = [re.fullmatch(r"(.*) \(([\d,]+) ns, .*\)", title.text) for title in root.findall(".//{*}title")]
    return [(title[1], int(title[2].replace(",", ""))) for title in titles]


@pytest.mark.parametrize("name", ["quickstart", "bert"])
def test_flame_graph_frames_are_the_totals_of_the_tree(run, name):
    (plane,) = json.loads(run(name).ours("summary", "--json"))["planes"]
    whole = plane["self_ps"] // 1000
    wide_enough = [row for row in plane["rows"] if row["total_ps"] >= plane["self_ps"] / 10_000]
    expected = [("all", whole), ("/host:CPU", whole), *((row["name"], row["total_ps"] // 1000) for row in wide_enough)]
    assert sorted(frames(run(name).converted("flamegraph"))) == sorted(expected)


def test_flame_graph_names_stay_text(run):
    drawn = frames(run("timeline").converted("flamegraph"))
    for name in [
        "<script>alert(1)</script>",
        "a;b",
        "'q\" & ]]>",
        r"new\nline",
        r"\u{1b}[31mred",
        "ends in 7",
        "# x_[k]",
    ]:
        assert (name, 900_000) in drawn
