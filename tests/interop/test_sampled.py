"""Stack samples and the heap, as Go's pprof and XProf's memory page show them."""

import json
import re
import subprocess

import pytest

MIB = 1 << 20


def pprof(run, tmp_path, *flags):
    file = tmp_path / "profile.pb.gz"
    file.write_bytes(run.converted("pprof"))
    return subprocess.run(["go", "tool", "pprof", *flags, file], check=True, stdout=subprocess.PIPE, text=True).stdout


def top(text):
    """By name: the flat and the cumulative figure, each with its share."""
    rows = re.findall(r"^ *([\d.]+)\w* +([\d.]+)% +[\d.]+% +([\d.]+)\w* +([\d.]+)% +(.+)$", text, re.MULTILINE)
    return {name: [float(figure) for figure in figures] for *figures, name in rows}


def test_pprof_has_the_same_functions_and_selects_by_span(run, tmp_path):
    ours = json.loads(run("pool").ours("summary", "--inside", "forward", "--json"))["functions"]
    flags = ["-top", "-nodefraction=0", "-tagfocus=span=forward", "-relative_percentages"]
    theirs = top(pprof(run("pool"), tmp_path, *flags))
    assert theirs.keys() == {function["name"] for function in ours} and "sampled_program::three_parts" in theirs
    for function in ours:
        _, flat, _, cumulative = theirs[function["name"]]
        assert [flat, cumulative] == pytest.approx(
            [100 * function[key] for key in ("self_share", "total_share")], abs=0.1
        )
    assert "inferred" in pprof(run("pool"), tmp_path, "-tags")


def test_pprof_has_the_live_bytes_of_spans(run, tmp_path):
    theirs = top(pprof(run("leak"), tmp_path, "-top", "-nodefraction=0", "-sample_index=inuse_space", "-unit=B"))
    ours = run("leak").our_rows("--memory")["/host:CPU"]
    assert theirs["cache"][0] == ours["cache"]["live_bytes"] > 300 * MIB
    # Allocations are sampled at random, so in some runs `request` has live bytes of its own.
    assert theirs["request"][2] == ours["cache"]["live_bytes"] + ours["request"]["live_bytes"]


def test_pprof_has_the_time_of_spans_in_a_profile_without_samples(run, tmp_path):
    theirs = top(pprof(run("quickstart"), tmp_path, "-top", "-nodefraction=0", "-unit=ns"))
    ours = run("quickstart").our_rows()["/host:CPU"]
    assert {name: row[0] for name, row in theirs.items() if row[0]} == {
        name: row["self_ps"] // 1000 for name, row in ours.items() if row["self_ps"]
    }


def test_xprofs_memory_page_has_the_curve_and_the_holders_at_the_peak(run):
    (ours,) = json.loads(run("leak").ours("summary", "--memory", "--json"))["memory"]
    page = run("leak").tool("memory_profile")["memoryProfilePerAllocator"]["heap"]
    assert int(page["profileSummary"]["peakStats"]["peakBytesInUse"]) == ours["peak_bytes"]
    snapshots = page["memoryProfileSnapshots"]
    active = [snapshots[int(each["snapshotIndex"])]["activityMetadata"] for each in page["activeAllocations"]]
    assert (active[0]["tfOpName"], int(active[0]["allocationBytes"])) == ("spike", 1024 * MIB)
    last = page["sampledTimelineSnapshots"][-1]["aggregationStats"]["heapAllocatedBytes"]
    assert int(last) == pytest.approx(ours["live_bytes"], abs=MIB)


def test_the_viewer_draws_the_heaps_track_and_no_sample(run):
    assert max(run("leak").counters()["heap/live_bytes"]) > 1024 * MIB
    assert {each["name"] for each in run("pool").slices()} == {"forward"}
