"""Times JAX's reader or XProf's converter on one file, and prints the time as JSON. Imports are not timed."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

from jax.profiler import ProfileData
from xprof.convert import raw_to_tool_data


def iterate(file: Path) -> Callable[[], int]:
    """The least that a summary needs: each span's name and duration, and no nesting or percentiles."""
    events = 0
    for plane in ProfileData.from_file(str(file)).planes:
        for line in (line for line in plane.lines if line.name != "_counters_"):
            for event in line.events:
                _ = event.name, event.duration_ns
                events += 1
    return lambda: events


def trace_viewer(file: Path) -> Callable[[], int]:
    """The JSON stays in memory, where ours is written to a file."""
    trace, _ = raw_to_tool_data.xspace_to_tool_data([str(file)], "trace_viewer", {"use_saved_result": False})
    return lambda: sum(is_span(event) for event in json.loads(trace)["traceEvents"])


def is_span(event: dict[str, object]) -> bool:
    """This converter writes the samples of vitals as instants."""
    return event.get("ph") in ("X", "i") and not str(event["name"]).startswith("vitals/")


def main() -> None:
    contender = {"iterate": iterate, "trace_viewer": trace_viewer}[sys.argv[1]]
    start = time.perf_counter()
    count = contender(Path(sys.argv[2]))
    millis = (time.perf_counter() - start) * 1000
    if (found := count()) != int(sys.argv[3]):
        sys.exit(f"{found} of {sys.argv[3]} events are in the output")
    print(json.dumps({"ms": millis}))


if __name__ == "__main__":
    main()
