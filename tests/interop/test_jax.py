"""Our files, as `jax.profiler.ProfileData` reads them."""

import math
import time
from collections import Counter

import pytest


def typed(event):
    return [(key, type(value), value) for key, value in event.stats]


def test_every_event_argument_and_thread_name(run):
    assert [(line, event.name, typed(event)) for line, event in run("forms").jax_events()] == [
        (
            "main",
            "typed",
            [
                ("int", int, -7),
                ("uint", int, 2**64 - 1),
                ("float", float, 0.25),
                ("flag", int, 1),
                ("text", str, "007"),
            ],
        ),
        ("main", "layer 3", [("early", int, 1), ("late", str, "added")]),
        ("main", "conv", [("k", int, 3), ("shape", str, "[1,2]")]),
        ("main", "moment", [("n", int, 1)]),
        ("main", "first", []),
        ("main", "unfinished", [("open_at_stop", int, 1)]),
        ("main (2)", "second", []),
        ("worker", "on worker", []),
        ("worker (activities)", "queued", [("request", int, 9)]),
    ]


@pytest.mark.parametrize("name", ["forms", "operations"])
def test_counts_and_totals_equal_our_summary(run, name):
    counts, totals = Counter(), Counter()
    for _, event in run(name).jax_events():
        counts[event.name] += 1
        totals[event.name] += event.duration_ns
    ours = run(name).our_rows()["/host:CPU"]
    assert {key: (counts[key], totals[key]) for key in counts} == {
        key: (row["count"], row["total_ps"] / 1000) for key, row in ours.items()
    }


def test_text_stays_text(run):
    *texts, (_, numbers), (thread, _) = run("text").jax_events()
    expected = ['say "hi"', "back\\slash", "nul\0inside", "🦀", "layer#3#", "my_crate::attn", "<b>\n", ""]
    assert [(event.name, typed(event)) for _, event in texts] == [(text, [("text", str, text)]) for text in expected]
    numbers = dict(numbers.stats)
    assert math.isnan(numbers["nan"]) and numbers["infinite"] == -math.inf
    assert thread == 'thread "🦀"'


def test_the_file_describes_its_capture(run):
    facts = dict(run("forms").jax_planes()["Task Environment"].stats)
    assert time.time_ns() - 86_400e9 < facts["profile_start_time"] < facts["profile_stop_time"] < time.time_ns()
    assert (facts["tracewright_lost_events"], facts["tracewright_clipped_spans"]) == (0, 1)
    assert facts["tracewright_clock"] in ("tsc", "cntvct", "os")


def test_device_work_carries_its_annotation(run):
    work = run("device_queue").jax_events("/device:CUSTOM:queue")
    assert [(line, event.name, dict(event.stats)["annotation"]) for line, event in work] == 5 * [
        ("stream 0", kernel, f"model::layer {layer}") for layer in range(3) for kernel in ("gemm", "softmax")
    ]


def test_each_bert_pass_is_a_hundred_slices(run):
    counts = Counter(event.name for _, event in run("bert").jax_events())
    passes = counts.pop("embed")
    assert (counts.total(), len(counts)) == (100 * passes, 13)
    assert (counts["linear"], counts["layer-norm"]) == (36 * passes, 13 * passes)


def test_a_profile_trimmed_to_the_limit_opens(run):
    trimmed = run("oversized")
    try:
        assert 2**31 - 2**22 < trimmed.file.stat().st_size < 2**31
        planes = trimmed.jax_planes()
        counts = Counter(event.name for line in planes["/host:CPU"].lines for event in line.events)
        lost = dict(planes["Task Environment"].stats)["tracewright_lost_events"]
        assert (counts["long"], counts["short"] + lost) == (1, 2100)
    finally:
        trimmed.file.unlink()
