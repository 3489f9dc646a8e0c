"""Real Arm NN programs and their capture files, through our command and into XProf."""

import json
import os
import socket
import struct
import subprocess
import time
from collections import Counter
from contextlib import contextmanager

import pytest

INFERENCES = 5
LAYERS = ["a", "b", "add", "relu", "layer 5", "out"]
ACK, ACTIVATE = (struct.pack("<II", header, 0) for header in (0x10000, 0x60000))
SELECT = 0x40000


def advance(program, stage):
    """Arm NN has no way to say that it has taken a command or a sample, so it gets many periods for that."""
    assert program.stdout.readline() == f"{stage}\n"
    time.sleep(0.5)
    program.stdin.write("\n")
    program.stdin.flush()


@contextmanager
def connected_tool(option, start):
    """An Arm NN program, and the socket of a tool that has been sent its first packet."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(b"\0gatord_namespace".ljust(108, b"\0"))
        listener.listen()
        listener.settimeout(60)
        program = start(option("--armnn-program"), str(INFERENCES), "off")
        tool, _ = listener.accept()
    with tool:
        tool.recv(1, socket.MSG_PEEK)
        yield program, tool


def converted(option, run, capture, tmp_path):
    folder = tmp_path / "converted/plugins/profile/run"
    folder.mkdir(parents=True)
    convert = [option("--command"), "convert", capture, "--to", "xspace", "-o", folder / "host.xplane.pb"]
    subprocess.run(convert, check=True)
    return run(tmp_path / "converted")


def check_layers(profile):
    slices = [each for each in profile.slices() if each["name"] != "load"]
    steps = [f"inference {number}" for number in range(INFERENCES)]
    assert Counter(each["name"] for each in slices) == Counter(steps + LAYERS * INFERENCES)
    last = [each for each in slices if each["args"]["group_id"] == slices[-1]["args"]["group_id"]]
    assert [each["name"] for each in last] == [steps[-1], *LAYERS]
    assert {each["args"]["backend"] for each in profile.slices("trace_viewer") if each["name"] in LAYERS} == {"CpuRef"}


@pytest.mark.own_network
@pytest.mark.parametrize("timeline", ["on", "off"])
def test_xprof_shows_the_layers_and_counters_of_a_program_that_listen_captured(option, start, run, tmp_path, timeline):
    listen = start(option("--command"), "listen", "-o", tmp_path)
    assert listen.stderr.readline() == "listening on gatord_namespace\n"
    program = start(option("--armnn-program"), str(INFERENCES), timeline)
    advance(program, "loaded")
    advance(program, "done")
    assert (program.wait(60), listen.wait(60)) == (0, 0)
    assert "warning" not in listen.stderr.read()

    profile = run(tmp_path)
    assert listen.stdout.read() == f"{profile.file}\n"
    check_layers(profile)
    totals = {name: values[-1] for name, values in profile.counters().items()}
    assert (totals["ArmNN_Runtime/Inferences run"], totals["ArmNN_Runtime/Network loads"]) == (INFERENCES, 1)
    assert len(profile.table("overview_page", "stepnum")) == INFERENCES


@pytest.mark.own_network
def test_a_program_outlives_the_capture(option, start, run, tmp_path):
    listen = start(option("--command"), "listen", "--duration", "1h", "-o", tmp_path)
    listen.stderr.readline()
    program = start(option("--armnn-program"), "60", "off")
    advance(program, "loaded")
    time.sleep(1)
    listen.terminate()
    assert listen.wait(60) == 0
    assert f"keeps the connection open until {program.pid} exits" in listen.stderr.read()
    advance(program, "done")
    assert program.wait(60) == 0
    assert run(tmp_path).our_rows()["/host:CPU"]["relu"]["count"] > 0


@pytest.mark.own_network
def test_workloads_find_their_layers_when_the_timeline_is_activated_late(option, start, run, tmp_path):
    with connected_tool(option, start) as (program, tool):
        tool.sendall(ACK)
        assert program.stdout.readline() == "loaded\n"
        tool.sendall(ACTIVATE)
        time.sleep(0.5)
        program.communicate("\n\n", timeout=60)
        (tmp_path / "capture").write_bytes(tool.makefile("rb").read())
    check_layers(converted(option, run, tmp_path / "capture", tmp_path))


def test_a_file_that_arm_nn_wrote_converts(option, start, run, tmp_path):
    program = start(option("--armnn-program"), str(INFERENCES), "on", tmp_path / "capture")
    advance(program, "loaded")
    advance(program, "done")
    assert program.wait(60) == 0
    check_layers(converted(option, run, tmp_path / "capture", tmp_path))


def test_recorded_connections_have_their_executions_and_counter_totals(option, run, tmp_path):
    captures = sorted(option("--arm").glob("*.client.bin"))
    assert captures
    for capture in captures:
        expected = json.loads(capture.with_suffix("").with_suffix(".expected.json").read_text())["client"]
        profile = converted(option, run, capture, tmp_path / capture.name)
        rows, timeline = profile.our_rows()["/host:CPU"], expected["timeline"]
        counts = {name: rows[name]["count"] for name in ["inference", *timeline["entity_names"]]}
        assert counts.pop("inference") == timeline["entities_by_type"]["inference"]
        assert sum(counts.values()) == timeline["entities_by_type"]["workload_execution"]

        tracks = profile.counters()
        for counter in expected["counter_directory"]["counters"]:
            uids = range(counter["uid"], counter["max_uid"] + 1)
            for core, uid in enumerate(uids):
                values = tracks[f"{counter['category']}/{counter['name']}" + f" (core {core})" * (len(uids) > 1)]
                total = sum(values) if counter["class"] == 1 else values[-1]
                assert total == expected["counter_totals"][str(uid)] * counter["multiplier"]


def test_the_examples_counters_are_the_same_in_its_session_and_through_listen(option, start, run, tmp_path):
    name = f"tracewright-interop-{os.getpid()}"
    listen = start(option("--command"), "listen", "--socket", name, "-o", tmp_path / "listen")
    listen.stderr.readline()
    subprocess.run([option("--example"), tmp_path / "session", "--socket", name], check=True, stdout=subprocess.PIPE)
    assert listen.wait(60) == 0

    heard, own = run(tmp_path / "listen"), run(tmp_path / "session")
    for profile in (heard, own):
        totals = {name: values[-1] for name, values in profile.counters().items()}
        assert (totals["ArmNN_Runtime/Inferences run"], totals["Server/Received"]) == (200, 200 * 784 * 4)
        assert totals["Npu/Multiplications (core 1)"] == 100 * (784 * 256 + 256 * 10)
        assert Counter(each["name"] for each in profile.slices())["hidden"] == 200
    assert own.counters()["requests.processed"][-1] == 200
    assert all(0 < seconds < 60 for seconds in own.counters()["request.duration.seconds"])


@pytest.mark.own_network
def test_arm_nns_first_sample_has_what_it_counted_before_the_selection(option, start, run, tmp_path):
    """Our service does the same."""
    inferences_run = 4
    with connected_tool(option, start) as (program, tool):
        tool.sendall(ACK)
        advance(program, "loaded")
        assert program.stdout.readline() == "done\n"
        tool.sendall(struct.pack("<IIIH", SELECT, 6, 10_000, inferences_run))
        time.sleep(0.5)
        program.communicate("\n", timeout=60)
        (tmp_path / "capture").write_bytes(tool.makefile("rb").read())
    totals = converted(option, run, tmp_path / "capture", tmp_path).counters()["ArmNN_Runtime/Inferences run"]
    assert totals[0] == INFERENCES
