"""Python programs that use our two extensions. The first argument names one, and the others are its own."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

CALLS = 50
TASKS = 12
STEPS = 8


def work(task: int) -> int:
    import router
    import tokenizer

    router.route(0.001)
    return sum(len(tokenizer.encode("a b c")) for _ in range(CALLS)) + task


def libraries() -> None:
    import router
    import tokenizer

    for number in range(STEPS):
        print(router.serve(number, lambda: sum(len(tokenizer.encode("a bb")) for _ in range(CALLS))))
    print(signal.getsignal(signal.SIGINT) is signal.default_int_handler, signal.getsignal(signal.SIGTERM))


def pool(method: str, parent: str = "records") -> None:
    """Leaving the block ends the workers with SIGTERM."""
    if parent == "records":
        work(0)
    with multiprocessing.get_context(method).Pool(3) as workers:
        print(workers.map(work, range(TASKS), chunksize=1))


def serve(method: str, parent: str = "records") -> None:
    """Starts three idle workers. Each line of input has every one do a task, or ends the worker that it numbers."""
    if parent == "records":
        work(0)
    multiprocessing.set_start_method(method)
    workers = []
    for _ in range(3):
        ours, theirs = multiprocessing.Pipe()
        workers.append((multiprocessing.Process(target=work_when_told, args=(theirs,), daemon=True), ours))
        workers[-1][0].start()
    print("ready", os.getpid(), flush=True)
    for line in sys.stdin:
        if line.strip().isdigit():
            worker, _ = workers.pop(int(line))
            worker.kill()
            worker.join()
        else:
            for _, pipe in workers:
                pipe.send(0)
                pipe.recv()
        print(*(worker.pid for worker, _ in workers), flush=True)


def work_when_told(pipe: Connection) -> None:
    while True:
        pipe.send(work(pipe.recv()))


def ending(how: str) -> None:
    print(work(0), flush=True)
    if how == "_exit":
        os._exit(3)
    if how == "exception":
        raise RuntimeError("the end")
    # A shell's background job starts with SIGINT ignored, and Python then sets no handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.kill(os.getpid(), getattr(signal, how))
    time.sleep(60)


def elsewhere() -> None:
    work(0)
    os.makedirs("other", exist_ok=True)
    os.chdir("other")
    pool("spawn", "does not")


def again(times: str) -> None:
    work(0)
    if int(times) > 1:
        os.execv(sys.executable, [sys.executable, "-B", __file__, "again", str(int(times) - 1)])


def killed() -> None:
    libraries()
    ending("SIGKILL")


def many(count: str) -> None:
    import tokenizer

    for _ in range(int(count)):
        tokenizer.encode("")
    os._exit(0)


def with_jax(folder: str, python_tracer: str = "1") -> None:
    import jax
    import router
    import tokenizer

    def beside() -> None:
        for _ in range(STEPS):
            with jax.profiler.TraceAnnotation("beside"):
                router.back_off(0.003)

    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = int(python_tracer)
    with jax.profiler.trace(folder, profiler_options=options):
        other = threading.Thread(target=beside)
        other.start()
        for number in range(STEPS):
            with jax.profiler.StepTraceAnnotation("train", step_num=number):
                for _ in range(CALLS):
                    with jax.profiler.TraceAnnotation("tokenize"):
                        tokenizer.encode("a b c")
                print(jax.numpy.ones(64).sum())
        other.join()


def with_onnx_runtime(folder: str, where: str = "inside") -> None:
    import numpy
    import onnxruntime
    import router
    from onnx import TensorProto, helper

    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [128, 128]) for name in "xy")
    nodes = [helper.make_node("MatMul", ["x", "x"], ["p"], name="square"), helper.make_node("Relu", ["p"], ["y"])]
    graph = helper.make_graph(nodes, "graph", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, f"{folder}/ort"
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    inputs = {"x": numpy.ones((128, 128), "f")}
    session.run(None, inputs)
    for number in range(STEPS):
        if where == "inside":
            print(router.serve(number, lambda: session.run(None, inputs))[0].sum())
        else:
            router.route(0.002)
            session.run(None, inputs)
    session.end_profiling()


class Texts:
    def __len__(self) -> int:
        return TASKS

    def __getitem__(self, index: int) -> int:
        return work(index)


def data_loader(method: str) -> None:
    from torch.utils.data import DataLoader

    work(0)
    for _ in range(2):
        print(list(DataLoader(Texts(), batch_size=3, num_workers=2, multiprocessing_context=method)))


def with_pytorch(folder: str) -> None:
    import tokenizer
    import torch

    def add_tokens(x: torch.Tensor) -> torch.Tensor:
        return x + len(tokenizer.encode("a b c"))

    encode = torch.library.custom_op("demo::encode", add_tokens, mutates_args=(), schema="(Tensor x) -> Tensor")
    schedule = torch.profiler.schedule(wait=0, warmup=1, active=STEPS, repeat=1)
    with torch.profiler.profile(schedule=schedule) as profile:
        for step in range(STEPS + 1):
            for _ in range(CALLS if step else 0):
                with torch.profiler.record_function("tokenize"):
                    tokenizer.encode("a b c")
            if step:
                print(encode(torch.ones(2)))
            profile.step()
    profile.export_chrome_trace(f"{folder}/torch.json")


if __name__ == "__main__":
    host: Callable[..., None] = globals()[sys.argv[1]]
    host(*sys.argv[2:])
