"""Measures how long training pauses for a killed worker, a killed shard and a 1 GB checkpoint.

Each job has one worker, so that nothing hides the pause. The figures come from its timeline.
"""

import argparse
import itertools
import json
import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from example import run_command

# 83.4 million parameters, which with Adam's two moments are 1 GB.
LARGE_MODEL = "[flatten, {dense: 8750}, relu, {dense: 8750}, relu, {dense: 10}]"

Span = tuple[str, float, float]  # A phase, its start and its length, in seconds.


def spans_of(mode: str, settings: list[str], disturb: Callable[[Path], None]) -> list[Span]:
    with tempfile.TemporaryDirectory(prefix="troupe-bench-") as folder:
        out = Path(folder, "out")
        command = run_command("fashion-mnist", mode, out, ["cluster.workers=1", *settings])
        command.append("--timeline")
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as job:
            disturb(out)
            said = job.communicate()[0].decode()
        if job.returncode != 0:
            raise SystemExit(said)
        events = json.loads((out / "timeline.json").read_text())
    return [(e["name"], e["ts"] / 1e6, e["dur"] / 1e6) for e in events if e["ph"] == "X"]


def pause_after_killing(role: str) -> float:
    """The longest time between the starts of two steps."""

    def kill(out: Path) -> None:
        deadline = time.monotonic() + 60
        while not any(out.glob("checkpoints/*.manifest")) and time.monotonic() < deadline:
            time.sleep(0.05)
        nodes = json.loads((out / "nodes.json").read_text())
        os.kill(next(node["pid"] for node in nodes if node["role"] == role), signal.SIGKILL)

    spans = spans_of("processes", ["train.epochs=1", "checkpoint.every_seconds=1"], kill)
    starts = [start for phase, start, _ in spans if phase == "compute"]
    return max(later - earlier for earlier, later in itertools.pairwise(starts))


def pause_for_checkpoint() -> float:
    """The longest time in which the worker has nothing to compute or push."""
    settings = [f"model.layers={LARGE_MODEL}", "train.max_batches=60", "checkpoint.every_seconds=3"]
    spans = spans_of("threads", settings, lambda _: None)
    last_push = max(index for index, (phase, _, _) in enumerate(spans) if phase == "push")
    groups = itertools.groupby(spans[:last_push], lambda span: span[0] in ("wait", "pull"))
    pauses = [sum(length for _, _, length in group) for is_idle, group in groups if is_idle]
    return max(pauses[1:])  # The first is the job's start.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    measures: dict[str, Callable[[], float]] = {
        "a killed worker": lambda: pause_after_killing("worker"),
        "a killed shard": lambda: pause_after_killing("shard"),
        "a checkpoint of 1 GB": pause_for_checkpoint,
    }
    for name, measure in measures.items():
        pauses = [measure() for _ in range(rounds)]
        print(f"{name}: median {statistics.median(pauses):.3f} s, longest {max(pauses):.3f} s")


if __name__ == "__main__":
    main()
