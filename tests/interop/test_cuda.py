"""The tracer of NVIDIA GPUs without one: against NVIDIA's headers and libraries, and through a stand-in for both."""

import gzip
import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from conftest import Run

HOST = Path(__file__).with_name("cuda_host.py")
RECORDING = Path(__file__).parents[2] / "crates/cupti/tests/h100.json"
GPU = "/device:GPU:0"


@pytest.fixture
def nvidia(option):
    return option("--nvidia")


@pytest.fixture
def check(option):
    def run_check(*arguments, libraries=""):
        environment = {"LD_LIBRARY_PATH": str(libraries)}
        ran = subprocess.run(
            [option("--cuda-check"), *arguments], env=environment, check=False, capture_output=True, text=True
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    return run_check


@pytest.fixture
def command_of_host(option, nvidia, tmp_path):
    """The arguments and the environment of a case in `cuda_host.py`."""

    def command(*arguments, **variables):
        library = option("--cuda-check").with_name("libtracewright_cuda_check.so")
        defaults = {
            "LD_LIBRARY_PATH": nvidia / "13/stand-in",
            "TRACEWRIGHT_CUDA": 1,
            "TRACEWRIGHT_DIR": tmp_path / "logs",
        }
        environment = {name: str(value) for name, value in (defaults | variables).items()}
        return [sys.executable, HOST, library, *arguments], environment

    return command


@pytest.fixture
def host(option, command_of_host, tmp_path):
    """Runs a case, and gives its first run, with its `stdout`, its `notices` and its `summary`."""

    def run_host(*arguments, **variables):
        arguments, environment = command_of_host(*arguments, **variables)
        ran = subprocess.run(arguments, env=environment, check=False, capture_output=True, text=True, timeout=300)
        assert ran.returncode == 0, ran.stderr
        # A flight recorder saves once more at the end.
        for later in sorted(tmp_path.glob("logs/plugins/profile/*"))[1:]:
            shutil.rmtree(later)
        run = Run(tmp_path / "logs", option("--command"))
        run.stdout, run.notices = ran.stdout, ran.stderr
        run.summary = json.loads(run.ours("summary", "--json"))
        run.health = run.summary["hosts"][0]
        return run

    return run_host


@pytest.mark.parametrize("version", ["12", "13", "13.2"])
def test_our_offsets_are_those_of_nvidias_headers(check, nvidia, version):
    ours, include = json.loads(check("offsets")), nvidia / version / "include"
    headers = "".join((include / name).read_text() for name in ("cupti_activity.h", "cupti_callbacks.h"))
    claims = [f"{name} == {value}" for name, value in ours["constants"].items()]
    for family, fields in ours["structures"].items():
        newest = max(re.findall(rf"^}} {family}(\d*);", headers, re.MULTILINE), key=lambda number: int(number or 1))
        claims += [f"offsetof({family}{newest}, {field}) == {offset}" for field, offset in fields.items()]
    source = "#include <cupti.h>\n#include <cstddef>\n" + "".join(f"static_assert({claim});\n" for claim in claims)
    compiler = ["g++", "-fsyntax-only", "-isystem", include, "-idirafter", nvidia / "13/include", "-xc++", "-"]
    subprocess.run(compiler, input=source, text=True, check=True)
    assert len(claims) > 45


@pytest.mark.parametrize("version", ["12", "13"])
def test_the_program_for_a_gpu_passes_on_the_stand_in_whose_buffers_the_real_library_walks(
    check, nvidia, version, tmp_path
):
    names = "streams,threads,copies,graphs,whole-graphs,runtime,idle,unfinished,stop-in-wait,kept,kill,exit,fork,subscriber,records"
    verdicts = check("--only", names, "--idle-seconds=1", "--save", tmp_path, libraries=nvidia / version / "stand-in")
    assert re.findall(r"^pass  ([\w-]+):", verdicts, re.MULTILINE) == names.split(",")

    for recording in [tmp_path / "records.json"] + [RECORDING] * (version == "13"):
        walked = json.loads(check("walk", nvidia / version / f"lib/libcupti.so.{version}", recording))
        assert walked["records"] == 10
    called = {callback["function"] for callback in json.loads(RECORDING.read_text())["callbacks"]}
    assert called | {"cuLaunchKernelEx_ptsz", "cuEventSynchronize"} <= set(walked["functions"])
    assert 115 <= len(walked["functions"]) <= 135


def assert_stands_aside(run, cause):
    assert re.findall(r"This recording has no GPU work: (.*)", run.notices) == [
        run.health["warnings"][0].split(": ", 1)[1]
    ]
    assert cause in run.notices and len(run.health["warnings"]) == 1
    assert {plane: list(rows) for plane, rows in run.our_rows().items()} == {"/host:CPU": ["request"]}


@pytest.mark.parametrize("version", ["12", "13", "13.2"])
def test_the_real_library_without_a_driver_harms_nothing(host, nvidia, version, tmp_path):
    # The loader stops at this file, so the test is the same on a machine that has a driver.
    (tmp_path / "libcuda.so.1").touch()
    (library,) = (nvidia / version / "lib").glob("libcupti.so.*")
    assert_stands_aside(host("no_gpu", LD_LIBRARY_PATH=tmp_path, LD_PRELOAD=library), "driver cannot be loaded")


def test_a_driver_without_cupti_gets_advice(host, nvidia, tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(nvidia / "13/stand-in/libcuda.so.1")
    assert_stands_aside(host("one_kernel", LD_LIBRARY_PATH=tmp_path), "LD_LIBRARY_PATH")


def test_cupti_is_found_in_the_toolkit(host, nvidia, tmp_path):
    (tmp_path / "extras/CUPTI/lib64").mkdir(parents=True)
    for link in ("libcuda.so.1", "extras/CUPTI/lib64/libcupti.so.12"):
        (tmp_path / link).symlink_to(nvidia / "12/stand-in/libcuda.so.1")
    assert list(host("one_kernel", LD_LIBRARY_PATH=tmp_path, CUDA_HOME=tmp_path).our_rows()[GPU]) == ["gemm"]


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("STAND_IN_VERSION", 140000, "version is 140000"),
        ("STAND_IN_VERSION", 17, "version is 17"),
        ("CUDA_INJECTION64_PATH", "/a/tool.so", "Nsight Systems"),
    ],
)
def test_an_unknown_version_or_another_tool_gets_one_notice(host, variable, value, cause):
    assert_stands_aside(host("one_kernel", **{variable: value}), cause)


@pytest.mark.parametrize("function", ["cuptiActivityEnable", "cuptiActivityFlushAll"])
def test_a_cupti_that_hangs_holds_up_neither_the_program_nor_its_profile(host, function):
    run = host("one_kernel", STAND_IN_HANG=function)
    assert "request" in run.our_rows()["/host:CPU"]
    assert any("the latest GPU work is missing" in warning for warning in run.health["warnings"])


@pytest.mark.parametrize("name", ["kineto_mi300_vllm_graph", "kineto_a100_alexnet"])
def test_the_kernels_of_a_real_trace_come_out_with_their_figures(host, option, name):
    trace = option("--others") / f"{name}.json.gz"
    (expected,) = json.loads((option("--others") / f"{name}.expected.json").read_text())["gpus"]
    run = host("trace", trace)
    (device,) = run.summary["devices"]
    assert (device["name"], device["events"]) == (expected["name"].replace("GPU ", "/device:GPU:"), expected["events"])
    # Durations are exact. Starts go through the recorder's clock, which has its own drift.
    assert device["busy_ps"] == pytest.approx(1000 * expected["busy_ns"], rel=1e-4)
    assert device["window_ps"] == pytest.approx(1000 * expected["window_ns"], rel=1e-4)
    rows, top = run.our_rows(), expected["top_kernel"]
    assert [rows[device["name"]][top["name"]][key] for key in ("count", "total_ps")] == [
        top["count"],
        1000 * top["total_ns"],
    ]
    assert rows["/host:CPU"]["model"]["device_ps"] == sum(row["total_ps"] for row in rows[device["name"]].values())
    assert (run.health["lost_events"], run.health["warnings"]) == (0, [])

    events = json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]
    work = [event for event in events if event.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset")]
    assert Counter(line for line, _ in run.jax_events(device["name"])) == Counter(
        f"Stream #{event['args']['stream']}" for event in work
    )
    statistics = run.tool("kernel_stats")
    columns = [column["id"] for column in statistics["cols"]]
    kernels = [dict(zip(columns, (cell["v"] for cell in row["c"]), strict=True)) for row in statistics["rows"]]
    assert {row["kernel_name"]: row["occurrences"] for row in kernels} == Counter(
        event["name"] for event in work if event["cat"] == "kernel"
    )
    (row,) = [row for row in kernels if row["kernel_name"] == top["name"]]
    assert row["total_duration_us"] == pytest.approx(top["total_ns"] / 1000, abs=1)
    assert [row[key] for key in ("registers_per_thread", "shmem_bytes", "grid_dim", "block_dim")] == [
        16,
        96,
        "2,3,4",
        "5,6,7",
    ]


def test_records_from_a_real_gpu_replay(host):
    run, true_nanos = host("recording", RECORDING), json.loads(RECORDING.read_text())["true_nanos"]
    work = sorted((event for _, event in run.jax_events(GPU)), key=lambda event: event.start_ns)
    assert [event.name for event in work] == ["spin"] * 4 + ["Memset", "MemcpyH2D", "MemcpyD2H"] + ["spin"] * 3
    assert [event.duration_ns for event in work if event.name == "spin"] == pytest.approx(true_nanos, rel=0.02)

    launches = {each["bind_id"]: each["name"] for each in run.slices() if each.get("flow_out")}
    arrows = Counter((launches[each["bind_id"]], each["name"]) for each in run.slices() if each.get("flow_in"))
    assert arrows == {
        ("cuLaunchKernel", "spin"): 4,
        ("cuGraphLaunch", "spin"): 3,
        ("cuMemsetD8", "Memset"): 1,
        ("cuMemcpyHtoD", "MemcpyH2D"): 1,
        ("cuMemcpyDtoH", "MemcpyD2H"): 1,
    }


def test_late_records_are_kept_and_zero_dropped_and_impossible_ones_are_counted(host):
    run = host("faults")
    rows = run.our_rows()
    assert {name: row["total_ps"] for name, row in rows[GPU].items()} == {"late": 250 * 10**9, "after": 10**6}
    assert [rows["/host:CPU"][name]["device_ps"] for name in ("late", "behind")] == [250 * 10**9, 10**6]
    assert list(rows["/device:GPU:1"]) == ["MemcpyP2P"] and "cuMemAlloc" not in rows["/host:CPU"]
    assert run.health["lost_events"] == 5
    assert run.health["warnings"] == [
        "GPU work that had not finished, and is left out: 1. The first is stuck, on stream 7 of GPU 0.",
        "Records of GPU work that CUPTI dropped: 3. Device times are understated.",
        "GPU work left out for times that cannot be true: 1. The wall clock may have been set.",
        "2 of 4 launches have no kernel in the profile, so idle time is overstated.",
    ]


def test_summary_has_each_layers_device_time_and_slowest_sees_a_slow_kernel(host):
    run = host("slow_kernel")
    rows = run.our_rows("--warmup", "0")["/host:CPU"]
    assert [rows[layer]["device_ps"] for layer in ("attention", "mlp")] == [20 * 10**9, 219 * 10**9]
    assert {dict(event.stats)["annotation"] for _, event in run.jax_events(GPU) if event.name == "mlp_kernel"} == {
        "mlp"
    }
    text = " ".join(run.ours("slowest", "--top", "1").decode().split())
    assert "step 13" in text and "mlp_kernel" in text and "it waited for the GPU" in text, text
    assert len(run.table("overview_page", "stepTimeMs")) >= 18


@pytest.mark.parametrize(
    "variables", [{"TRACEWRIGHT_SLOW": "step=1h"}, {"TRACEWRIGHT_STEPS": 22}], ids=["ring", "session"]
)
def test_a_kept_request_has_its_kernels(host, variables):
    run = host("slow_kernel_long_ago", TRACEWRIGHT_MEMORY_BUDGET_MIB=1, **variables)
    assert "mlp" not in {event.name for _, event in run.jax_events()}
    text = " ".join(run.ours("slowest", "--top", "1").decode().split())
    assert "step 13" in text and "mlp_kernel" in text and "it waited for the GPU" in text, text
    assert "No span" not in text and "may lack" not in text


def test_a_session_keeps_its_first_kernels_at_about_32_bytes_each_and_counts_the_rest(host):
    # In a library, only a window of steps is a session.
    run = host("graphs", "200", TRACEWRIGHT_MEMORY_BUDGET_MIB=4, TRACEWRIGHT_STEPS=200)
    kept = run.summary["devices"][0]["events"]
    assert kept + run.health["lost_events"] == 200_000 and 30 < (4 << 20) / kept < 36
    assert run.health["warnings"][0].startswith("GPU work lost for lack of room")


def test_a_ring_keeps_its_latest_kernels_and_no_step_without_them(host):
    run = host("graphs", "200", TRACEWRIGHT_MEMORY_BUDGET_MIB=4, TRACEWRIGHT_SLOW="step=1h")
    step = run.our_rows("--warmup", "0")["/host:CPU"]["step"]
    assert 80 < step["count"] < 140 and step["device_ps"] == step["count"] * 1000 * 100_000
    assert run.health["lost_events"] == 0 and run.health["overwritten_events"] > 0


def test_a_snapshot_keeps_its_incident_however_much_is_launched_while_it_waits(host, tmp_path):
    variables = {"TRACEWRIGHT_MEMORY_BUDGET_MIB": 4, "TRACEWRIGHT_SLOW": "slow=50ms"}
    run = host("incident_behind_a_stuck_kernel", tmp_path / "logs", **variables)
    assert run.our_rows()["/host:CPU"]["slow"]["device_ps"] == 60 * 10**9
    assert any("The first is stuck" in warning for warning in run.health["warnings"])


def test_a_kernel_from_before_a_rings_history_is_shown_from_there_on(host):
    run = host("long_kernel_from_before_the_history", TRACEWRIGHT_MEMORY_BUDGET_MIB=1, TRACEWRIGHT_SLOW="slow=1h")
    ((_, kernel),) = run.jax_events(GPU)
    assert "cuLaunchKernel" not in run.our_rows()["/host:CPU"]
    assert kernel.start_ns == 0 and 0 < kernel.duration_ns < 1e9


def test_records_that_other_code_takes_are_missed_with_a_warning(host):
    (warning,) = host("taken_over").health["warnings"]
    assert "Another profiler in the process may have taken it" in warning


def test_a_recovered_ring_says_why_it_has_no_gpu_work(command_of_host, option, start, tmp_path):
    arguments, environment = command_of_host("serve", TRACEWRIGHT_RING=tmp_path / "rings", STAND_IN_VERSION=17)
    server = start(*arguments, env=environment)
    assert server.stdout.readline() == "ready\n"
    server.kill()
    server.wait()
    subprocess.run([option("--command"), "recover", tmp_path / "rings", "-o", tmp_path / "out"], check=True)
    assert "This recording has no GPU work" in Run(tmp_path / "out", option("--command")).ours("summary").decode()


def test_a_kernel_that_never_ends_does_not_hold_back_the_rest_for_ever(host):
    run = host("behind_a_kernel_that_never_ends")
    kernels = [event for _, event in run.jax_events(GPU)]
    assert len(kernels) + run.health["lost_events"] == int(run.stdout) + 1 and len(kernels) > 100_000
    assert all(dict(event.stats)["annotation"] == "layer" for event in kernels)
    assert "The first is persistent" in run.health["warnings"][0]


def test_each_remote_capture_has_the_kernels_of_its_own_time(command_of_host, option, start, tmp_path):
    arguments, environment = command_of_host("serve", TRACEWRIGHT_DIR="", TRACEWRIGHT_LISTEN="127.0.0.1:0")
    server = start(*arguments, env=environment)
    address = next(found[0] for line in server.stderr if (found := re.search(r"127\.0\.0\.1:\d+", line)))
    assert server.stdout.readline() == "ready\n"
    for name in ("first", "second"):
        capture = [option("--command"), "capture", address, "--duration", "500ms", "-o", tmp_path / name]
        subprocess.run(capture, check=True, capture_output=True)
        rows = Run(tmp_path / name, option("--command")).our_rows()
        assert 0 < rows[GPU]["gemm"]["count"] == pytest.approx(rows["/host:CPU"]["cuLaunchKernel"]["count"], abs=2)
