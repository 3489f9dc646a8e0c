"""Times `tracewright summary` on a large PyTorch trace, beside Python's `json.load` and Holistic Trace Analysis.

The trace is a real one whose steps are repeated, laid out as Kineto writes it. Our time is of the whole process. The
others' leave out Python's start, their imports and freeing their results.
"""

import argparse
import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

SIZES = {"small": 30_000_000, "large": 300_000_000}
IDS = ("correlation", "External id", "Ev Idx")
# Beyond any id in the real trace.
ID_STRIDE = 10_000_000


def as_kineto_writes(event: dict[str, Any]) -> str:
    def fields(values: dict[str, Any]) -> str:
        return json.dumps(values)[1:-1]

    times: dict[str, Any] = {key: event[key] for key in ("ts", "dur") if key in event}
    head = {key: value for key, value in event.items() if key not in times and key != "args"}
    arguments = fields(event.get("args", {}))
    return f'  {{\n    {fields(head)},\n    {fields(times)},\n    "args": {{\n      {arguments}\n    }}\n  }}'


def repeated(event: dict[str, Any], turn: int, period: int, steps: int) -> dict[str, Any]:
    arguments = {key: value + turn * ID_STRIDE if key in IDS else value for key, value in event["args"].items()}
    stem, _, number = event["name"].partition("#")
    name = f"{stem}#{int(number) + turn * steps}" if stem == "ProfilerStep" else event["name"]
    return {**event, "name": name, "ts": event["ts"] + turn * period, "args": arguments}


def write_trace(source: Path, file: Path, size: int) -> int:
    """Returns its number of spans."""
    trace = json.loads(gzip.decompress(source.read_bytes()))
    events = trace.pop("traceEvents")
    spans = [event for event in events if event["ph"] == "X" and event["cat"] != "Trace"]
    period = int(max(span["ts"] + span["dur"] for span in spans) - min(span["ts"] for span in spans)) + 1
    steps = sum(span["name"].startswith("ProfilerStep#") for span in spans)
    file.parent.mkdir()
    with file.open("w") as out:
        out.write(json.dumps(trace, indent=2)[:-2] + ',\n  "traceEvents": [\n')
        turns = 0
        while out.tell() < size:
            out.writelines(as_kineto_writes(repeated(span, turns, period, steps)) + ",\n" for span in spans)
            turns += 1
        out.write(",\n".join(as_kineto_writes(event) for event in events if event["ph"] == "M") + "\n]}\n")
    return turns * len(spans)


def load(contender: str, file: Path) -> float:
    """Runs in a process of its own, and returns the seconds."""
    if contender == "json.load":
        start = time.perf_counter()
        with file.open() as text:
            loaded = json.load(text)["traceEvents"]
    else:
        from hta.trace_analysis import TraceAnalysis

        start = time.perf_counter()
        loaded = TraceAnalysis(trace_dir=str(file.parent)).t.get_trace(0)
    seconds = time.perf_counter() - start
    if len(loaded) == 0:
        sys.exit(f"{contender} found no event")
    return seconds


def run(arguments: list[str | Path]) -> tuple[str, float, int]:
    """Its output, its seconds and its peak memory in bytes."""
    start = time.perf_counter()
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{arguments} failed")
    return output, time.perf_counter() - start, 1024 * usage.ru_maxrss


def measure(command: Path, source: Path, rounds: int, scratch: Path) -> None:
    files = {name: scratch / name / "rank-0.json" for name in SIZES}
    spans = {name: write_trace(source, files[name], size) for name, size in SIZES.items()}
    seconds: dict[tuple[str, str], list[float]] = defaultdict(list)
    peaks: dict[tuple[str, str], int] = {}
    for _ in range(rounds):
        for contender in ("json.load", "Holistic Trace Analysis"):
            output, _, peaks[contender, "large"] = run([sys.executable, __file__, "load", contender, files["large"]])
            seconds[contender, "large"].append(float(output.splitlines()[-1]))
            for name, file in files.items():
                output, took, peaks["summary", name] = run([command, "summary", file])
                if f"events: {spans[name]} kept" not in output:
                    sys.exit(f"not all {spans[name]} events are in the summary")
                seconds["summary", name].append(took)
    ours = statistics.mean(seconds["summary", "large"])
    print("| reader | file, MB | events | ms | times ours on the large file | peak memory, MB |")
    print("|---|--:|--:|--:|--:|--:|")
    for (reader, name), times in seconds.items():
        mean, error = statistics.mean(times), statistics.stdev(times) / len(times) ** 0.5
        file_cells = f"{files[name].stat().st_size / 1e6:.0f} | {spans[name]}"
        time_cells = f"{1e3 * mean:.0f} ± {1e3 * error:.0f} | {mean / ours:.3f}"
        print(f"| {reader} | {file_cells} | {time_cells} | {peaks[reader, name] / 1e6:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tasks = parser.add_subparsers(dest="task", required=True)
    measuring = tasks.add_parser("measure", help="time every reader")
    measuring.add_argument("command", type=Path, help="the tracewright binary")
    measuring.add_argument("source", type=Path, help="a gzipped trace of rank 0, with steps")
    measuring.add_argument("rounds", type=int, choices=range(2, 101), metavar="rounds")
    loading = tasks.add_parser("load", help="time one of Python's readers")
    loading.add_argument("contender")
    loading.add_argument("file", type=Path)
    arguments = parser.parse_args()
    if arguments.task == "load":
        print(load(arguments.contender, arguments.file))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            measure(arguments.command, arguments.source, arguments.rounds, Path(scratch))


if __name__ == "__main__":
    main()
