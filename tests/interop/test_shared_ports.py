"""One port serves all the processes and libraries of a Python server."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from python_host import CALLS
from test_families import HOST, Logs, work

PATIENCE_S = 120
SHAPES = [("fork", "records"), ("fork", "does not"), ("spawn", "records"), ("spawn", "does not")]


@pytest.fixture
def logs(tmp_path, option):
    return Logs(tmp_path, option)


class Server:
    def __init__(self, process):
        self.process = process
        self.greeting = process.stdout.readline().split()
        assert self.greeting[0] == "ready"

    def tell(self, line=""):
        """Returns the workers' ids once they have done what the line says."""
        print(line, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().split()

    def next_address(self):
        notice = next(line for line in self.process.stderr if "serving" in line or "waiting for captures" in line)
        return re.search(r"127.0.0.1:\d+", notice)[0]


@contextmanager
def running(logs, arguments, **variables):
    """A server that hangs is killed with its workers, which ends every wait for its output."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    environment = logs.environment(variables)
    arguments = ["timeout", "--signal=KILL", str(PATIENCE_S), *arguments]
    with subprocess.Popen(arguments, env=environment, cwd=logs.root, text=True, **pipes) as process:
        yield Server(process)
    assert process.returncode == 0


def serving(logs, shape, **variables):
    return running(logs, [sys.executable, "-B", HOST, "serve", *shape], **variables)


def eventually(look):
    began = time.monotonic()
    while not (found := look()):
        assert time.monotonic() - began < PATIENCE_S
        time.sleep(0.01)
    return found


def holder_among(workers):
    return eventually(lambda: next((worker for worker in workers if "metrics" in dict(threads(worker))), None))


def threads(process):
    """Pairs of a name and a state, which is S for asleep."""
    found = []
    for file in Path(f"/proc/{process}/task").glob("*/stat"):
        with suppress(OSError):
            found.append(re.search(r"\((.*)\) (.)", file.read_text()).groups())
    return found


def is_capturing(process):
    """Whether both libraries have started their sessions, and wait for the end."""
    found = threads(process)
    return [name for name, _ in found].count("span-totals") == 2 and all(state == "S" for _, state in found)


@contextmanager
def capturing(logs, server, workers):
    """Waits until the main process and these workers record, and ends the capture early after the block."""
    arguments = [logs.option("--command"), "capture", server.next_address(), "--duration", "5m", "-o", "logs"]
    with subprocess.Popen(arguments, cwd=logs.root) as capture:
        try:
            eventually(lambda: all(is_capturing(process) for process in [server.greeting[1], *workers]))
            yield
        finally:
            capture.send_signal(signal.SIGINT)
    assert capture.returncode == 0


def scrape(address):
    """The counts of spans by name, and the page."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}/metrics") as answer:
        page = answer.read().decode()
    subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=True)
    series = [line.rsplit(" ", 1)[0] for line in page.splitlines() if not line.startswith("#")]
    assert len(set(series)) == len(series)
    counts = Counter()
    for span, count in re.findall(r'span_seconds_count{span="(\w+)".* (\d+)', page):
        counts[span] += int(count)
    return dict(counts), page


@pytest.mark.parametrize("shape", SHAPES, ids=" ".join)
def test_the_page_has_every_workers_spans(logs, shape):
    with serving(logs, shape, METRICS=0, METRICS_SPANS="route,encode") as server:
        server.tell()
        server.tell()
        assert scrape(server.next_address())[0] == work(6 + (shape[1] == "records"))


def test_a_programs_counter_is_not_counted_again_by_its_workers(logs):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = [logs.option("--family-program"), "serving workers"]
    with running(logs, arguments, METRICS=port, METRICS_SPANS="request") as server:
        assert [server.process.stdout.readline() for _ in range(2)] == ["ready\n"] * 2
        counts, page = scrape(server.next_address())
    assert counts == {"request": 3}
    assert sorted(re.findall(r"\njobs_done_total.* (\d+)", page)) == ["1", "1", "1001"]


def test_a_worker_takes_over_the_port_and_a_stopped_one_is_counted(logs):
    with serving(logs, ("fork", "does not"), METRICS=0, METRICS_SPANS="route,encode") as server:
        workers = server.tell()
        server.next_address()
        workers = server.tell(workers.index(holder_among(workers)))
        address = server.next_address()
        assert scrape(address)[0] == work(2)

        other = int(workers[1 - workers.index(holder_among(workers))])
        os.kill(other, signal.SIGSTOP)
        try:
            eventually(lambda: all(state == "T" for _, state in threads(other)))
            counts, page = scrape(address)
        finally:
            os.kill(other, signal.SIGCONT)
        assert counts == {"route": 1, "encode": CALLS} and "\ntracewright_silent_processes 2\n" in page


@pytest.mark.parametrize("shape", SHAPES, ids=" ".join)
def test_a_snapshot_has_every_workers_spans(logs, shape):
    with serving(logs, shape, LISTEN=0, RING="rings") as server:
        server.tell()
        logs.command("snapshot", server.next_address(), "-o", "logs")
    assert logs.counts() == work(3 + (shape[1] == "records"))


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.parametrize("are_warm", [False, True], ids=["idle until then", "warm"])
def test_a_capture_has_every_workers_spans(logs, method, are_warm):
    with serving(logs, (method, "records"), LISTEN=0) as server:
        workers = server.tell() if are_warm else []
        with capturing(logs, server, workers):
            server.tell()
    assert logs.counts() == work(3)


def test_a_capture_says_that_a_worker_ended_during_it(logs):
    with serving(logs, ("fork", "records"), LISTEN=0) as server:
        workers = server.tell()
        with capturing(logs, server, workers):
            server.tell(0)
            server.tell()
    assert logs.counts() == work(2)
    assert "lacks 2 of the program's workers and libraries" in logs.json("summary")["hosts"][0]["warnings"][0]
