"""Times `troupe hit-rate` and a peer in turns, on random vectors.

The peer is Faiss's IndexFlatIP on the CPU, and a matrix product with torch.topk on a GPU.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from example import TROUPE
from peer_runner import peer_environment

FAISS = """
import sys, time, faiss, numpy as np
items, queries = np.load("items.npy"), np.load("queries.npy")
index = faiss.IndexFlatIP(items.shape[1])
index.add(items)
index.search(queries[:64], int(sys.argv[1]))
start = time.perf_counter()
_, found = index.search(queries, int(sys.argv[1]))
print(time.perf_counter() - start)
np.save("found.npy", found)
"""

TORCH = """
import sys, time, torch, numpy as np
items, queries = (torch.from_numpy(np.load(f"{name}.npy")) for name in ("items", "queries"))
def search(queries):
    resident = items.cuda()
    blocks = queries.cuda().split(max(1, 2**29 // len(items)))
    return torch.cat([(block @ resident.T).topk(int(sys.argv[1]))[1] for block in blocks]).cpu()
search(queries)
start = time.perf_counter()
found = search(queries)
print(time.perf_counter() - start)
np.save("found.npy", found.numpy())
"""

PEERS = {"cpu": ("Faiss", FAISS), "cuda": ("PyTorch", TORCH)}


@dataclass(frozen=True)
class Case:
    items: int
    width: int
    queries: int
    k: int


CASES = (
    Case(200_000, 64, 4096, 50),
    Case(200_000, 16, 4096, 50),
    Case(200_000, 768, 4096, 50),
    Case(200_000, 64, 4096, 1000),
    Case(10_000, 100, 50_000, 10),
    Case(2_000_000, 64, 4096, 50),
)


def write_inputs(case: Case, folder: Path) -> None:
    random = np.random.default_rng(0)
    for name, count in (("items", case.items), ("queries", case.queries)):
        np.save(folder / f"{name}.npy", random.standard_normal((count, case.width), np.float32))
    (folder / "truth.txt").write_text("".join(f"{query} 0\n" for query in range(case.queries)))


def time_troupe(case: Case, device: str, folder: Path, out: Path) -> tuple[float, float]:
    """The seconds from the end of reading to the program's end, and those of all of it."""
    command = [TROUPE, "hit-rate", "--metric", "ip", "--device", device]
    command += ["--items", "items.npy", "--queries", "queries.npy", "--truth", "truth.txt"]
    command += ["--top-k", str(case.k), "--out", str(out)]
    started = read = time.perf_counter()
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        for line in process.stdout or ():
            if " searching " in line:
                read = time.perf_counter()
    if process.returncode != 0:
        sys.exit(f"{' '.join(command)} failed")
    ended = time.perf_counter()
    return ended - read, ended - started


def time_peer(case: Case, device: str, folder: Path) -> float:
    """Faiss's OpenBLAS takes an unknown CPU for a very old one, and is then 3x slower."""
    has_avx512 = "avx512bw" in Path("/proc/cpuinfo").read_text()
    kernels = {"OPENBLAS_CORETYPE": "SkylakeX" if has_avx512 else "Haswell"}
    command = [sys.executable, "-c", PEERS[device][1], str(case.k)]
    return float(subprocess.check_output(command, cwd=folder, env=peer_environment() | kernels))


def agreement(folder: Path, out: Path) -> float:
    """The share of the peer's items that Troupe found too. The peer scores in fp32."""
    lines = (out / "details.tsv").read_text().splitlines()
    return statistics.mean(
        len(set(map(int, line.split("\t")[1].split(","))) & set(found)) / len(found)
        for line, found in zip(lines, np.load(folder / "found.npy").tolist(), strict=True)
    )


def measure(case: Case, device: str, rounds: int) -> str:
    with tempfile.TemporaryDirectory(prefix="troupe-bench-") as name:
        folder = Path(name)
        write_inputs(case, folder)
        turns = [
            (
                *time_troupe(case, device, folder, folder / f"out{turn}"),
                time_peer(case, device, folder),
            )
            for turn in range(rounds)
        ]
        search, whole, peer = map(statistics.median, zip(*turns, strict=True))
        return (
            f"| {case.items:,} | {case.width} | {case.queries:,} | {case.k} | {peer:.2f} "
            f"| {search:.2f} | {peer / search:.2f}x | {whole:.2f} "
            f"| {agreement(folder, folder / 'out0'):.4%} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=PEERS, default="cpu")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cases", type=int, nargs="+", default=range(len(CASES)), metavar="INDEX")
    options = parser.parse_args()
    print(f"Median seconds on {len(os.sched_getaffinity(0))} cores\n")
    peer = PEERS[options.device][0]
    print(f"| items | width | queries | K | {peer} | Troupe | ratio | whole command | same items |")
    print("|" + "---:|" * 9)
    for index in options.cases:
        print(measure(CASES[index], options.device, options.rounds), flush=True)


if __name__ == "__main__":
    main()
