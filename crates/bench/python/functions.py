"""Sets the functions that Tracewright finds in the demo's language model beside those that `perf` finds.

Both sample the same requests of one process. Tracewright charges the kernel's time to the function that called the
kernel, so each of perf's samples counts for its innermost function in user code.

perf samples the CPUs, and only the server's samples are read. Attached to a process, perf would stop and start a timer
at each context switch. In a virtual machine that is slow, and it is CPU time of the server's that perf cannot see.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import tempfile
import time
import urllib.request
from collections import defaultdict
from pathlib import Path

HZ = 199
REQUESTS = 3
UNNAMED = " (no symbol)"


def generate(address: str) -> None:
    body = json.dumps({"prompt": "Write a long story about a lighthouse.", "max_tokens": 80}).encode()
    request = urllib.request.Request(f"http://{address}/generate", body, {"content-type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        response.read()


def record(server_command: list[str], folder: Path) -> int:
    """Returns the server's process id.

    Every request is over the recorder's limit, and they all fit in its ring, so the last snapshot has them all.
    """
    arguments = [*server_command, "--logdir", str(folder), "--slow", "500ms"]
    environment = {**os.environ, "TRACEWRIGHT_SAMPLE_HZ": str(HZ)}
    with subprocess.Popen(arguments, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            address = server.stdout.readline().split()[-1]
            perf = ["perf", "record", "--quiet", "--event=cpu-clock", "--freq=997", "-g", "--all-cpus"]
            with subprocess.Popen([*perf, f"--output={folder}/perf.data"]) as recording:
                time.sleep(1)
                for _ in range(REQUESTS):
                    generate(address)
                recording.send_signal(signal.SIGINT)
            time.sleep(2)
        finally:
            server.kill()
    return server.pid


def output(*arguments: str, given: str | None = None) -> str:
    return subprocess.run(arguments, input=given, check=True, stdout=subprocess.PIPE, text=True).stdout


def plain(name: str) -> str:
    """The C library has several names for a function, such as `open` and `__GI___libc_open`, and perf prefers another."""
    return re.sub(r"^(__GI_)?_*(libc_)?|64$", "", name) if "::" not in name else name


def shares_by_perf(folder: Path, pid: int) -> defaultdict[str, float]:
    """Tracewright's own threads are left out, since it does not sample them."""
    selection = [f"--pid={pid}", "--fields=comm,ip,sym,dso"]
    script = output("perf", "script", "--no-demangle", *selection, f"--input={folder}/perf.data")
    names = []
    for sample in script.strip().split("\n\n"):
        thread, *frames = sample.splitlines()
        in_user_code = [frame.split(maxsplit=2) for frame in frames if int(frame.split()[0], 16) < 1 << 63]
        if in_user_code and thread.strip() not in ("samplers", "slow-samplers", "flight-recorder"):
            _, symbol, module = in_user_code[0]
            names.append(Path(module.strip("()")).name + UNNAMED if symbol == "[unknown]" else symbol.split("@")[0])
    shares: defaultdict[str, float] = defaultdict(float)
    for name in output("c++filt", "--no-verbose", given="\n".join(names)).splitlines():
        shares[plain(name)] += 1 / len(names)
    return shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", help="the tracewright binary")
    parser.add_argument("server", nargs=argparse.REMAINDER, help="the demo, with its options")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        pid = record(options.server, Path(folder))
        theirs = shares_by_perf(Path(folder), pid)
        summary = json.loads(output(options.command, "summary", folder, "--inside", "step", "--json"))

    ours: defaultdict[str, float] = defaultdict(float)
    for function in summary["functions"]:
        module, is_unnamed, _ = function["name"].partition("+0x")
        ours[module + UNNAMED if is_unnamed else plain(module)] += function["self_share"]
    largest = sorted(ours.keys() | theirs.keys(), key=lambda name: -max(ours[name], theirs[name]))[:10]
    print("| Tracewright | perf | function |\n|--:|--:|---|")
    for name in largest:
        print(f"| {ours[name]:.1%} | {theirs[name]:.1%} | {name} |")
    (inside,) = summary["inside"]
    difference = 100 * max(abs(ours[name] - theirs[name]) for name in largest)
    print(f"\ngreatest difference: {difference:.1f} points, for a target of at most 3")
    print(f"stacks that reach their thread's root: {1 - inside['cut_share']:.1%}, for a target of at least 95%")
    print(f"samples: {inside['samples']}, of which {inside['inferred_share']:.1%} are inferred")
    print(f"in no span, with the loading of the model: {inside['unassigned_samples']}; lost: {inside['lost_samples']}")


if __name__ == "__main__":
    main()
