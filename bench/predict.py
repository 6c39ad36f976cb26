"""Compares the throughput that a simulation predicts with that of real runs.

The step and update times come from a run with one worker, as docs/simulation.md describes.
"""

import json
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from example import run_command

ROUNDS = 3
BATCHES = 500
EXAMPLES = ("mnist-small", "mnist", "fashion-mnist")
CLUSTERS = ((1, 2, "async"), (2, 1, "async"), (2, 2, "async"), (2, 1, "sync"))


def summary_of(example: str, mode: str, settings: list[str]) -> Any:
    settings = [f"train.max_batches={BATCHES}", *settings]
    with tempfile.TemporaryDirectory(prefix="troupe-bench-") as folder:
        command = run_command(example, mode, Path(folder), settings)
        subprocess.run(command, check=True, capture_output=True)
        return json.loads(Path(folder, "summary.json").read_text())


def predicted_over_real(example: str, cluster: list[str]) -> float:
    seconds = summary_of(example, "threads", ["cluster.workers=1"])["work"]["worker_seconds"]
    scenario = {
        "arithmetic": False,
        "step_ms": 1000 * seconds["compute"] / BATCHES,
        "update_ms": 1000 * seconds["push"] / BATCHES,
        # Threads share their memory.
        "latency_ms": 0,
        "bandwidth_gbps": 1e6,
    }
    predicted = summary_of(example, "simulate", [*cluster, f"simulate={json.dumps(scenario)}"])
    real = summary_of(example, "threads", cluster)
    return float(predicted["samples_per_second"] / real["samples_per_second"])


def main() -> None:
    for example in EXAMPLES:
        for workers, shards, consistency in CLUSTERS:
            cluster = [f"cluster.workers={workers}", f"cluster.shards={shards}"]
            cluster.append(f"train.consistency={consistency}")
            ratio = statistics.median(predicted_over_real(example, cluster) for _ in range(ROUNDS))
            print(f"{example}, {workers} workers, {shards} shards, {consistency}: {ratio - 1:+.0%}")


if __name__ == "__main__":
    main()
