"""Command lines that run the examples on Fashion-MNIST, on one CPU thread for each worker."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TROUPE = str(ROOT / "build/bin/troupe")
DATA = "/usr/share/datasets/fashion-mnist"
COMMON_SETTINGS = (
    f"data.dir={DATA}",
    "cluster.threads=1",
    "train.device=cpu",
    "eval.every=end",
    "checks=",
)


def run_command(example: str, mode: str, out: Path, settings: list[str]) -> list[str]:
    command = [TROUPE, "run", str(ROOT / f"examples/{example}.yaml")]
    command += ["--out", str(out), "--mode", mode]
    for setting in [*COMMON_SETTINGS, *settings]:
        command += ["--set", setting]
    return command
