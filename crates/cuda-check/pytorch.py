"""Sets Tracewright's tracer beside PyTorch's profiler, on the same work and the same GPU.

Run it in the folder that `cargo xtask cuda-check` makes, with a Python that has PyTorch. Each tracer gets a process of
its own, since CUPTI serves one at a time and slows a process for good. The cost is set against that process's own
speed before tracing began.
"""

import ctypes
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

HERE = Path(__file__).resolve().parent
LIMIT, OURS = "CUPTI alone", "Tracewright"
DEFAULT, KERNELS_ONLY = "PyTorch's profiler", "PyTorch's, CUDA alone"
ROUNDS = 3
# The shape of GPT-2 small, with random weights.
LAYERS, WIDTH, HEADS, VOCABULARY, TOKENS = 12, 768, 12, 50257, 64


def random_weights(*shape: int) -> torch.Tensor:
    return torch.randn(*shape, device="cuda", dtype=torch.float16) * 0.02


def make_decoder() -> Callable[[], None]:
    """Returns a function that generates `TOKENS` tokens, one at a time and with a cache."""
    embedding = random_weights(VOCABULARY, WIDTH)
    shapes = [(3 * WIDTH, WIDTH), (WIDTH, WIDTH), (4 * WIDTH, WIDTH), (WIDTH, 4 * WIDTH)]
    layers = [[random_weights(*shape) for shape in shapes] for _ in range(LAYERS)]
    caches = [random_weights(2, 1, HEADS, TOKENS, WIDTH // HEADS) for _ in range(LAYERS)]

    def generate() -> None:
        token = 0
        for position in range(TOKENS):
            state = embedding[token][None]
            for (attend, mix, widen, narrow), cache in zip(layers, caches, strict=True):
                parts = functional.linear(functional.layer_norm(state, [WIDTH]), attend).view(3, 1, HEADS, 1, -1)
                cache[:, :, :, position : position + 1] = parts[1:]
                attended = functional.scaled_dot_product_attention(parts[0], *cache[:, :, :, : position + 1])
                state = state + functional.linear(attended.reshape(1, WIDTH), mix)
                wide = functional.gelu(functional.linear(functional.layer_norm(state, [WIDTH]), widen))
                state = state + functional.linear(wide, narrow)
            token = int(functional.linear(state, embedding).argmax())

    return generate


def nanos_of_a_launch() -> float:
    """The median over bursts of one small operation, which launches one kernel."""
    values, bursts = torch.zeros(16, device="cuda"), []
    for _ in range(100):
        began = time.perf_counter_ns()
        for _ in range(200):
            values.add_(1)
        bursts.append((time.perf_counter_ns() - began) / 200)
        torch.cuda.synchronize()
    return statistics.median(bursts)


def tokens_a_second(generate: Callable[[], None]) -> float:
    rates = []
    for _ in range(5):
        began = time.perf_counter()
        generate()
        rates.append(TOKENS / (time.perf_counter() - began))
    return statistics.median(rates)


@contextmanager
def tracing(tracer: str, folder: Path | None) -> Iterator[None]:
    """Leaves the trace in `folder`, if there is one."""
    library = ctypes.CDLL(str(HERE / "libtracewright_cuda_check.so"))
    if tracer == LIMIT:
        library.start_bare()
        yield
    elif tracer == OURS:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ.update(TRACEWRIGHT_CUDA="1", TRACEWRIGHT_DIR=str(folder or scratch))
            library.start()
            yield
            library.stop()
    else:
        kinds = torch.profiler.ProfilerActivity
        with torch.profiler.profile(activities=[kinds.CUDA] + [kinds.CPU] * (tracer == DEFAULT)) as profiler:
            yield
        if folder:
            profiler.export_chrome_trace(str(folder / "trace.json"))


def measure(tracer: str, folder: Path) -> None:
    torch.manual_seed(0)
    generate = make_decoder()
    generate()
    nanos_of_a_launch()
    figures = {"off": [nanos_of_a_launch(), tokens_a_second(generate)]}
    with tracing(tracer, folder):
        generate()
    with tracing(tracer, None):
        figures["on"] = [nanos_of_a_launch(), tokens_a_second(generate)]
        # PyTorch's profiler would take long over a trace that nobody reads.
        print(json.dumps(figures), flush=True)
        if tracer != OURS:
            os._exit(0)


def output_of(*arguments: str | Path) -> Any:
    ran = subprocess.run(arguments, capture_output=True, text=True, check=False)
    if ran.returncode != 0:
        sys.exit(f"{arguments} failed: {ran.stderr}")
    return json.loads(ran.stdout)


def work_in(folder: Path) -> tuple[list[int], int]:
    """How often each kernel or copy ran, and the GPU's busy time. The two tracers spell names differently."""
    summary = output_of(HERE / "tracewright", "summary", folder, "--by", "name", "--json")
    (plane,) = [plane for plane in summary["planes"] if plane["name"] == "/device:GPU:0"]
    return sorted(row["count"] for row in plane["rows"]), summary["devices"][0]["busy_ps"]


def compare() -> bool:
    costs: dict[str, list[list[float]]] = {tracer: [] for tracer in (LIMIT, OURS, DEFAULT, KERNELS_ONLY)}
    work: dict[str, list[tuple[list[int], int]]] = {tracer: [] for tracer in costs}
    for tracer in list(costs) * ROUNDS:
        with tempfile.TemporaryDirectory() as folder:
            figures = output_of(sys.executable, __file__, tracer, folder)
            if tracer != LIMIT:
                work[tracer].append(work_in(Path(folder)))
        (launch_off, rate_off), (launch_on, rate_on) = figures["off"], figures["on"]
        costs[tracer].append([launch_off, launch_on - launch_off, rate_off, 100 * (rate_on / rate_off - 1)])

    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; medians of {ROUNDS} processes")
    added = {}
    for tracer, rounds in costs.items():
        launch, added[tracer], rate, change = map(statistics.median, zip(*rounds, strict=True))
        each = ", ".join(f"{figures[1]:.0f}" for figures in rounds)
        print(f"{tracer:<22} a launch of {launch:.0f} ns takes {added[tracer]:.0f} more ({each});", end=" ")
        print(f"{rate:.0f} tokens a second change by {change:+.1f}%")
    counts = [work[tracer][0][0] for tracer in (OURS, DEFAULT)]
    busy = [statistics.median(busy for _, busy in work[tracer]) for tracer in (OURS, DEFAULT)]
    share = added[OURS] / added[DEFAULT]
    found = [f"{sum(each)} of {len(each)} names" for each in counts]
    verdicts = [
        (counts[0] == counts[1], f"kernels: {found[0]}, and PyTorch's has {found[1]}"),
        (abs(busy[0] / busy[1] - 1) <= 0.05, f"busy: {busy[0] / 1e9:.2f} ms, and PyTorch's has {busy[1] / 1e9:.2f}"),
        (share <= 0.5, f"cost: {share:.2f} of what PyTorch's profiler adds to a launch"),
    ]
    for has_passed, words in verdicts:
        print("pass " if has_passed else "FAIL ", words)
    ours, least = (added[tracer] / added[KERNELS_ONLY] for tracer in (OURS, LIMIT))
    print(f"Of what PyTorch's adds without the CPU's operations, ours is {ours:.2f}, and CUPTI alone {least:.2f}.")
    return all(has_passed for has_passed, _ in verdicts)


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(sys.argv[1], Path(sys.argv[2]))
    else:
        sys.exit(not compare())
