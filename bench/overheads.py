"""Measures what Troupe adds to the arithmetic: messages, each interface, starting and idling.

It needs the build's targets `step_bench` and `api_bench`.
"""

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from example import DATA, ROOT, TROUPE, run_command
from troupe_runner import node_command

BATCHES = 1500
# As in step_bench, since the time depends on how sparse the gradients become.
SETTINGS = ["data.augment=", "train.schedule=constant", "train.optimizer.lr=0.01"]


def bare_loops() -> float:
    """Each has parameters of its own, and the rate of its median step."""
    command = [str(ROOT / "build/bin/step_bench"), DATA, "--nets", "small", "--precisions", "fp32"]
    command += ["--warm-up", "0", "--steps", str(BATCHES // 2)]
    loops = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    return sum(float(loop.communicate()[0].split()[-3]) for loop in loops)


def train(out: Path, mode: str, settings: list[str], program: str = TROUPE) -> None:
    limits = [f"train.max_batches={BATCHES}", "train.precision=fp32"]
    command = run_command("mnist-small", mode, out, [*SETTINGS, *limits, *settings])
    subprocess.run([program, *command[1:]], check=True, capture_output=True)


def rate(mode: str, settings: list[str], program: str = TROUPE) -> float:
    with tempfile.TemporaryDirectory(prefix="troupe-bench-") as out:
        train(Path(out), mode, settings, program)
        return float(json.loads(Path(out, "summary.json").read_text())["samples_per_second"])


def compare_interfaces(folder: Path) -> None:
    onnx = folder / "small.onnx"
    train(folder / "new", "threads", ["train.max_batches=1"])
    subprocess.run(
        [TROUPE, "export", folder / "new", "--onnx", onnx], check=True, capture_output=True
    )
    api = str(ROOT / "build/bin/api_bench")
    ways: dict[str, Callable[[], float]] = {
        "two bare loops": bare_loops,
        "a job file": partial(rate, "threads", []),
        "the C++ API": partial(rate, "threads", ["model={type: small}"], api),
        "ONNX": partial(rate, "threads", [f"model={{onnx: {onnx}}}"]),
        "`processes` mode": partial(rate, "processes", []),
    }
    turns = [[way() for way in ways.values()] for _ in range(3)]
    rates = [statistics.median(own) for own in zip(*turns, strict=True)]
    for name, median in zip(ways, rates, strict=True):
        print(f"{name}: {median:,.0f} samples a second, {median / rates[0]:.0%}", flush=True)


def seconds_to_train(mode: str) -> float:
    """Up to the first record of training, which comes up to 50 ms after the first step."""
    with tempfile.TemporaryDirectory(prefix="troupe-bench-") as out:
        started = time.time()
        train(Path(out), mode, ["train.max_batches=50"])
        records = map(json.loads, Path(out, "metrics.jsonl").read_text().splitlines())
        return float(next(one["time"] for one in records if one["kind"] == "train")) - started


def cpu_seconds(pid: int) -> float:
    counters = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(counter.read_text().split()[0]) for counter in counters) / 1e9


def print_idle_shares(folder: Path, role: str) -> None:
    """Of the coordinator and one other node, while the job waits for the rest."""
    seconds = 5
    folder.mkdir()
    roles = ("coordinator", role)
    job = [str(ROOT / "examples/mnist-small.yaml"), "--set", f"data.dir={DATA}"]
    node = node_command(Path(TROUPE), [*job, "--out", str(folder / "out")], folder)
    with ExitStack() as cleanup:
        quiet = subprocess.DEVNULL
        nodes = [
            subprocess.Popen([*node, "--role", one], stdout=quiet, stderr=quiet) for one in roles
        ]
        for process in nodes:
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
        time.sleep(5)  # The coordinator waits for more nodes before it lets these read the data.
        before = [cpu_seconds(process.pid) for process in nodes]
        time.sleep(seconds)
        for one, process, earlier in zip(roles, nodes, before, strict=True):
            if process.poll() is not None:
                raise SystemExit(f"the {one} has ended")
            print(f"an idle {one}: {(cpu_seconds(process.pid) - earlier) / seconds:.2%} of a core")


def main() -> None:
    for mode in ("threads", "processes"):
        seconds = statistics.median(seconds_to_train(mode) for _ in range(5))
        print(f"from the start to training, in {mode} mode: {seconds:.2f} s", flush=True)
    with tempfile.TemporaryDirectory(prefix="troupe-bench-") as folder:
        for role in ("worker", "shard"):
            print_idle_shares(Path(folder, role), role)
        compare_interfaces(Path(folder))


if __name__ == "__main__":
    main()
