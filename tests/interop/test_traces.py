"""Real GPU profiles and Chrome traces, against independent readers, Holistic Trace Analysis and XProf."""

import gzip
import json
import shutil
import subprocess
from collections import Counter

import pytest
from conftest import Run
from hta.trace_analysis import TraceAnalysis


@pytest.fixture
def summary(option):
    def by_name(path, *flags):
        arguments = [option("--command"), "summary", path, "--by", "name", "--json", *flags]
        return json.loads(subprocess.run(arguments, check=True, stdout=subprocess.PIPE).stdout)

    return by_name


@pytest.fixture
def ranks(option, tmp_path):
    for rank in (0, 1):
        shutil.copy(option("--others") / f"kineto_distributed_rank{rank}.json.gz", tmp_path)
    return tmp_path


def test_every_expected_figure(summary, expected_file):
    expected = json.loads(expected_file.read_text())
    ours = summary(expected_file.with_name(expected["file"]))
    rows = {plane["name"]: {row["name"]: row for row in plane["rows"]} for plane in ours["planes"]}
    for name, span in expected["spans"].items():
        (row,) = [plane[name] for plane in rows.values() if name in plane]
        assert (row["count"], row["total_ps"]) == (span["count"], 1000 * span["total_ns"]), name

    assert len(ours["devices"]) == len(expected["gpus"])
    for device, gpu in zip(ours["devices"], expected["gpus"], strict=True):
        assert device["name"] == gpu["name"].replace("GPU ", "/device:GPU:")
        assert [device[key] for key in ("events", "busy_ps", "window_ps")] == [
            gpu["events"],
            1000 * gpu["busy_ns"],
            1000 * gpu["window_ns"],
        ]
        work = rows[device["name"]].values()
        assert sum(row["count"] for row in work) == gpu["events"]
        top = next((row for row in work if not row["name"].startswith(("Memcpy", "Memset"))), None)
        assert gpu["top_kernel"] == (
            top and {"name": top["name"], "count": top["count"], "total_ns": top["total_ps"] / 1000}
        )

    # The independent reader does not take ONNX Runtime's runs for steps.
    runs = expected["spans"].get("model_run", {}).get("count")
    assert sum(step["count"] for step in ours["steps"]) == (expected["steps"] or runs or 0)
    assert not [warning for warning in ours["hosts"][0]["warnings"] if "could not be used" in warning]


def test_the_top_kernel_has_its_share_of_the_working_time(summary, option):
    planes = summary(option("--others") / "tf_bert_multi_gpu.xplane.pb.gz")["planes"]
    top = next(plane for plane in planes if plane["name"] == "/device:GPU:4")["rows"][0]
    assert "FillPhiloxRandom" in top["name"] and round(100 * top["share"]) == 26


def test_the_start_of_jaxs_profiler_comes_last(summary, option):
    planes = summary(option("--others") / "jax_rocm_attention.xplane.pb.gz")["planes"]
    rows = next(plane for plane in planes if plane["name"] == "/host:CPU")["rows"]
    assert [row["total_ps"] for row in rows[-2:] if row["name"].endswith("start_trace")] == [9_715_892_484_000]


def test_a_graphs_kernels_belong_to_its_one_launch(summary, option):
    file = option("--others") / "kineto_mi300_vllm_graph.json.gz"
    events = [event for event in json.loads(gzip.decompress(file.read_bytes()))["traceEvents"] if event["ph"] == "X"]
    (launch,) = [event["args"]["correlation"] for event in events if event["name"] == "hipGraphLaunch"]
    work = [event for event in events if "device" in event["args"] and event["args"]["correlation"] == launch]
    rows = {row["name"]: row for row in summary(file)["planes"][0]["rows"]}
    assert (len(work), rows["hipGraphLaunch"]["device_ps"]) == (421, sum(round(each["dur"] * 1e6) for each in work))


def test_a_real_trace_without_its_end_keeps_its_spans(summary, option, tmp_path):
    whole = gzip.decompress((option("--others") / "tracing_chrome_jolt.json.gz").read_bytes())
    cut = whole[: len(whole) // 2]
    (tmp_path / "cut").write_bytes(cut)
    phases = Counter(json.loads(line.rstrip(b","))["ph"] for line in cut.splitlines()[1:-1])
    (host,) = summary(tmp_path / "cut")["hosts"]
    assert (host["events"], host["clipped_spans"]) == (phases["B"], phases["B"] - phases["E"])


def test_perfettos_protobuf_is_named_with_a_way_out(option):
    arguments = [option("--command"), "summary", option("--others") / "perfetto_tokio.pftrace.gz"]
    refusal = subprocess.run(arguments, check=False, capture_output=True, text=True)
    assert refusal.returncode == 2 and "Perfetto protobuf trace; convert it with" in refusal.stderr


# Unless it is told otherwise, Holistic Trace Analysis leaves out the last step.
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("has_last_step", "flags"), [(True, []), (False, ["--step", "551"])])
def test_compute_idle_and_overlap_equal_those_of_holistic_trace_analysis(summary, ranks, has_last_step, flags):
    theirs = TraceAnalysis(trace_dir=str(ranks), include_last_profiler_step=has_last_step)
    times = theirs.get_temporal_breakdown(visualize=False).set_index("rank")
    overlaps = theirs.get_comm_comp_overlap(visualize=False).set_index("rank")["comp_comm_overlap_pctg"]
    ours = summary(ranks, *flags)
    assert [rank["rank"] for rank in ours["ranks"]] == [0, 1]
    for rank, device in enumerate(ours["devices"]):
        assert [device[key] / 1e6 for key in ("compute_ps", "idle_ps", "window_ps")] == [
            times.loc[rank, key] for key in ("compute_time(us)", "idle_time(us)", "kernel_time(us)")
        ]
        assert round(100 * device["hidden_collective_ps"] / device["collective_ps"], 2) == overlaps[rank]


def test_xprof_shows_the_kernels_and_steps_of_a_pytorch_trace(summary, option, tmp_path):
    trace = option("--others") / "kineto_v100_resnet50_2021.json.gz"
    file = tmp_path / "plugins/profile/run/host.xplane.pb"
    file.parent.mkdir(parents=True)
    subprocess.run([option("--command"), "convert", trace, "--to", "xspace", "-o", file], check=True)
    run, work = Run(tmp_path, option("--command")), summary(trace)["planes"][1]["rows"]

    slices = run.slices()
    assert Counter(each["name"] for each in slices if each["thread"] == "Stream #7") == {
        row["name"]: row["count"] for row in work
    }
    steps = [each["name"].split()[0] for each in slices if each["thread"] == "Steps"]
    assert steps == [f"ProfilerStep#{number}" for number in range(16, 22)]

    kernels, statistics = Counter(), run.tool("kernel_stats")
    columns = [column["id"] for column in statistics["cols"]]
    for row in statistics["rows"]:
        kernels[row["c"][columns.index("kernel_name")]["v"]] += row["c"][columns.index("occurrences")]["v"]
    # This trace has whole microseconds, and XProf's statistics leave out a kernel that took none.
    events = json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]
    assert kernels == Counter(event["name"] for event in events if event.get("cat") == "Kernel" and event["dur"])
