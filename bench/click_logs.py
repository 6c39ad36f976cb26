"""Made-up logs for the click model, the same for Troupe and every peer."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from workloads import Clicks

MOST_IDS = 12_000_000


@dataclass(frozen=True)
class Logs:
    labels: NDArray[np.float32]  # [samples]
    numbers: NDArray[np.int64]  # [samples, numbers]
    ids: NDArray[np.int64]  # [samples, tables, bag]. No two tables have an id in common.


def table_sizes(workload: Clicks) -> NDArray[np.int64]:
    """From a few rows to very many, as in Criteo's logs."""
    return np.geomspace(workload.rows, 10, workload.tables).astype(np.int64)


@functools.cache
def make(workload: Clicks) -> Logs:
    random = np.random.default_rng(0)
    shape = (MOST_IDS // (workload.tables * workload.bag), workload.tables, workload.bag)
    sizes = table_sizes(workload)[:, None]
    # The factor scatters the popular ids over their table.
    ranks = random.zipf(workload.skew, shape) % sizes * 2_654_435_761
    return Logs(
        labels=random.integers(2, size=shape[0]).astype(np.float32),
        numbers=random.integers(1000, size=(shape[0], workload.numbers)),
        ids=ranks % sizes + sizes.cumsum(axis=0) - sizes,
    )
