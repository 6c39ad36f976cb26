"""Times whole commands on an input and on one ten times its size, and gives their peak memory."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from example import DATA, TROUPE
from troupe_runner import run_for_peak_bytes, write_apart

Commands = Iterator[tuple[str, list[str | Path]]]


def write_arrays(scale: int, folder: Path) -> int:
    import numpy as np

    random = np.random.default_rng(0)
    pairs = random.integers(200_000 * scale, size=(500_000 * scale, 2))
    np.savetxt(folder / "train.csv", pairs, "u%d,i%d", header="user,item", comments="")
    np.savetxt(folder / "test.csv", pairs[:100, :], "u%d,i%d", header="user,item", comments="")
    np.save(folder / "items.npy", random.standard_normal((200_000 * scale, 64), np.float32))
    np.save(folder / "queries.npy", random.standard_normal((4096, 64), np.float32))
    (folder / "truth.txt").write_text("".join(f"{query} 0\n" for query in range(4096)))
    np.save(folder / "images.npy", random.random((10_000 * scale, 1, 28, 28), np.float32))
    return int(pairs[0, 0])


def train(folder: Path, name: str, job: dict[str, Any]) -> list[str | Path]:
    job = job | {"train": job["train"] | {"device": "cpu"}, "eval": {"every": "end"}}
    (folder / f"{name}.yaml").write_text(json.dumps(job))
    return ["run", folder / f"{name}.yaml", "--out", folder / name]


def rows(scale: int, folder: Path, user: int) -> Commands:
    data = {"format": "csv", "train": "train.csv", "test": "test.csv", "cache": "."}
    job = {"data": data, "model": {"two_tower": {}}, "train": {"epochs": 1}}
    command = train(folder, "towers", job)
    yield "parse 0.5M samples (`validate`)", ["validate", command[1]]
    yield "train 370,000 rows on them", command
    yield "resume for one batch", [*command, "--resume", "--set", f"train={one_more(scale)}"]
    yield "`recommend`", ["recommend", folder / "towers", "--user", f"u{user}"]
    export: list[str | Path] = ["export", folder / "towers", "--embeddings"]
    yield "`export` the rows as NPY", [*export, folder / "npy", "--format", "npy"]
    yield "`export` them as text", [*export, folder / "text"]


def one_more(scale: int) -> str:
    return json.dumps({"epochs": 2, "max_batches": 500_000 * scale // 1024 + 2, "device": "cpu"})


def items(_scale: int, folder: Path, _user: int) -> Commands:
    command: list[str | Path] = ["hit-rate", "--top-k", "50", "--metric", "ip", "--device", "cpu"]
    for option, file in (
        ("items", "items.npy"),
        ("queries", "queries.npy"),
        ("truth", "truth.txt"),
    ):
        command += [f"--{option}", folder / file]
    yield "`hit-rate` over 200,000 items", [*command, "--out", folder / "hits"]


def parameters(scale: int, folder: Path, _user: int) -> Commands:
    layers = ["flatten", {"dense": 4000 * scale}, "relu", {"dense": 10}]
    job = {"data": {"dir": DATA}, "model": {"layers": layers}, "train": {"max_batches": 100}}
    command = train(folder, "mlp", job)
    yield "train 3.2M parameters", command
    yield "resume them", [*command, "--resume", "--set", "train.max_batches=101"]
    yield "`eval`", ["eval", folder / "mlp"]
    yield "`export` as ONNX", ["export", folder / "mlp", "--onnx", folder / "mlp.onnx"]


def samples(_scale: int, folder: Path, _user: int) -> Commands:
    convolutions = [{"conv": {"filters": count, "kernel": 5}} for count in (20, 50)]
    layers = [one for conv in convolutions for one in (conv, "relu", {"max_pool": 2})]
    model = {"layers": [*layers, "flatten", {"dense": 500}, "relu", {"dense": 10}]}
    job = {"data": {"dir": DATA}, "model": model, "train": {"max_batches": 100}}
    yield "", train(folder, "small", job)
    files: list[str | Path] = ["--input", folder / "images.npy", "--out", folder / "scores"]
    yield "`predict` 10,000 images with the small net", ["predict", folder / "small", *files]


GROUPS: dict[str, Callable[[int, Path, int], Commands]] = {
    group.__name__: group for group in (rows, items, parameters, samples)
}


def measure(arguments: list[str | Path]) -> tuple[float, float]:
    """Seconds and megabytes."""
    with tempfile.NamedTemporaryFile() as log:
        started = time.perf_counter()
        peak_bytes = run_for_peak_bytes([TROUPE, *map(str, arguments)], Path(log.name))
        return time.perf_counter() - started, peak_bytes / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    groups = parser.parse_args().groups
    sizes = [(scale, *write_apart(write_arrays, scale)) for scale in (1, 10)]
    print("| | seconds | at ten times | ratio | MB | at ten times | ratio |")
    print("|---|" + "---:|" * 6)
    for group in groups:
        for (name, small), (_, large) in zip(*(GROUPS[group](*one) for one in sizes), strict=True):
            times, peaks = zip(measure(small), measure(large), strict=True)
            if name:
                print(
                    f"| {name} | {times[0]:.2f} | {times[1]:.2f} | {times[1] / times[0]:.1f}x "
                    f"| {peaks[0]:,.0f} | {peaks[1]:,.0f} | {peaks[1] / peaks[0]:.1f}x |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
