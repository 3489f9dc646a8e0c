"""The installed command: on other producers' files, and on a real terminal."""

import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import termios
from collections import Counter

import pytest


def test_counts_and_totals_equal_what_jax_found(run, request, foreign_name):
    expected = json.loads((request.config.getoption("--foreign") / f"{foreign_name}.expected.json").read_text())
    expected = {plane["name"]: plane["events"] for plane in expected["planes"] if plane["events"]}
    ours = run(foreign_name).our_rows()
    assert {plane: rows.keys() for plane, rows in ours.items()} == {
        plane: rows.keys() for plane, rows in expected.items()
    }
    for plane, rows in ours.items():
        for name, row in rows.items():
            theirs = expected[plane][name]
            assert row["count"] == theirs["count"]
            # There, each event is rounded down to whole nanoseconds before they are added up.
            assert 0 <= row["total_ps"] - 1000 * theirs["total_duration_ns"] <= 999 * row["count"] * ("TPU" in plane)


def test_the_tree_adds_up_to_the_rows_by_name(run, foreign_name):
    by_name = run(foreign_name).our_rows()
    for plane in json.loads(run(foreign_name).ours("summary", "--json"))["planes"]:
        for figure in ("count", "total_ps", "self_ps"):
            sums = Counter()
            for row in plane["rows"]:
                sums[row["name"]] += row[figure]
            assert dict(sums) == {name: row[figure] for name, row in by_name[plane["name"]].items()}


def test_the_slow_jax_step_is_the_one_that_compiled(run):
    step = json.loads(run("jax_mlp_compile").ours("slowest", "--json"))["slowest"][0]
    assert (step["name"], step["number"], step["paths"][0]["name"]) == ("train", 0, "backend_compile_and_load")


def test_bert_layers_are_told_apart(run):
    rows = json.loads(run("bert").ours("summary", "--numbered", "--sort", "order", "--json"))["planes"][0]["rows"]
    layers = [(row["path"][-1], row["calls_per_step"]) for row in rows if row["name"] == "layer"]
    assert layers == [(f"layer[{place}]", 1) for place in range(6)]


class Terminal:
    def __init__(self, arguments, columns, stdin=subprocess.DEVNULL, **variables):
        self.screen, program = pty.openpty()
        fcntl.ioctl(program, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        environment = {"TERM": "xterm", **variables}
        self.process = subprocess.Popen(arguments, stdin=stdin, stdout=program, stderr=program, env=environment)
        os.close(program)

    def read(self, until=None):
        shown = b""
        while until is None or until not in shown:
            try:
                shown += os.read(self.screen, 65536)
            except OSError:
                assert self.process.wait() == 0 and until is None, shown
                break
        return shown.decode(errors="replace")


@pytest.mark.parametrize("columns", [50, 80, 132])
@pytest.mark.parametrize(
    ("verb", "name"),
    [("summary", "tpu_inference"), *((verb, name) for verb in ["slowest", "diff"] for name in ["quickstart", "bert"])],
)
def test_text_fits_the_terminal_and_has_colour_only_there(run, verb, name, columns):
    profile = run(name)
    second = [profile.log_dir] * (verb == "diff")
    arguments = [profile.command, verb, profile.log_dir, *second]
    shown = Terminal(arguments, columns).read()
    assert "\x1b[1m" in shown
    assert max(len(line) for line in re.sub(r"\x1b\[[\d;]*[A-Za-z]", "", shown).splitlines()) <= columns
    assert "\x1b[1m" not in Terminal(arguments, columns, NO_COLOR="1").read()
    assert b"\x1b" not in profile.ours(verb, *second)


def test_long_work_shows_progress_on_a_terminal(run):
    profile = run("quickstart")
    terminal = Terminal([profile.command, "summary", "/dev/stdin"], 80, stdin=subprocess.PIPE)
    # The work lasts until its input comes.
    assert "reading" in terminal.read(until=b"/dev/stdin")
    terminal.process.communicate(profile.file.read_bytes())
    assert "\x1b[2K/dev/stdin\r\n" in terminal.read()
