"""XProf's pages and Perfetto's trace processor, as they run in Chromium."""

import subprocess
import sys
from pathlib import Path

import pytest
from conftest import PATIENCE_MS, XPROF_PORT, wait_for

pytestmark = pytest.mark.own_network


def test_xprofs_overview_has_a_chart_of_the_steps(browser, run, start):
    start(
        Path(sys.executable).with_name("xprof"), "server", "--logdir", run("quickstart").log_dir, f"--port={XPROF_PORT}"
    )
    wait_for(XPROF_PORT)
    page = browser.new_page()
    page.goto(f"http://127.0.0.1:{XPROF_PORT}/?run={run('quickstart').file.parent.name}&tag=overview_page")
    page.get_by_text("Performance Summary").wait_for(timeout=PATIENCE_MS)
    # XProf leaves this card out if it knows no inference.
    page.get_by_text("Inference Session Latency Breakdown").wait_for(timeout=PATIENCE_MS)
    assert page.locator("inference-latency-chart").count() == 1


@pytest.mark.parametrize("format", ["perfetto", "chrome"])
def test_perfetto_has_every_span_and_link_and_no_error(run, trace_processor, format):
    number = trace_processor(run("quickstart").converted(format))
    assert number("select count(*) as n from slice") == 1200
    assert number("select count(*) as n from flow") == 100
    assert number("select total(value) as n from stats where severity != 'info'") == 0
    ours = run("quickstart").our_rows()["/host:CPU"]["matmul"]["total_ps"] / 1000
    assert number("select total(dur) as n from slice where name = 'matmul'") == pytest.approx(ours, abs=300)


@pytest.mark.parametrize("format", ["perfetto", "chrome"])
def test_convert_counts_the_spans_that_are_too_deep_for_perfetto(run, trace_processor, format):
    arguments = [run("deep").command, "convert", run("deep").log_dir, "--to", format, "-o", "-"]
    converted = subprocess.run(arguments, check=True, capture_output=True)
    nested = trace_processor(converted.stdout)("select max(depth) + 1 as n from slice")
    assert f"Perfetto will not show in their place: {520 - nested}." in converted.stderr.decode()
