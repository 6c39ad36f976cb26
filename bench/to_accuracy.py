"""Times whole runs of Troupe and PyTorch, in turns, that take the small net to 99% on MNIST."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from example import ROOT, run_command
from peer_runner import peer_environment
from workloads import CPU_PRECISIONS

EPOCHS = 2  # The fewest that reach 99%.
TORCH_WORKERS = {"PyTorch, 1 process": 1, "PyTorch Hogwild, 2 processes": 2}


def accuracy_of(setup: str, data: Path, precision: str, seed: int) -> float:
    if setup in TORCH_WORKERS:
        arguments = [ROOT / "bench/torch_mnist.py", data, precision, EPOCHS, TORCH_WORKERS[setup]]
        command = [sys.executable, *map(str, arguments), str(seed)]
        return float(subprocess.check_output(command, env=peer_environment()))
    train = {"epochs": EPOCHS, "precision": precision, "seed": seed}
    settings = [f"data.dir={data}", *(f"train.{key}={value}" for key, value in train.items())]
    with tempfile.TemporaryDirectory(prefix="troupe-bench-") as out:
        command = run_command("mnist-small", "threads", Path(out), settings)
        subprocess.run(command, check=True, capture_output=True)
        return float(json.loads(Path(out, "summary.json").read_text())["metrics"]["accuracy"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="MNIST's folder")
    data = parser.parse_args().data
    print("| medians of 3 seeds | precision | seconds | accuracy |\n|---|---|---:|---:|")
    for precision in CPU_PRECISIONS:
        runs: dict[str, list[tuple[float, float]]] = {s: [] for s in ("Troupe", *TORCH_WORKERS)}
        for seed in range(3):
            for setup, results in runs.items():
                started = time.perf_counter()
                accuracy = accuracy_of(setup, data, precision, seed)
                results.append((time.perf_counter() - started, accuracy))
        for setup, results in runs.items():
            seconds, accuracy = map(statistics.median, zip(*results, strict=True))
            if accuracy < 0.99:
                print(f"{setup} falls short of 99% in {precision}", file=sys.stderr)
            print(f"| {setup} | {precision} | {seconds:.1f} | {accuracy:.4f} |", flush=True)


if __name__ == "__main__":
    main()
