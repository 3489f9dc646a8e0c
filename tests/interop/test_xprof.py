"""Our files, as XProf's converter prepares them for its pages."""

import json
from collections import Counter

import pytest


def arrows(slices):
    """Pairs of the slices that each arrow leaves and reaches."""
    sources = {each["bind_id"]: each for each in slices if each.get("flow_out")}
    targets = [each for each in slices if each.get("flow_in")]
    assert len(sources) == len(targets)
    return [(sources[each["bind_id"]], each) for each in targets]


@pytest.mark.parametrize("tool", ["trace_viewer", "trace_viewer@"])
@pytest.mark.parametrize("name", ["forms", "text"])
def test_the_viewer_has_every_event_on_its_thread(run, name, tool):
    drawn = Counter((each["thread"], each["name"], round(each["ts"] * 1000)) for each in run(name).slices(tool))
    assert drawn == Counter((line, event.name, event.start_ns) for line, event in run(name).jax_events())


def test_the_viewer_has_every_argument(run):
    drawn = {each["name"]: each.get("args", {}) for each in run("forms").slices("trace_viewer")}
    assert drawn == {
        event.name: {key: str(value) for key, value in event.stats} for _, event in run("forms").jax_events()
    }


# Of a long run, XProf leaves out the first and last step, in JAX's own files too.
@pytest.mark.parametrize(
    ("name", "step", "shown"),
    [("operations", "infer", range(4)), ("bert", "embed", range(4)), ("quickstart", "batch", range(1, 49))],
)
def test_steps_are_on_the_overview(run, name, step, shown):
    steps = run(name).table("overview_page", "stepTimeMs")
    recorded = [event.duration_ns / 1e6 for _, event in run(name).jax_events() if event.name == step]
    assert [row["stepnum"] for row in steps] == [f"{step} {number}" for number in shown]
    assert [row["stepTimeMs"] for row in steps] == pytest.approx([recorded[number] for number in shown], rel=1e-3)
    assert all(row["hostComputeTimeMs"] > 0 for row in steps)


def test_a_cpu_profile_fills_the_pages_that_the_manual_says(run):
    cpu_only = run("quickstart")
    assert len(cpu_only.table("input_pipeline_analyzer", "stepnum")) == 48
    assert cpu_only.tool("memory_profile")["memoryIds"] == []
    assert cpu_only.tool("op_profile")["byProgram"]["metrics"]["occurrences"] == 0
    assert not any(table.get("rows") for table in [cpu_only.tool("hlo_stats"), *cpu_only.tool("roofline_model")])


def test_links_are_arrows_across_threads_within_a_step(run):
    found = arrows(run("quickstart").slices())
    assert len(found) == 100
    for source, target in found:
        assert (source["name"], source["thread"], target["name"]) == ("prepare", "main", "forward")
        assert target["thread"].startswith("worker") and source["ts"] < target["ts"]
        assert source["args"]["group_id"] == target["args"]["group_id"]


@pytest.mark.parametrize(
    ("name", "flags"), [("operations", []), ("jax_mlp_small", ["--ops"]), ("jax_mlp_compile", ["--ops"])]
)
def test_op_statistics_equal_our_summary(run, name, flags):
    theirs = run(name).table("framework_op_stats", "total_self_time")
    theirs = {f"{row['operation']}:{row['type']}": row for row in theirs if row["type"] != "IDLE"}
    ours = run(name).our_rows(*flags)["/host:CPU"]
    assert len(theirs) == 2 and theirs.keys() == ours.keys() - {"infer"}
    for key, row in theirs.items():
        assert (row["occurrences"], row["total_time"], row["total_self_time"]) == pytest.approx(
            (ours[key]["count"], ours[key]["total_ps"] / 1e6, ours[key]["self_ps"] / 1e6), rel=1e-12
        )


def test_tpu_op_statistics_equal_our_summary(run):
    counts, micros = Counter(), Counter()
    for rows in run("tpu_inference").our_rows("--ops").values():
        for name, row in rows.items():
            short_name = name.removeprefix("%").split(" ")[0]
            counts[short_name] += row["count"]
            micros[short_name] += row["self_ps"] / 1e6
    theirs = run("tpu_inference").table("framework_op_stats", "total_self_time")
    theirs = {row["operation"]: row for row in theirs if row["type"] != "IDLE"}
    assert sum(row["total_self_time"] for row in theirs.values()) == pytest.approx(micros.total(), rel=1e-12)
    # XProf gathers the other operations under the names of the JAX functions that they came from.
    copies = [name for name in theirs if name.startswith("copy-")]
    assert len(copies) == 12
    for name in copies:
        assert theirs[name]["occurrences"] == counts[name]
        assert theirs[name]["total_self_time"] == pytest.approx(micros[name], rel=1e-12)


def test_device_work_is_on_its_plane_with_an_arrow_from_its_launch(run):
    found = arrows(run("device_queue").slices())
    assert Counter(target["name"] for _, target in found) == {"gemm": 15, "softmax": 15}
    for source, target in found:
        assert source["name"] == "launch" and source["process"].endswith("/host:CPU")
        assert target["process"].endswith("/device:CUSTOM:queue") and target["thread"] == "stream 0"
        assert source["ts"] < target["ts"]


def test_an_empty_capture_says_why_on_the_overview(run):
    notes = run("empty").table("overview_page", "severity")
    assert notes[0]["message"].startswith("Nothing was recorded")


def test_every_key_is_drawn_as_a_track_of_its_own(run):
    texts = ['say "hi"', "back\\slash", "nul\0inside", "🦀", "layer#3#", "my_crate::attn", "<b>\n", ""]
    like_operations = ["name:Type ", "latency:p99", "MemcpyHToD bytes", "a/b_1:", "Iterator::Map"]
    last = {name: values[-1] for name, values in run("tracks").counters().items()}
    assert last == dict.fromkeys(texts + like_operations, -(2**53)) | {"small": 1.25e-9}


def test_a_request_is_one_row_with_its_parts(run):
    drawn = sorted((each["thread"], each["ts"], each["name"]) for each in run("requests").slices())
    assert [(row, name) for row, _, name in drawn] == [
        (f"request {id}", name) for id in (7, 8) for name in ("request", "queue", "prefill", "decode")
    ]


def test_threads_have_the_systems_ids(run):
    threads = json.loads(run("quickstart").ours("summary", "--json"))["threads"]
    drawn = {each["thread"]: each["tid"] for each in run("quickstart").slices()}
    assert len(drawn) == 3
    assert drawn == {thread["name"]: thread["id"] for thread in threads if thread["has_spans"]}


def test_the_overview_has_the_latency_of_steps(run):
    shown = {row["percentile"]: row["totalTimeMs"] for row in run("quickstart").table("overview_page", "percentile")}
    (steps,) = json.loads(run("quickstart").ours("summary", "--json"))["steps"]
    assert shown["Avg"] == pytest.approx(steps["mean_ps"] / 1e9, abs=0.002)


def test_arguments_with_xprofs_own_keys_do_no_harm_and_those_on_purpose_work(run):
    profile, steps = run("reserved"), [f"infer {number}" for number in range(4)]
    assert [row["stepnum"] for row in profile.table("overview_page", "stepnum")] == steps
    drawn = profile.slices("trace_viewer")
    assert [each["name"] for each in drawn] == [name for step in steps for name in (step, "work")]
    assert (drawn[1]["args"]["group_id "], drawn[1]["args"]["correlation_id "]) == ("a", "abc")
    assert not any(each.get("flow_out") for each in profile.slices())
    operations = profile.table("framework_op_stats", "occurrences")
    assert [(row["type"], row["occurrences"]) for row in operations if row["type"] != "IDLE"] == [("MatMul", 4)]
    peak = profile.tool("memory_profile")["memoryProfilePerAllocator"]["pool"]["profileSummary"]["peakStats"]
    assert int(peak["heapAllocatedBytes"]) == 4 * 4096


def test_a_small_span_for_each_link_gives_a_batch_an_arrow_from_each_request(run):
    drawn = run("batch").slices()
    sources = {each["bind_id"]: each["name"] for each in drawn if each.get("flow_out")}
    reached = [sources[each["bind_id"]] for each in drawn if each["name"] == "take" and each.get("flow_in")]
    assert reached == ["request 0", "request 1", "request 2"]
