"""Debian's Prometheus and its linter, on our scrape pages."""

import json
import re
import subprocess
import time
from bisect import bisect_left
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest


def get(url):
    with build_opener(ProxyHandler({})).open(url, timeout=60) as reply:
        return reply.read()


def first_match(pattern, lines):
    return next(match[1] for line in lines if (match := re.search(pattern, line)))


def lint(page):
    checked = subprocess.run(["promtool", "check", "metrics"], input=page, capture_output=True, check=False)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, b"")


@pytest.fixture
def target(request, start, tmp_path):
    """The address of the example, which has served its 200 requests."""
    example = start(request.config.getoption("--example"), tmp_path / "logs", "--port", "0")
    return first_match(r"serving http://(127\.0\.0\.1:\d+)/metrics", example.stdout)


def test_promtool_accepts_the_examples_page_and_one_of_awkward_keys(request, target):
    lint(get(f"http://{target}/metrics"))
    lint((request.config.getoption("--profiles") / "awkward.prom").read_bytes())


def scraped(start, target, tmp_path):
    """Starts Prometheus, waits for its first scrape, and gives a way to query it."""
    scrape = {"job_name": "example", "scrape_interval": "1s", "static_configs": [{"targets": [target]}]}
    (tmp_path / "config.yml").write_text(json.dumps({"scrape_configs": [scrape]}))
    flags = [f"--config.file={tmp_path}/config.yml", f"--storage.tsdb.path={tmp_path}/data"]
    server = start("prometheus", *flags, "--web.listen-address=127.0.0.1:0")
    address = first_match(r'msg="Listening on" address=(\S+)', server.stderr)
    first_match(r"(ready to receive)", server.stderr)

    def query(expression):
        reply = json.loads(get(f"http://{address}/api/v1/query?{urlencode({'query': expression})}"))
        return [float(series["value"][1]) for series in reply["data"]["result"]]

    deadline = time.monotonic() + 120
    while query("up") != [1]:
        assert time.monotonic() < deadline, "Prometheus never scraped the page"
        time.sleep(0.2)
    return query


def test_prometheus_scrapes_the_exact_counts(start, target, tmp_path):
    query = scraped(start, target, tmp_path)
    assert query('requests_processed_total{key="requests.processed"}') == [200]
    assert query("request_duration_seconds_count") == query("armnn_runtime_inferences_run_total") == [200]
    assert query("server_received_total") == [200 * 784 * 4]
    assert query("server_waiting") == [0]
    assert query('npu_multiplications_total{core="1"}') == [100 * (784 * 256 + 256 * 10)]
    (median,) = query("histogram_quantile(0.5, request_duration_seconds_bucket)")
    assert 0 < median <= 0.1


def test_a_spans_percentiles_are_within_a_bucket_of_the_summarys(option, start, run, tmp_path):
    variables = {"METRICS": "127.0.0.1:0", "METRICS_SPANS": "request", "DIR": str(tmp_path / "logs")}
    program = start(option("--init-program"), "requests", env={f"TRACEWRIGHT_{k}": v for k, v in variables.items()})
    target = first_match(r"serving http://(\S+)/metrics", program.stderr)
    first_match(r"(ready)", program.stdout)
    page = get(f"http://{target}/metrics")
    lint(page)
    query = scraped(start, target, tmp_path)
    count, total = (query(f'tracewright_span_seconds_{part}{{span="request"}}') for part in ("count", "sum"))
    quantiles = {p: query(f"histogram_quantile(0.{p}, tracewright_span_seconds_bucket)")[0] for p in (50, 99)}
    program.communicate("\n", timeout=60)

    (steps,) = json.loads(run(tmp_path / "logs").ours("summary", "--json"))["steps"]
    assert (count, total) == ([500], [pytest.approx(steps["total_ps"] / 1e12, rel=0.01)])
    bounds = [float(bound) for bound in re.findall(rb'span="request",le="([^"]+)"', page)]
    for percent, theirs in quantiles.items():
        assert abs(bisect_left(bounds, theirs) - bisect_left(bounds, steps[f"p{percent}_ps"] / 1e12)) <= 1
