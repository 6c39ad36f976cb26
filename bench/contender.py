"""What the comparison asks of Troupe and of each peer."""

from dataclasses import dataclass
from typing import Protocol

from workloads import Trial

# Generous, because a peer's first request includes compiling its model.
DEADLINE_S = 600


class ContenderError(Exception):
    """A set-up could not do one trial. The comparison reports it and goes on."""


@dataclass(frozen=True)
class Timing:
    samples: int
    seconds: float
    details: dict[str, float]

    @property
    def rate(self) -> float:
        return self.samples / self.seconds


class Contender(Protocol):
    setup: str  # The name that --setups knows.
    label: str  # Its row in the report.

    def prepare(self, trial: Trial) -> float:
        """Does the untimed work, and returns a rough rate in batches a second."""

    def train(self, trial: Trial, batches: int) -> Timing:
        """Trains on about that many batches, over all workers."""
