"""Programs that use the stand-in for a GPU. `cuda_host.py LIBRARY CASE ARGUMENT...` runs one, traced by that library."""

import ctypes
import gzip
import json
import sys
import time
from contextlib import contextmanager
from ctypes import c_uint64
from itertools import groupby
from pathlib import Path

KERNEL, COPY, PEER_COPY, FILL = 10, 1, 22, 2
MILLISECOND = 1_000_000

ours = ctypes.CDLL(sys.argv[1])


@contextmanager
def span(name=None, step=None):
    ours.enter(name.encode()) if name else ours.enter_step(c_uint64(step))
    yield
    ours.leave()


def gpu():
    return ctypes.CDLL("libcuda.so.1")


def stage(name, start, nanos, kind=KERNEL, device=0, stream=7):
    gpu().stand_in_stage(kind, name.encode(), device, stream, c_uint64(start), c_uint64(nanos))


def call(function, until=0):
    gpu().stand_in_call(function.encode(), c_uint64(until))


def run(name, nanos, waits=True):
    """The work starts a moment after it is staged, so that it cannot seem to come before its launch."""
    start = time.time_ns() + MILLISECOND
    stage(name, start, nanos)
    call("cuLaunchKernel")
    if waits:
        call("cuStreamSynchronize", start + nanos)


def no_gpu():
    with span("request"):
        pass


def one_kernel():
    with span("request"):
        run("gemm", 1000)


def trace(path):
    """Makes every launch of a PyTorch trace at once, and has the work run as it did there."""
    kinds = {"kernel": KERNEL, "gpu_memcpy": COPY, "gpu_memset": FILL}
    events = json.loads(gzip.decompress(Path(path).read_bytes()), parse_float=str)["traceEvents"]
    work = sorted((event for event in events if event.get("cat") in kinds), key=lambda it: it["args"]["correlation"])

    def nanos(micros):
        whole, _, fraction = str(micros).partition(".")
        return int(whole + fraction.ljust(3, "0"))

    shift = time.time_ns() + 1000 * MILLISECOND - min(nanos(event["ts"]) for event in work)
    with span(step=0), span("model"):
        for _, launched in groupby(work, key=lambda it: it["args"]["correlation"]):
            launched = list(launched)
            for event in launched:
                place = {key: event["args"][key] for key in ("device", "stream")}
                stage(event["name"], nanos(event["ts"]) + shift, nanos(event["dur"]), kinds[event["cat"]], **place)
            call("cuGraphLaunch" if len(launched) > 1 else "cuLaunchKernel")
        call("cuCtxSynchronize", max(nanos(event["ts"]) + nanos(event["dur"]) for event in work) + shift)


def recording(path):
    """Makes the calls of a recording from a real GPU, and delivers its records as they were but for their times."""
    recorded = json.loads(Path(path).read_text())
    (name,) = recorded["names"].values()
    records = [bytes.fromhex(record) for buffer in recorded["buffers"] for record in buffer]
    shift = time.time_ns() + 500 * MILLISECOND - recorded["callbacks"][0]["nanos"]
    for entry in recorded["callbacks"][::2]:
        for record in records:
            at = 92 if record[0] == KERNEL else 44
            if int.from_bytes(record[at : at + 4], "little") == entry["correlation"]:
                gpu().stand_in_stage_raw(record, c_uint64(len(record)), name.encode(), c_uint64(shift))
        call(entry["function"])
    call("cuCtxSynchronize", recorded["callbacks"][-1]["nanos"] + shift)


def faults():
    with span("late"):
        run("late", 250 * MILLISECOND, waits=False)
    with span("behind"):
        stage("peer", time.time_ns() + MILLISECOND, 1000, PEER_COPY, device=1)
        call("cuMemcpyPeer", time.time_ns() + 300 * MILLISECOND)
    stage("from another day", time.time_ns() - 86_400_000 * MILLISECOND, 1000)
    call("cuLaunchKernel")
    call("cuMemAlloc_v2")
    run("stuck", 3_600_000 * MILLISECOND, waits=False)
    run("after", 1000)
    gpu().stand_in_drop_next(c_uint64(3))
    for _ in range(3):
        run("dropped", 1000)


def slow_kernel():
    for step in range(20):
        with span(step=step):
            for layer in ("attention", "mlp"):
                with span(layer):
                    run(f"{layer}_kernel", (200 if (step, layer) == (13, "mlp") else 1) * MILLISECOND)


def slow_kernel_long_ago():
    """The spans around the slow step take several times a budget of 1 MiB."""
    with span(step=100):
        pass
    for part in range(5):
        if part == 2:
            slow_kernel()
        for _ in range(50_000):
            with span("filler"):
                pass


def graphs(steps):
    """Each step launches 1,000 kernels."""
    for step in range(int(steps)):
        with span(step=step):
            start = time.time_ns() + MILLISECOND
            for index in range(1000):
                stage("node", start + 100 * index, 100)
            call("cuGraphLaunch", start + 100_000)


def behind_a_kernel_that_never_ends():
    run("persistent", 3_600_000 * MILLISECOND, waits=False)
    most_buffers, launches = 0, 0
    while gpu().stand_in_buffers() >= most_buffers:
        most_buffers = gpu().stand_in_buffers()
        assert most_buffers < 1000
        with span("layer"):
            for _ in range(1000):
                run("kernel", 10, waits=False)
        launches += 1000
    print(launches)


def incident_behind_a_stuck_kernel(log_dir):
    """The work that follows the slow step would fill the ring twice before that step's snapshot has been saved."""
    with span("slow"):
        run("stuck", 3_600_000 * MILLISECOND, waits=False)
        run("incident", 60 * MILLISECOND)
    while not list(Path(log_dir).glob("plugins/profile/*_snapshot")):
        graphs(1)


def long_kernel_from_before_the_history():
    start = time.time_ns()
    run("long", 1000 * MILLISECOND, waits=False)
    while time.time_ns() < start + 900 * MILLISECOND:
        with span("x" * 1000):
            pass


def taken_over():
    one_kernel()
    gpu().stand_in_take_over_buffers()
    one_kernel()


def serve():
    print("ready", flush=True)
    while True:
        one_kernel()


assert ours.start()
globals()[sys.argv[2]](*sys.argv[3:])
ours.stop()
