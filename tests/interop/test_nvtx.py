"""Our spans in the real Nsight Systems, which needs no GPU."""

import sqlite3
import subprocess
from collections import Counter

import pytest
from conftest import Run

PUSHED, STARTED, MARK, THREAD_NAME = 59, 60, 34, 39
QUERY = """
select eventType, globalTid, coalesce(text, (select value from StringIds where id = textId)), start, end, int64Value
from NVTX_EVENTS order by start, end desc
"""


@pytest.fixture
def profile(option, tmp_path):
    """Gives standard error, and the count of each thread, kind and path. A step's name has its number."""

    def run_under_nsys(*variables, traced="nvtx"):
        # A report holds the environment of the program.
        arguments = [option("--nsys"), "profile", f"--trace={traced}", "--sample=none", "--export=sqlite"]
        arguments += ["-o", tmp_path / "report"]
        arguments += [f"--env-var={variable}" for variable in variables] + [option("--nvtx-program")]
        ran = subprocess.run(arguments, env={}, capture_output=True, text=True, check=True)
        rows = sqlite3.connect(tmp_path / "report.sqlite").execute(QUERY).fetchall()
        threads = {thread: name for kind, thread, name, *_ in rows if kind == THREAD_NAME}
        open_ranges, found = {thread: [] for thread in threads}, Counter()
        for kind, thread, name, start, end, number in (row for row in rows if row[0] in (PUSHED, STARTED, MARK)):
            name = name if number is None else f"{name} {number}"
            around = open_ranges[thread] = [outer for outer in open_ranges[thread] if outer[1] > start]
            assert kind == MARK or start <= end
            found[threads[thread], kind, " > ".join([outer for outer, _ in around if kind != STARTED] + [name])] += 1
            if kind == PUSHED:
                around.append((name, end))
        return ran.stdout + ran.stderr, found

    return run_under_nsys


def expected_ranges():
    worker, decode = "a worker with a long name", "décode\ufffd"
    expected = Counter({("main", STARTED, "queued"): 1, ("deep", STARTED, "level"): 6})
    for number in (7, 8):
        path = [f"infer {number}", f"layer {number}", "linear", "cache miss"]
        expected.update(("main", PUSHED if depth < 4 else MARK, " > ".join(path[:depth])) for depth in range(1, 5))
    expected.update(
        (worker, PUSHED, path) for path in [decode, f"{decode} > outer"] + [f"{decode} > outer > many"] * 20_000
    )
    expected.update(("out of order", PUSHED, path) for path in ("first", "first > second", "second", "second > third"))
    expected.update(("deep", PUSHED, " > ".join(["level"] * depth)) for depth in range(1, 65))
    expected.update(("moved", PUSHED, path) for path in ("task", "next"))
    return expected


def test_nsys_has_every_range_with_its_name_nesting_and_thread(profile):
    assert profile()[1] == expected_ranges()


def test_a_recording_beside_nsys_is_whole_and_leaves_it_cupti(profile, option, tmp_path):
    output, found = profile(f"TRACEWRIGHT_DIR={tmp_path / 'logs'},TRACEWRIGHT_CUDA=1", traced="nvtx,cuda")
    assert found == expected_ranges() and output.count("such as Nsight Systems") == 1
    rows = Run(tmp_path / "logs", option("--command")).our_rows("--warmup", "0")["/host:CPU"]
    assert [rows[name]["count"] for name in ("many", "linear", "level", "second")] == [20_000, 2, 70, 1]


def test_the_level_applies(profile):
    assert profile("TRACEWRIGHT_LEVEL=3")[1]["main", PUSHED, "infer 7 > layer 7 > copy"] == 1
