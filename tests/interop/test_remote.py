"""Live captures on loopback: XProf's and JAX's clients on our service, and our client on JAX's."""

import json
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time

import pytest
from conftest import Run
from jax.profiler import ProfileData
from xprof.api import continuous_profiling_snapshot as continuous
from xprof.convert import _pywrap_profiler_plugin as xprof_client

JAX_PROGRAM = """
import sys, jax, jax.numpy as jnp
jax.profiler.start_server(int(sys.argv[1]))
square = jax.jit(lambda x: x @ x)
square(jnp.eye(64)).block_until_ready()
print("ready", flush=True)
while True:
    with jax.profiler.TraceAnnotation("jax request"):
        square(jnp.eye(64)).block_until_ready()
"""


@pytest.fixture
def serve(option, start, tmp_path):
    """Starts the example under load, with no stall, and gives its address."""

    def start_server():
        flags = ["--duration", "10m", "--stall-after", "1h"]
        server = start(option("--server-example"), tmp_path / "snapshots", *flags)
        return re.fullmatch(r"waiting for captures on (127\.0\.0\.1:\d+)\n", server.stdout.readline())[1]

    return start_server


@pytest.fixture
def command(option):
    return option("--command")


def hosts(log_dir):
    """The files of the one run, by host."""
    (run,) = log_dir.glob("plugins/profile/*")
    return {file.name.removesuffix(".xplane.pb"): file for file in run.glob("*.xplane.pb")}


def file_stem(address):
    return address.replace(":", "_")


def names(file):
    planes = ProfileData.from_file(str(file)).planes
    return {event.name for plane in planes for line in plane.lines for event in line.events}


def seconds(file):
    """When the capture started and stopped."""
    (plane,) = (plane for plane in ProfileData.from_file(str(file)).planes if plane.name == "Task Environment")
    # JAX cannot read a later stat of its own, which is not text.
    return [
        next(value for key, value in plane.stats if key == f"profile_{end}_time") / 1e9 for end in ("start", "stop")
    ]


def test_xprof_captures_one_process_and_draws_it(serve, command, tmp_path):
    address, asked = serve(), time.time()
    xprof_client.trace(address, str(tmp_path), "", True, 500, 1, {"host_tracer_level": 2, "delay_ms": 300})
    assert hosts(tmp_path).keys() == {file_stem(address)}
    run = Run(tmp_path, command)
    started, stopped = seconds(run.file)
    assert started >= asked + 0.3
    assert stopped - started >= 0.5
    assert {("batcher", "matmul"), ("handler 0", "request")} <= {(e["thread"], e["name"]) for e in run.slices()}
    assert run.counters()["requests.processed"][-1] > 0


def test_xprofs_level_is_honoured(serve, tmp_path):
    xprof_client.trace(serve(), str(tmp_path), "", True, 200, 1, {"host_tracer_level": 0})
    (file,) = hosts(tmp_path).values()
    assert "request" not in names(file)


def test_xprof_captures_two_processes_at_once(serve, tmp_path):
    addresses = [serve(), serve()]
    xprof_client.trace(",".join(addresses), str(tmp_path), "", True, 2000, 1, {})
    files = hosts(tmp_path)
    assert files.keys() == set(map(file_stem, addresses))
    assert all({"request", "batch", "layer 3"} <= names(file) for file in files.values())
    starts, stops = zip(*map(seconds, files.values()), strict=True)
    assert max(starts) < min(stops)


def test_xprofs_continuous_profiling_fetches_the_programs_ring_and_leaves_it_running(serve, command, tmp_path):
    address = serve()
    time.sleep(0.5)
    asked = time.time()
    continuous.start_continuous_profiling(address, {})
    continuous.get_snapshot(address, str(tmp_path / "first"))
    continuous.stop_continuous_profiling(address)
    continuous.get_snapshot(address, str(tmp_path / "second"))
    for name in ("first", "second"):
        run = Run(tmp_path / name, command)
        assert seconds(run.file)[0] < asked - 0.25
        assert {("batcher", "matmul"), ("handler 0", "request")} <= {(e["thread"], e["name"]) for e in run.slices()}


def test_xprofs_continuous_profiling_starts_and_stops_a_ring_where_there_is_none(option, start, tmp_path):
    program = start("env", "TRACEWRIGHT_LISTEN=0", option("--ring-program"), "loop")
    address = re.fullmatch(r"tracewright: waiting for captures on (\S+)\n", program.stderr.readline())[1]
    continuous.start_continuous_profiling(address, {})
    time.sleep(0.5)
    continuous.get_snapshot(address, str(tmp_path))
    (file,) = hosts(tmp_path).values()
    assert "request" in names(file)
    continuous.stop_continuous_profiling(address)
    with pytest.raises(RuntimeError, match="no flight recorder running"):
        continuous.get_snapshot(address, str(tmp_path))


def test_xprof_draws_a_recovered_ring(option, start, command, tmp_path):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as rings:
        program = start("env", f"TRACEWRIGHT_RING={rings}", option("--ring-program"), "loop")
        assert program.stdout.readline() == "ready\n"
        time.sleep(0.5)
        program.kill()
        program.wait()
        subprocess.run([command, "recover", rings, "-o", tmp_path], check=True)
    run = Run(tmp_path, command)
    assert {("blocked", "blocked"), ("main", "request")} <= {(e["thread"], e["name"]) for e in run.slices()}
    assert run.counters()["requests"][-1] > 0
    assert "request" in names(run.file)


def test_jax_collect_profile_captures_and_converts(serve, tmp_path):
    port = serve().split(":")[1]
    flags = ["--log_dir", tmp_path, "--no_perfetto_link"]
    subprocess.run([sys.executable, "-m", "jax.collect_profile", port, "500", *flags], check=True)
    (file,) = hosts(tmp_path).values()
    assert "request" in names(file)
    assert list(file.parent.glob("*.json.gz"))


@pytest.fixture
def jax_address(start):
    """JAX listens on every interface, so these tests have a network of their own, where there is only loopback."""
    assert start(sys.executable, "-c", JAX_PROGRAM, "9012").stdout.readline() == "ready\n"
    return "127.0.0.1:9012"


@pytest.mark.own_network
def test_our_command_captures_jax_beside_our_server_and_a_dead_host(serve, jax_address, command, tmp_path):
    ours, dead = serve(), "127.0.0.1:9013"
    arguments = [command, "capture", jax_address, dead, ours, "--duration", "2s", "-o", tmp_path]
    done = subprocess.run(arguments, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert f"error: {dead}: no capture service answers: Connection refused" in done.stderr
    files = hosts(tmp_path)
    assert files.keys() == {file_stem(jax_address), file_stem(ours)}
    assert "jax request" in names(files[file_stem(jax_address)])
    assert "request" in names(files[file_stem(ours)])
    starts, stops = zip(*map(seconds, files.values()), strict=True)
    assert max(starts) < min(stops)


@pytest.mark.own_network
def test_our_command_takes_a_snapshot_of_jax_once_it_profiles_continuously(jax_address, command, tmp_path):
    arguments = [command, "snapshot", jax_address, "-o", tmp_path]
    refused = subprocess.run(arguments, capture_output=True, text=True, check=False)
    assert refused.returncode == 2
    assert f"error: {jax_address}: the host refused: " in refused.stderr
    asked = time.time()
    continuous.start_continuous_profiling(jax_address, {})
    subprocess.run(arguments, check=True)
    # XProf's client has turned JAX's host spans off, so the profile has only its times.
    started, stopped = seconds(hosts(tmp_path)[file_stem(jax_address)])
    assert asked <= started <= stopped


@pytest.mark.own_network
def test_ctrl_c_ends_a_capture_of_jax_and_saves_it(start, jax_address, command, tmp_path):
    capture = start(command, "capture", jax_address, "--duration", "10m", "-o", tmp_path)
    time.sleep(3)
    capture.send_signal(signal.SIGINT)
    assert capture.wait(timeout=120) == 0, capture.stderr.read()
    assert any(event["name"] == "jax request" for event in Run(tmp_path, command).slices())


def test_the_example_under_load_finds_its_planted_stall(option, command, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")
    subprocess.run([option("--server-example"), tmp_path], check=True)
    # The stall holds several requests up. Those that end after the first snapshot are counted in a later one.
    listed = subprocess.run([command, "incidents", tmp_path], check=True, capture_output=True, text=True).stdout
    assert " in batch > layer 2 > load weights: " in listed
    for later in sorted(tmp_path.glob("plugins/profile/*"))[1:]:
        shutil.rmtree(later)
    run = Run(tmp_path, command)
    first = json.loads(run.ours("slowest", "--json"))["slowest"][0]
    assert (first["name"], first["is_trigger"]) == ("request", True)
    assert first["culprit"]["path"] == ["batch", "layer 2", "load weights"]
    assert first["culprit"]["excess_ps"] > 0.9 * 600e9
    assert [path["name"] for path in first["paths"] if path["relation"] == "queue_wait"] == ["batch"]
    _, finding, *_ = run.ours("slowest").decode().splitlines()
    # The title leaves out "id=" if the id happens to be the request's number.
    assert finding.replace("id=", "").startswith(f"slow 1: request {dict(first['arguments'])['id']} took ")
    assert "batch > layer 2 > load weights" in finding
    (stall,) = (event for event in run.slices() if event["name"] == "load weights")
    assert stall["dur"] >= 600_000
    assert run.counters(), "the snapshot has the server's statistics as tracks"
