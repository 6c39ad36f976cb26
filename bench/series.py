"""The timings of one contender on one trial, and how they are taken."""

import statistics
import sys
from dataclasses import dataclass, field

from contender import Contender, ContenderError, Timing
from workloads import Trial

SIZING_ATTEMPTS = 5


@dataclass
class Series:
    """After an error it takes no more turns, and has no median."""

    contender: Contender
    trial: Trial
    timings: list[Timing] = field(default_factory=list)
    error: str | None = None
    _batches_per_second: float = 0

    @property
    def median_rate(self) -> float | None:
        if self.error or not self.timings:
            return None
        return statistics.median(timing.rate for timing in self.timings)

    def prepare(self) -> None:
        self._log("preparing")
        try:
            self._batches_per_second = self.contender.prepare(self.trial)
        except ContenderError as error:
            self._fail(error)

    def take_turn(self, seconds: float) -> None:
        if self.error:
            return
        try:
            self.timings.append(self._train_for(seconds))
            self._log(f"{self.timings[-1].rate:,.0f} samples/s")
        except ContenderError as error:
            self._fail(error)

    def _train_for(self, seconds: float) -> Timing:
        """Sizes a run from the last rate seen. One that ends far too early only corrects that."""
        for _ in range(SIZING_ATTEMPTS):
            timing = self.contender.train(self.trial, 1 + int(seconds * self._batches_per_second))
            self._batches_per_second = timing.rate / self.trial.workload.batch_size
            if timing.seconds >= seconds / 2:
                return timing
        raise ContenderError(f"no run lasted {seconds / 2} s in {SIZING_ATTEMPTS} attempts")

    def _fail(self, error: ContenderError) -> None:
        self.error = str(error)
        self._log(f"FAILED: {error}")

    def _log(self, message: str) -> None:
        print(f"{self.trial}, {self.contender.label}: {message}", file=sys.stderr)
