"""Times every reading command on each shape of profile, beside the released command and beside DuckDB on our Parquet.

Times are of whole processes, except that DuckDB's leave out Python's start. In each round the two commands run one
after the other, and a ratio is the median of the rounds' ratios.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import traces

MILLIONS = (1, 10)
# Each shape, the root that its requests need, and how many times faster than the release it should be.
SHAPES = {
    "plain": ([], 1.8),
    "batching": (["--root", "request"], 4.0),
    "async": (["--root", "request"], 3.0),
    "crossing": (["--root", "request"], 3.0),
    "names": ([], 3.0),
    "paths": ([], 3.0),
    "chrome": ([], 1.5),
    "kineto": ([], 1.5),
}
# `KEY` stands for an argument that the shape has.
OTHER_COMMANDS = [
    "summary --json",
    "summary --by name --sort p99",
    "summary --numbered",
    "summary --warmup 5 --markdown",
    "summary --group-by KEY",
    "summary --where KEY>10 --per KEY",
    "slowest --group-by KEY",
    "slowest --top 100",
    "diff",
    "convert --to perfetto",
    "convert --to chrome",
    "convert --to flamegraph",
    "convert --to pprof",
    "convert --to parquet",
]
KEYS = {"batching": "tokens", "async": "tokens", "crossing": "tokens", "kineto": "bytes"}
# These keep a row for every path, and ten million rows take more memory than most machines have.
KEEP_EVERY_ROW = ["summary --json", "diff", "convert --to pprof"]
KINETO_EVENT_BYTES = 400
QUERY = "select name, count(*), sum(duration_ns), sum(self_ns), quantile_disc(duration_ns, [0.5, 0.99]) from '{}' group by name"


@dataclass
class Usage:
    seconds: float
    peak_bytes: int


def run(command: Path, words: list[str], file: Path) -> Usage:
    output = file.with_name("output")
    shutil.rmtree(output, ignore_errors=True)
    output.unlink(missing_ok=True)
    target = ["-o", str(output)] if words[0] in ("report", "convert") else []
    arguments = [str(command), *words, *[str(file)] * (2 if words[0] == "diff" else 1), *target]
    start = time.perf_counter()
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{arguments} failed")
    return Usage(time.perf_counter() - start, 1024 * usage.ru_maxrss)


def make(shape: str, millions: int, options: argparse.Namespace, folder: Path) -> Path:
    """Other processes do the work, since a child's peak memory starts from its parent's."""
    if shape == "kineto":
        file = folder / "kineto" / "trace.json"
        subprocess.run([sys.executable, __file__, "kineto", options.kineto, file, str(millions)], check=True)
        return file
    workload = "plain" if shape == "chrome" else shape
    arguments = [options.bench, "capture", workload, str(millions * 10_000), folder]
    subprocess.run(arguments, check=True, stderr=subprocess.DEVNULL)
    (file,) = folder.glob("plugins/profile/*/*.xplane.pb")
    if shape != "chrome":
        return file
    subprocess.run([options.command, "convert", file, "--to", "chrome", "-o", folder / "trace.json"], check=True)
    return folder / "trace.json"


def duckdb_seconds(tables: Path) -> float:
    import duckdb

    start = time.perf_counter()
    if not duckdb.execute(QUERY.format(tables / "spans/*.parquet")).fetchnumpy():
        sys.exit("DuckDB found no span")
    return time.perf_counter() - start


def measure_shape(shape: str, file: Path, options: argparse.Namespace) -> dict[str, float]:
    """Prints the shape's lines, and returns the seconds of its three chief commands."""
    (root, target), seconds = SHAPES[shape], {}
    summary = subprocess.run(
        [options.command, "summary", file, "--json", "--top", "1"], capture_output=True, check=True
    )
    events = json.loads(summary.stdout)["hosts"][0]["events"]
    # A trace is read as a stream, and its file is never in memory.
    held = 0 if file.suffix == ".json" else file.stat().st_size
    print(
        f"\n{shape}: {events:,} events, {file.stat().st_size / 1e6:.0f} MB; ns an event, and B an event beyond the file"
    )
    for words in (["summary"], ["slowest", *root], ["report"]):
        pairs = [(run(options.released, words, file), run(options.command, words, file)) for _ in range(options.rounds)]
        released, seconds[words[0]] = (statistics.median(pair[side].seconds for pair in pairs) for side in (0, 1))
        ratio = statistics.median(old.seconds / new.seconds for old, new in pairs)
        peak = (max(new.peak_bytes for _, new in pairs) - held) / events
        verdict = "met" if ratio >= target else "MISSED"
        figures = (
            f"{seconds[words[0]] / events * 1e9:6.0f} ns {peak:5.0f} B   released {released / events * 1e9:6.0f} ns"
        )
        print(f"  {words[0]:36} {figures}   {ratio:.2f}x, target {target}: {verdict}")
    for line in OTHER_COMMANDS:
        if shape == "paths" and events > 2_000_000 and line in KEEP_EVERY_ROW:
            print(f"  {line:36} not run, since it keeps every row")
            continue
        words = line.replace("KEY", KEYS.get(shape, "tenant")).split()
        usage = run(options.command, words + (root if words[0] == "slowest" or "--warmup" in words else []), file)
        print(f"  {line:36} {usage.seconds / events * 1e9:6.0f} ns {(usage.peak_bytes - held) / events:5.0f} B")
    query = [sys.executable, __file__, "duckdb", str(file.with_name("output"))]
    print(
        f"  {'DuckDB by name, on that Parquet':36} {float(subprocess.check_output(query)) / events * 1e9:6.0f} ns",
        flush=True,
    )
    return seconds


def measure_samples(file: Path, options: argparse.Namespace) -> dict[str, float]:
    commands = (["summary", "--inside", "forward"], ["slowest"], ["report"])
    return {
        words[0]: statistics.median(run(options.command, words, file).seconds for _ in range(options.rounds))
        for words in commands
    }


def measure(options: argparse.Namespace) -> None:
    for shape in [*SHAPES, "samples"]:
        seconds = []
        for millions in MILLIONS:
            with tempfile.TemporaryDirectory() as folder:
                file = make(shape, millions, options, Path(folder))
                seconds.append(
                    measure_samples(file, options) if shape == "samples" else measure_shape(shape, file, options)
                )
        growth = ", ".join(f"{name} {seconds[1][name] / small:.1f}x" for name, small in seconds[0].items())
        print(f"{shape}: ten times the input takes, against a target of 12x: {growth}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tasks = parser.add_subparsers(dest="task", required=True)
    timing, kineto, query = (tasks.add_parser(name) for name in ("measure", "kineto", "duckdb"))
    for name in ("command", "released", "bench", "kineto"):
        timing.add_argument(name, type=Path)
    timing.add_argument("rounds", type=int)
    kineto.add_argument("source", type=Path)
    kineto.add_argument("file", type=Path)
    kineto.add_argument("millions", type=int)
    query.add_argument("tables", type=Path)
    options = parser.parse_args()
    if options.task == "kineto":
        traces.write_trace(options.source, options.file, options.millions * 1_000_000 * KINETO_EVENT_BYTES)
    elif options.task == "duckdb":
        print(duckdb_seconds(options.tables))
    else:
        measure(options)


if __name__ == "__main__":
    main()
