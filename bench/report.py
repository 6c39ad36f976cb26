"""The comparison as Markdown and as JSON."""

import importlib.metadata
import json
import os
import platform
import re
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from series import Series
from workloads import Trial


@dataclass(frozen=True)
class Ratio:
    """A Troupe set-up over the quickest of the peers whose names match a pattern."""

    troupe: str
    peers: str
    title: str
    peer_precision: str | None = None  # By default, the same as Troupe's.


RATIOS = {
    "cpu": (
        Ratio("troupe-threads", "torch-.*", "quickest PyTorch"),
        Ratio("troupe-threads", "torch-ddp", "PyTorch DDP"),
        Ratio("troupe-processes", "tensorflow-ps", "TensorFlow PS in fp32", "fp32"),
        Ratio("troupe-tcp", "tensorflow-ps", "TensorFlow PS in fp32", "fp32"),
    ),
    "cuda": (
        Ratio("troupe-threads", "torch-eager", "eager PyTorch"),
        Ratio("troupe-threads", "torch-.*", "quickest PyTorch"),
    ),
}


def describe_machine(device: str) -> dict[str, str]:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    facts = {
        "CPU": f"{cpu[1] if cpu else platform.machine()}, {len(os.sched_getaffinity(0))} cores",
        "Python": platform.python_version(),
    }
    for package in importlib.metadata.distributions():
        if package.name in ("torch", "tensorflow", "tensorflow_cpu", "tensorflow-cpu", "faiss-cpu"):
            facts[package.name] = package.version
    if device == "cuda":
        query = "nvidia-smi --query-gpu=name,driver_version --format=csv,noheader"
        facts["GPU, driver"] = subprocess.getoutput(query).replace("\n", "; ")
    return facts


def rate_cell(series: Series) -> str:
    if series.median_rate is None:
        return "failed"
    rates = [timing.rate for timing in series.timings]
    return f"{series.median_rate:,.0f} ±{(max(rates) - min(rates)) / 2 / series.median_rate:.0%}"


def memory_cell(series: Series) -> str:
    if series.error:
        return "failed"
    return f"{max(timing.details['peak_rss_mb'] for timing in series.timings):,.0f}"


def ratio_cell(ratio: Ratio, troupe: Series, everything: list[Series]) -> str:
    trial = Trial(troupe.trial.net, ratio.peer_precision or troupe.trial.precision)
    peers = [
        series.median_rate
        for series in everything
        if series.trial == trial and re.fullmatch(ratio.peers, series.contender.setup)
    ]
    if not peers:
        return "-"
    # A peer that failed might have been the quickest.
    if troupe.median_rate is None or None in peers:
        return "failed"
    return f"{troupe.median_rate / max(filter(None, peers)):.2f}x"


Cells = dict[tuple[str, Trial], str]


def cells(chosen: Iterable[Series], cell: Callable[[Series], str]) -> Cells:
    return {(series.contender.label, series.trial): cell(series) for series in chosen}


def table(title: str, contents: Cells) -> str:
    if not contents:
        return ""
    labels = dict.fromkeys(label for label, _ in contents)
    trials = dict.fromkeys(trial for _, trial in contents)
    rows = [
        [title, *map(str, trials)],
        ["---", *("---:" for _ in trials)],
        *([label, *(contents.get((label, trial), "-") for trial in trials)] for label in labels),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def markdown(everything: list[Series], device: str, facts: dict[str, str]) -> str:
    troupes = [series for series in everything if series.contender.setup.startswith("troupe-")]
    ratios = {
        (f"{series.contender.label} / {ratio.title}", series.trial): ratio_cell(
            ratio, series, everything
        )
        for ratio in RATIOS[device]
        for series in troupes
        if series.contender.setup == ratio.troupe
    }
    failures = [series for series in everything if series.error]
    sections = [
        table("samples/s: median ± half the range", cells(everything, rate_cell)),
        table("ratio of medians", ratios),
        table("peak RSS of the largest process, MB", cells(troupes, memory_cell)),
        "\n".join(f"- FAILED {s.contender.label}, {s.trial}: {s.error}" for s in failures),
        "\n".join(f"- {name}: {value}" for name, value in facts.items()),
    ]
    return "\n\n".join(filter(None, sections))


def raw_json(everything: list[Series], facts: dict[str, str]) -> str:
    records = [
        {
            "setup": series.contender.label,
            **asdict(series.trial),
            "median_samples_per_second": series.median_rate,
            "error": series.error,
            "timings": [asdict(timing) for timing in series.timings],
        }
        for series in everything
    ]
    return json.dumps({"facts": facts, "series": records}, indent=2) + "\n"
