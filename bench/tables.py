"""Measures how quickly text tables are read, and how much memory embedding rows take."""

import json
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from example import TROUPE

RANDOM = np.random.default_rng(0)


def reading_rate(command: list[str], file: Path) -> str:
    """From the program's start to the line that says that the job begins. Reading uses one core."""
    rates = []
    for _ in range(3):
        file.touch()  # Else the cache would answer.
        with tempfile.TemporaryDirectory() as out:
            started = time.perf_counter()
            with subprocess.Popen(
                [TROUPE, *command, "--out", out],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
            ) as process:
                ends = [time.perf_counter() for line in process.stderr or () if " into " in line]
        rates.append(file.stat().st_size / 1e6 / (ends[0] - started))
    return f"{statistics.median(rates):.0f} MB/s of {file.stat().st_size / 1e6:.0f} MB"


def job_command(folder: Path, data: dict[str, Any], model: dict[str, Any]) -> list[str]:
    job = {"data": {"cache": ".", **data}, "model": model, "eval": {"every": "end"}}
    (folder / "job.yaml").write_text(json.dumps(job))
    return ["run", str(folder / "job.yaml"), "--set", "train.device=cpu"]


def read_vectors(folder: Path) -> str:
    items, truth = folder / "items.tsv", folder / "truth.tsv"
    vectors = [",".join(map(str, row)) for row in RANDOM.standard_normal((5000, 64), np.float32)]
    items.write_text("".join(f"{item}\t{vectors[item % 5000]}\n" for item in range(400_000)))
    truth.write_text(f"0\t1\t{vectors[0]}\t1\n")
    files = ["--items", str(items), "--truth", str(truth)]
    return reading_rate(["hit-rate", *files, "--top-k", "1", "--metric", "ip"], items)


def read_clicks(folder: Path) -> str:
    """Criteo's layout, with ids as skewed and a tenth of the cells empty."""
    rows = 1_000_000
    columns = [RANDOM.integers(2, size=rows).astype(str)]
    columns += [RANDOM.zipf(1.5, rows).clip(0, 99_999).astype(str) for _ in range(13)]
    for size in np.geomspace(10, 10_000_000, 26).astype(int):
        ids = (RANDOM.zipf(1.2, rows) % size * 2654435761 + size) % 2**32
        columns.append(np.array([f"{value:08x}" for value in ids.tolist()]))
    for column in columns[1:]:
        column[RANDOM.random(rows) < 0.1] = ""
    lines = ["\t".join(row) + "\n" for row in zip(*(c.tolist() for c in columns), strict=True)]
    (folder / "clicks.tsv").write_text("".join(lines))
    (folder / "test.tsv").write_text("".join(lines[:100]))
    names = ["label", "I1..I13", "C1..C26"]
    data = {"format": "tsv", "columns": names, "train": "clicks.tsv", "test": "test.tsv"}
    command = job_command(folder, data, {"click": {"numbers": names[1], "features": names[2]}})
    return reading_rate([*command, "--set", "train.max_batches=1"], folder / "clicks.tsv")


def peak_bytes(pid: int) -> int:
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(peak[1]) * 1024 if peak else 0


def hold_rows(folder: Path, mode: str) -> str:
    """The table grows for one epoch and changes in a second, with a save every few seconds."""
    users, items, width = 20_000_000, 1000, 64
    ids = np.stack([np.arange(users), RANDOM.integers(items, size=users)], axis=1)
    np.save(folder / "train.npy", ids)
    np.save(folder / "test.npy", ids[:10])
    data = {"format": "npy", "train": "train.npy", "test": "test.npy"}
    command = job_command(folder, data, {"two_tower": {"width": width, "loss": "bpr"}})
    command += ["--set", "train.epochs=2", "--set", "checkpoint={every_seconds: 15, keep: 1}"]
    peak = 0
    with tempfile.TemporaryDirectory() as out:
        process = subprocess.Popen(
            [TROUPE, *command, "--mode", mode, "--out", out], stdout=subprocess.DEVNULL
        )
        while process.poll() is None:
            try:
                pid = process.pid
                if mode == "processes":
                    nodes = json.loads(Path(out, "nodes.json").read_text())
                    pid = next(node["pid"] for node in nodes if node["role"] == "shard")
                peak = max(peak, peak_bytes(pid))
            except (OSError, StopIteration):
                pass  # The shard has not started, or has ended.
            time.sleep(0.05)
        rows = sum(json.loads(Path(out, "summary.json").read_text())["rows"].values())
    return f"{peak / 1e9:.2f} GB for {rows:,} rows: {peak / (rows * (width + 1) * 4):.3f}x"


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="troupe-bench-") as name:
        folder = Path(name)
        print("EasyRec's items table:", read_vectors(folder), flush=True)
        print("Criteo's layout:", read_clicks(folder), flush=True)
        print("the shard's peak memory:", hold_rows(folder, "processes"), flush=True)
        print("that of the whole job in threads mode:", hold_rows(folder, "threads"))


if __name__ == "__main__":
    main()
