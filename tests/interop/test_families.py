"""Rust inside real CPython, and programs of many processes: one run, with exact counts, on one timeline."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from python_host import CALLS, STEPS, TASKS

HOST = Path(__file__).with_name("python_host.py")
NOTICE = "tracewright: "


class Logs:
    """A log folder, the programs that record into it and the command that reads it."""

    def __init__(self, folder, option):
        self.root, self.option, self.folder = folder, option, folder / "logs"
        self.folder.mkdir()
        for name in ("tokenizer", "router"):
            shutil.copyfile(option("--extension"), folder / f"{name}.so")

    def environment(self, variables):
        environment = {"PYTHONPATH": str(self.root), "JAX_PLATFORMS": "cpu", "HOME": str(self.root)}
        return environment | {f"TRACEWRIGHT_{name}": str(value) for name, value in variables.items()}

    def start(self, arguments, **variables):
        """Ends when the last process of the family has closed its output."""
        environment = self.environment(variables)
        return subprocess.run(
            arguments, env=environment, cwd=self.root, capture_output=True, text=True, timeout=300, check=False
        )

    def python(self, *arguments, interpreter=sys.executable, **variables):
        return self.start([interpreter, "-B", HOST, *arguments], **({"DIR": "logs"} | variables))

    def rust(self, kind, **variables):
        done = self.start([self.option("--family-program"), kind], **({"DIR": "logs"} | variables))
        assert done.returncode == 0, done.stderr
        return done

    def command(self, *arguments, status=0):
        done = subprocess.run(
            [self.option("--command"), *arguments], cwd=self.root, capture_output=True, text=True, check=False
        )
        assert done.returncode == status, done.stderr
        return done

    def json(self, verb, *arguments):
        return json.loads(self.command(verb, "--json", *(arguments or ["logs"])).stdout)

    def counts(self, *arguments):
        """By path, for a run that has one host, no straggler, no loss and no crash."""
        summary = self.json("summary", *arguments)
        (host,) = summary["hosts"]
        assert (host["lost_events"], host["is_recovered"], summary["straggler"]) == (0, False, None)
        rows = [row for plane in summary["planes"] for row in plane["rows"]]
        return {" > ".join(row["path"]): row["count"] for row in rows}


@pytest.fixture
def logs(tmp_path, option):
    return Logs(tmp_path, option)


def work(tasks):
    return {"route": tasks, "encode": tasks * CALLS}


def calls_inside(counts, name):
    """How many calls of `name` each chain of callers has."""
    return {path.removesuffix(name): count for path, count in counts.items() if path.split(" > ")[-1] == name}


def test_two_libraries_are_one_run_and_nest(logs):
    logs.python("libraries")
    assert logs.counts() == {
        "request": STEPS,
        "request > prepare": STEPS,
        "request > infer": STEPS,
        "request > infer > encode": STEPS * CALLS,
    }
    assert "2 files from 1 process, recorded by router.so and tokenizer.so" in " ".join(
        logs.command("summary", "logs").stdout.split()
    )
    apart = logs.json("summary", "logs", "--apart")
    assert sorted(host["host"].split(", ")[1] for host in apart["hosts"]) == ["router.so", "tokenizer.so"]
    assert apart["straggler"] is None
    assert not list(logs.folder.glob("processes/*"))

    one_file = next(logs.folder.glob("plugins/profile/*/*.xplane.pb"))
    assert "this is part of a run of 2 files" in logs.command("summary", one_file).stderr


def test_each_launch_is_a_run_of_its_own(logs):
    for _ in range(2):
        logs.python("pool", "fork")
    assert logs.counts() == work(TASKS + 1)
    assert logs.json("diff", "logs", "logs")["base_runs"] == 2


@pytest.mark.parametrize("parent", ["records", "does not"])
@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_a_pool_has_every_call(logs, method, parent):
    done = logs.python("pool", method, parent)
    assert done.returncode == 0, done.stderr
    assert logs.counts() == work(TASKS + (parent == "records"))
    assert done.stderr.count("saved ") == (2 if parent == "records" else 0)
    assert "Nothing was recorded" not in done.stderr
    assert logs.json("incidents")["groups"] == []


@pytest.mark.parametrize("variables", [{"SLOW": "route=1h"}, {"RING": "rings"}], ids=["slow", "ring"])
def test_a_pool_under_a_flight_recorder_has_every_call_and_no_crash(logs, variables):
    logs.python("pool", "fork", **variables)
    assert logs.counts() == work(TASKS + 1)
    assert logs.json("incidents")["groups"] == []
    assert not list(logs.root.glob("rings/*"))


@pytest.mark.parametrize(
    ("how", "status"),
    [("SIGINT", -signal.SIGINT), ("SIGTERM", -signal.SIGTERM), ("SIGKILL", -9), ("_exit", 3), ("exception", 1)],
)
def test_every_ending_keeps_the_profile(logs, how, status):
    assert logs.python("ending", how).returncode == status
    assert logs.counts() == work(1)


@pytest.mark.parametrize("variables", [{}, {"RING": "rings"}], ids=["whole run", "ring"])
def test_ctrl_c_saves_a_file_for_each_library_and_is_no_crash(logs, variables):
    assert logs.python("ending", "SIGINT", **variables).returncode == -signal.SIGINT
    assert len(list(logs.folder.glob("plugins/profile/*/*.xplane.pb"))) == 2
    assert logs.counts() == work(1)


def test_a_library_that_outgrows_its_budget_still_counts_every_call(logs):
    logs.python("many", "1000000", MEMORY_BUDGET_MIB=4)
    assert logs.counts() == {"encode": 1_000_000}


def test_a_relative_folder_is_the_same_for_workers_that_start_elsewhere(logs):
    logs.python("elsewhere")
    assert logs.counts() == work(TASKS + 1)


def test_a_process_is_one_run_across_exec(logs):
    logs.python("again", "3")
    assert logs.counts() == work(3)


@pytest.mark.parametrize(("host", "steps", "requests"), [("libraries", 3, 3), ("killed", 100, STEPS)])
def test_a_window_of_steps_has_the_other_library_and_outlives_a_kill(logs, host, steps, requests):
    logs.python(host, STEPS=steps)
    counts = logs.counts()
    assert (counts["request"], counts["request > infer > encode"]) == (requests, requests * CALLS)


def test_a_snapshot_says_that_it_lacks_the_other_library(logs):
    logs.python("libraries", SLOW="request=1ms")
    first = min(logs.folder.glob("plugins/profile/*"))
    assert "Another library of this process records too" in " ".join(
        logs.json("summary", first)["hosts"][0]["warnings"]
    )


def test_parquet_takes_no_librarys_spans_for_repeats_of_anothers(logs):
    logs.python("libraries", SLOW="request=1h")
    logs.command("convert", "logs", "--to", "parquet", "-o", "tables")
    query = f"select name, count(*) from '{logs.root}/tables/spans/*.parquet' where not is_repeat group by all"
    counts = dict(duckdb.sql(query).fetchall())
    assert (counts["request"], counts["encode"]) == (STEPS, STEPS * CALLS)


def test_a_workers_file_is_small(logs):
    logs.python("pool", "fork")
    sizes = [file.stat().st_size for file in logs.folder.glob("processes/*")]
    assert sizes and max(sizes) <= 256 << 10


def test_two_libraries_share_ports_and_stack_samples(logs):
    done = logs.python("libraries", METRICS="127.0.0.1:0", SAMPLE_HZ=999)
    assert done.stderr.count("serving http://127.0.0.1:") == 1
    assert "Stack samples stopped" not in done.stderr
    summary = logs.json("summary", "logs", "--inside", "prepare")
    assert summary["inside"][0]["samples"] > 0 and summary["hosts"][0]["warnings"] == []


def test_a_pre_fork_server_is_one_run_and_a_slow_request_has_its_own_cause(logs):
    assert logs.rust("pre-fork").stderr.count("saved ") == 1
    assert logs.counts() == {"load": 1, "request": 60, "request > handle": 60, "compact": 3}
    slow = logs.json("slowest")["slowest"][0]
    assert (slow["number"], slow["cause"], slow["waited_on"], slow["waited_for"]) == (10, "waiting", "timer", [])


def test_a_pre_fork_server_misses_no_span_that_its_workers_have(logs):
    assert "a trigger watches for" not in logs.rust("pre-fork", SLOW="request=1h").stderr
    assert "The nearest names: request" in logs.rust("pre-fork", SLOW="reqest=1h").stderr


@pytest.mark.parametrize("variables", [{}, {"RING": "rings"}], ids=["whole run", "ring"])
def test_a_daemon_records_and_its_parent_is_no_crash(logs, variables):
    logs.rust("daemon", **variables)
    assert logs.counts()["request"] == 20
    if variables:
        assert logs.counts()["load"] == 1
        logs.rust("fork and exec", **variables)
        assert logs.json("incidents")["groups"] == []
    else:
        assert "was recording when it forked" in logs.command("summary", "logs").stdout


def test_a_worker_that_dies_in_a_span_is_a_crash_under_a_ring(logs):
    logs.rust("crashing worker", RING="rings")
    (host,) = logs.json("summary")["hosts"]
    assert host["is_recovered"]
    assert [group["count"] for group in logs.json("incidents")["groups"]] == [1]


def test_a_child_that_only_calls_exec_starts_nothing(logs):
    assert logs.rust("fork and exec").stdout == "1\n"
    assert not (logs.folder / "processes").exists()


def test_spawned_programs_are_family_unless_they_declare_ranks(logs):
    logs.rust("spawn")
    assert logs.counts() == {"load": 4, "request": 60, "request > handle": 60, "compact": 3}
    shutil.rmtree(logs.folder)
    logs.rust("ranks")
    done = logs.command("summary", "logs", "--json")
    steps = json.loads(done.stdout)["steps"]
    assert [(step["host"].split(" (")[0], step["count"]) for step in steps] == [(f"rank {n}", 20) for n in range(3)]
    assert "runs of the same time that are no part of this one: 1" in done.stderr


def test_our_spans_nest_in_jaxs_on_each_thread(logs):
    logs.python("with_jax", "logs")
    counts = logs.counts()
    for name, caller, calls in [("encode", "$tokenizer encode", STEPS * CALLS), ("back off", "beside", STEPS)]:
        inside = calls_inside(counts, name)
        assert sum(inside.values()) == calls
        assert all(caller in callers.split(" > ") for callers in inside), inside

    together = logs.root / "together"
    together.mkdir()
    for number, file in enumerate(logs.folder.glob("plugins/profile/*/*.xplane.pb")):
        shutil.copyfile(file, together / f"{number}.xplane.pb")
    assert logs.counts("together") == counts
    assert logs.counts(*together.iterdir()) == counts


def test_our_spans_nest_in_jaxs_annotations_without_its_tracer_of_python(logs):
    logs.python("with_jax", "logs", "0")
    assert calls_inside(logs.counts(), "encode") == {"train > tokenize > ": STEPS * CALLS}


def test_onnx_runtimes_runs_between_our_spans_stay_outside_them(logs):
    logs.python("with_onnx_runtime", "logs", "outside")
    assert calls_inside(logs.counts(), "model_run") == {"": STEPS + 1}


def test_onnx_runtimes_nodes_nest_in_our_requests(logs):
    logs.python("with_onnx_runtime", "logs")
    nodes = "request > infer > model_run > SequentialExecutor::Execute > square_kernel_time"
    assert logs.counts()[nodes] == STEPS
    assert "fitting its spans to ours" in " ".join(logs.command("summary", "logs").stdout.split())

    next(logs.folder.glob("ort*.json")).rename(logs.root / "renamed.json")
    assert logs.counts("logs", "renamed.json")[nodes] == STEPS
    assert logs.json("slowest", "logs", "renamed.json", "--root", "request")["steps"][0]["count"] == STEPS
    logs.command("report", "logs", "renamed.json", "-o", "report.html")
    assert "square_kernel_time" in (logs.root / "report.html").read_text()

    logs.python("libraries")
    assert "it is of another process" in logs.command("summary", "logs", "renamed.json", status=2).stderr


def test_a_joined_xspace_reads_back_the_same_and_opens_in_jax(logs):
    from jax.profiler import ProfileData

    logs.python("pool", "fork")
    logs.command("convert", "logs", "--to", "xspace", "-o", "joined.xplane.pb")
    assert logs.counts("joined.xplane.pb") == work(TASKS + 1)
    plane = ProfileData.from_file(str(logs.root / "joined.xplane.pb")).find_plane_with_name("/host:CPU")
    assert sum(event.name == "encode" for line in plane.lines for event in line.events) == (TASKS + 1) * CALLS


def slices_inside(name, caller):
    return f"""select count(*) n from slice s where name = '{name}'
        and exists (select 1 from ancestor_slice(s.id) a where a.name = '{caller}')"""


@pytest.mark.own_network
def test_perfetto_has_each_call_inside_its_caller_and_each_process_apart(logs, trace_processor):
    def ask_about(*arguments):
        shutil.rmtree(logs.folder)
        logs.folder.mkdir()
        logs.python(*arguments)
        logs.command("convert", "logs", "--to", "perfetto", "-o", "joined.pftrace")
        return trace_processor((logs.root / "joined.pftrace").read_bytes())

    assert ask_about("with_jax", "logs")(slices_inside("encode", "tokenize")) == STEPS * CALLS
    assert ask_about("with_onnx_runtime", "logs")(slices_inside("square_kernel_time", "infer")) == STEPS
    assert ask_about("pool", "fork")("select count(*) n from process where name like 'process %/host:CPU'") >= 2


def assert_unnoticed(logs, *arguments, interpreter=sys.executable):
    """A host prints the same and ends the same with nothing set, with a whole run and with everything on."""

    def outcome(**variables):
        done = logs.start([interpreter, "-B", HOST, *arguments], **variables)
        # Frameworks log the time and the process's id.
        own = [re.sub(r"\d+", "N", line) for line in done.stderr.splitlines() if not line.startswith(NOTICE)]
        return done.returncode, done.stdout, own

    everything = {"RING": "rings", "SLOW": "request=1ms", "LISTEN": "127.0.0.1:0", "METRICS": "127.0.0.1:0"}
    alone = outcome()
    assert alone[1]
    assert outcome(DIR="logs") == alone
    assert outcome(DIR="logs", SAMPLE_HZ=999, LEVEL=3, **everything) == alone


@pytest.mark.parametrize(
    "host",
    [
        "libraries",
        "pool fork",
        "pool forkserver",
        "pool spawn",
        "ending SIGINT",
        "ending SIGTERM",
        "ending _exit",
        "ending exception",
        "with_jax logs",
        "with_onnx_runtime logs",
    ],
)
def test_a_host_does_not_notice(logs, host):
    assert_unnoticed(logs, *host.split())


@pytest.fixture
def torch_python(option):
    assert os.access(option("--torch-python"), os.X_OK), "these tests need a Python with PyTorch"
    return option("--torch-python")


@pytest.mark.release
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_data_loaders_workers_have_every_call(logs, torch_python, method):
    logs.python("data_loader", method, interpreter=torch_python)
    assert logs.counts() == work(2 * TASKS + 1)


@pytest.mark.release
def test_our_spans_nest_in_pytorchs_operators_and_steps(logs, torch_python):
    logs.python("with_pytorch", "logs", interpreter=torch_python)
    assert calls_inside(logs.counts(), "encode") == {
        "ProfilerStep > tokenize > ": STEPS * CALLS,
        "ProfilerStep > demo::encode > ": STEPS,
    }


@pytest.mark.release
@pytest.mark.parametrize("host", ["data_loader fork", "with_pytorch logs"])
def test_pytorch_does_not_notice(logs, torch_python, host):
    assert_unnoticed(logs, *host.split(), interpreter=torch_python)
