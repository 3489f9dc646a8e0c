"""Opens the profiles that `cargo xtask interop` wrote, in JAX and in XProf."""

import json
from pathlib import Path

import pytest
from jax.profiler import ProfileData
from xprof.convert import raw_to_tool_data


def pytest_addoption(parser):
    parser.addoption("--profiles", type=Path, required=True, help="a folder of log folders")


class Run:
    """The one run in a log folder."""

    def __init__(self, log_dir):
        self.log_dir = log_dir
        (self.file,) = log_dir.glob("plugins/profile/*/*.xplane.pb")

    def jax_planes(self):
        return {plane.name: plane for plane in ProfileData.from_file(str(self.file)).planes}

    def jax_events(self, plane="/host:CPU"):
        """Pairs of line name and event."""
        return [(line.name, event) for line in self.jax_planes()[plane].lines for event in line.events]

    def tool(self, name, **options):
        data, _ = raw_to_tool_data.xspace_to_tool_data([str(self.file)], name, {"use_saved_result": False, **options})
        return json.loads(data, parse_constant=pytest.fail)

    def slices(self, tool="trace_viewer@"):
        """What the viewer draws, each with the names of its `process` and `thread`."""
        events = self.tool(tool, trace_viewer_options={"resolution": 0})["traceEvents"]
        names = {
            (event["pid"], event.get("tid")): event["args"]["name"]
            for event in events
            if event.get("ph") == "M" and event["name"] in ("process_name", "thread_name")
        }
        return [
            {**event, "process": names[event["pid"], None], "thread": names[event["pid"], event["tid"]]}
            for event in events
            if event.get("ph") in ("X", "i")
        ]

    def table(self, tool, column):
        """The rows of the first of a tool's tables that has this column."""
        for table in self.tool(tool):
            columns = [each["id"] for each in table.get("cols", [])]
            if column in columns:
                return [dict(zip(columns, (cell["v"] for cell in row["c"]), strict=True)) for row in table["rows"]]
        pytest.fail(f"{tool} has no column {column}")

    def our_summary(self):
        return {row["name"]: row for row in json.loads((self.log_dir / "summary.json").read_text())}


@pytest.fixture
def run(request):
    return lambda name: Run(request.config.getoption("--profiles") / name)
