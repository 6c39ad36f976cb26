"""Times Troupe through its command line, as a user would run it."""

import atexit
import functools
import json
import math
import multiprocessing
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import idx
from contender import DEADLINE_S, ContenderError, Timing
from workloads import (
    Clicks,
    Conv,
    Dense,
    Dropout,
    Exported,
    Flatten,
    Layer,
    MaxPool,
    Optimizer,
    Relu,
    Sgd,
    Towers,
    Trial,
    Workload,
)

T = TypeVar("T")

MODES = {"troupe-threads": "threads", "troupe-processes": "processes", "troupe-tcp": "node"}

# Sizes the first run only. A guess saves starting the program just to measure it.
ROUGH_BATCHES_PER_SECOND = {"cpu": 100, "cuda": 8000}


def layer_entry(layer: Layer) -> object:
    match layer:
        case Conv():
            return {"conv": asdict(layer)}
        case Relu():
            return "relu"
        case MaxPool(size):
            return {"max_pool": size}
        case Flatten():
            return "flatten"
        case Dense(units):
            return {"dense": units}
        case Dropout(rate):
            return {"dropout": rate}


def tower_job(workload: Towers, samples: int, folder: Path) -> dict[str, Any]:
    """Unlike the peers, Troupe creates its rows while it is timed."""
    import numpy as np  # It starts threads, with which a peer cannot enter a network of its own.

    ids = np.random.default_rng(0).integers(workload.rows, size=(samples + 1, 2))
    np.save(folder / "train.npy", ids[1:])
    np.save(folder / "test.npy", ids[:1])
    return {
        "data": {"format": "npy", "train": "train.npy", "test": "test.npy", "cache": "."},
        "model": {"two_tower": {"width": workload.width, "score": "dot"}},
        "train": {"optimizer": {"type": "adagrad", "lr": workload.lr}},
    }


def optimizer_entry(optimizer: Optimizer) -> dict[str, Any]:
    return {"type": "sgd" if isinstance(optimizer, Sgd) else "adam", **asdict(optimizer)}


def write_exported(workload: Exported, folder: Path) -> int:
    import numpy as np
    import torch

    import torch_nets

    samples, labels = torch_nets.random_samples(workload.sample_shape)
    for split, rows in (("train", slice(None)), ("test", slice(2))):
        np.save(folder / f"{split}_images.npy", samples[rows])
        np.save(folder / f"{split}_labels.npy", labels[rows])
    net = getattr(torch_nets, workload.net)()
    torch_nets.export(net, torch.from_numpy(samples[:2]), str(folder / "net.onnx"), dynamo=False)
    (folder / "learn.json").write_text(json.dumps(torch_nets.list_own_parameters(net)))
    return len(samples)


def write_clicks(workload: Clicks, folder: Path) -> int:
    import numpy as np

    import click_logs

    logs = click_logs.make(workload)
    rows = np.column_stack([logs.labels, logs.numbers, logs.ids.reshape(len(logs.ids), -1)])
    cells = ["%d"] * (1 + workload.numbers) + ["|".join(["%d"] * workload.bag)] * workload.tables
    np.savetxt(folder / "train.tsv", rows.astype(np.int64), "\t".join(cells))
    np.savetxt(folder / "test.tsv", rows[:100].astype(np.int64), "\t".join(cells))
    return len(rows)


def write_apart(write: Callable[[T, Path], int], workload: T) -> tuple[Path, int]:
    """In another process, since this one's memory would count toward its children's peak."""
    folder = Path(tempfile.mkdtemp(prefix="troupe-bench-"))
    atexit.register(shutil.rmtree, folder)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return folder, pool.submit(write, workload, folder).result()


@functools.cache
def click_job(workload: Clicks) -> tuple[dict[str, Any], int]:
    folder, samples = write_apart(write_clicks, workload)
    numbers = [f"I{index}" for index in range(workload.numbers)]
    columns = [f"C{index}" for index in range(workload.tables)]
    bags = [{"column": column, "split": "|"} for column in columns]
    model = {
        "width": workload.width,
        "numbers": numbers,
        "features": bags if workload.bag > 1 else columns,
        "layers": [layer for units in workload.layers for layer in ({"dense": units}, "relu")],
    }
    return {
        "data": {"format": "tsv", "columns": ["label", *numbers, *columns], "cache": str(folder)}
        | {file.stem: str(file) for file in folder.glob("*.tsv")},
        "model": {"click": model},
        "tables": {"optimizer": {"type": "adagrad", "lr": workload.lr}},
        "train": {"optimizer": optimizer_entry(workload.optimizer)},
    }, samples


@functools.cache
def exported_job(workload: Exported) -> tuple[dict[str, Any], int]:
    folder, samples = write_apart(write_exported, workload)
    return {
        "data": {"format": "npy"} | {file.stem: str(file) for file in folder.glob("*.npy")},
        "model": {
            "onnx": str(folder / "net.onnx"),
            "learn": json.loads((folder / "learn.json").read_text()),
        },
        "train": {"optimizer": optimizer_entry(workload.optimizer)},
    }, samples


def run_for_peak_bytes(command: list[str], log: Path) -> int:
    """Runs the command and returns the peak resident size of its largest process."""
    deadline = ["timeout", "--foreground", "--verbose", "--kill-after=10", str(DEADLINE_S)]
    with (
        log.open("w") as output,
        subprocess.Popen([*deadline, *command], stdout=output, stderr=output) as process,
    ):
        _, status, usage = os.wait4(process.pid, 0)
    if code := os.waitstatus_to_exitcode(status):
        last_lines = log.read_text(errors="replace").splitlines()[-3:]
        raise ContenderError(f"exit status {code}: {' '.join(last_lines)}")
    return usage.ru_maxrss * 1024


def node_command(program: Path, arguments: list[str], folder: Path) -> list[str]:
    """All but the role, for nodes that talk through encrypted TCP on loopback."""
    key = str(folder / "key")
    run_for_peak_bytes([str(program), "keygen", key], folder / "log")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    return [str(program), "node", *arguments, "--key", key, "--coordinator", address]


def read_timing(path: Path, peak_bytes: int) -> Timing:
    try:
        summary = json.loads(path.read_text())
        details = {**summary["metrics"], "peak_rss_mb": peak_bytes / 1e6}
        return Timing(summary["samples"], summary["train_seconds"], details)
    except (OSError, ValueError, KeyError) as error:
        raise ContenderError(f"cannot use {path.name}: {error!r}") from error


@dataclass
class TroupeRunner:
    setup: str
    program: Path
    data: Path
    device: str
    workers: int

    def __post_init__(self) -> None:
        self.label = f"{self.setup} x{self.workers}"

    def prepare(self, trial: Trial) -> float:
        is_heavy = isinstance(trial.workload, Exported)
        return ROUGH_BATCHES_PER_SECOND[self.device] / (20 if is_heavy else 1)

    def train(self, trial: Trial, batches: int) -> Timing:
        with tempfile.TemporaryDirectory(prefix="troupe-bench-") as folder:
            job, out, log = (Path(folder, name) for name in ("job.yaml", "out", "log"))
            job.write_text(json.dumps(self.job(trial, batches, Path(folder)), indent=2))
            arguments = [str(job), "--out", str(out)]
            if MODES[self.setup] == "node":
                peak_bytes = self.run_nodes(arguments, Path(folder))
            else:
                mode = ["--mode", MODES[self.setup]]
                peak_bytes = run_for_peak_bytes([str(self.program), "run", *arguments, *mode], log)
            return read_timing(out / "summary.json", peak_bytes)

    def run_nodes(self, arguments: list[str], folder: Path) -> int:
        node = node_command(self.program, arguments, folder)
        roles = ["coordinator", "shard", *["worker"] * self.workers]
        commands = [[*node, "--role", role] for role in roles]
        logs = [folder / f"{rank}.log" for rank in range(len(roles))]
        with ThreadPoolExecutor(len(roles)) as pool:
            return max(pool.map(run_for_peak_bytes, commands, logs))

    def image_job(self, workload: Workload) -> tuple[dict[str, Any], int]:
        return {
            "data": {"format": "idx", "dir": str(self.data.resolve())},
            "model": {"layers": [layer_entry(layer) for layer in workload.layers]},
            "train": {"optimizer": optimizer_entry(workload.optimizer)},
        }, idx.image_count(self.data)

    def job(self, trial: Trial, batches: int, folder: Path) -> dict[str, object]:
        workload = trial.workload
        samples = batches * workload.batch_size
        if isinstance(workload, Towers):
            own, epoch_samples = tower_job(workload, samples, folder), samples
        elif isinstance(workload, Clicks):
            own, epoch_samples = click_job(workload)
        elif isinstance(workload, Exported):
            own, epoch_samples = exported_job(workload)
        else:
            own, epoch_samples = self.image_job(workload)
        return own | {
            "name": f"bench-{trial.net}",
            "cluster": {"workers": self.workers, "shards": 1},
            "train": own["train"]
            | {
                "epochs": math.ceil(samples / epoch_samples),
                "max_batches": batches,
                "batch_size": workload.batch_size,
                "consistency": "async",
                "precision": trial.precision,
                "device": self.device,
            },
            "eval": {"every": "end"},
        }
