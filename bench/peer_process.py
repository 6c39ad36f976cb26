"""The inside of one peer process: it trains on request, and sleeps in between."""

import contextlib
import ctypes
import fcntl
import functools
import importlib
import math
import os
import signal
import socket
import struct
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from typing import Any, TypeVar

from contender import ContenderError, Timing
from workloads import PRECISIONS, Clicks, Exported, Towers, Trial, Workload

WARM_UP_BATCHES = 4

T = TypeVar("T")

# Trains on that many batches, waits until they are done, and returns the last loss.
Train = Callable[[int], float]


@dataclass(frozen=True)
class PeerSetup:
    """`module.function(Member, Trial)` returns a `Train`.

    `module.start(Member)` runs first, once in every process, servers included.
    """

    module: str
    function: str
    workers: int = 1
    servers: int = 0
    precisions: tuple[str, ...] = PRECISIONS
    private_network: bool = False
    workloads: tuple[type, ...] = (Workload, Towers, Clicks, Exported)


@dataclass(frozen=True)
class Member:
    """One process's place in its set-up. Workers have the first ranks, servers the rest."""

    setup: PeerSetup
    rank: int
    inboxes: Sequence["SimpleQueue[Any]"]
    data: Path
    device: str
    scratch: Path

    @property
    def threads(self) -> int:
        return max(1, len(os.sched_getaffinity(0)) // self.setup.workers)

    def from_first(self, make: Callable[[], T], ranks: int) -> T:
        """Calls `make` on rank 0, and returns its result on each of the first `ranks` ranks."""
        value: T = make() if self.rank == 0 else self.inboxes[self.rank].get()
        if self.rank == 0:
            for inbox in self.inboxes[1:ranks]:
                inbox.put(value)
        return value


def enter_private_network(member: Member) -> None:
    """Moves all members into one namespace with nothing but loopback. Needs a single thread."""
    clone_newuser_newnet, siocsifflags, iff_up = 0x5000_0000, 0x8914, 1
    libc = ctypes.CDLL(None, use_errno=True)

    def check(result: int) -> None:
        if result != 0:
            raise OSError(f"no private network namespace: {os.strerror(ctypes.get_errno())}")

    def create() -> int:
        check(libc.unshare(clone_newuser_newnet))
        with socket.socket() as handle:
            fcntl.ioctl(handle, siocsifflags, struct.pack("16sH22x", b"lo", iff_up))
        return os.getpid()

    owner = member.from_first(create, len(member.inboxes))
    if member.rank != 0:
        check(libc.setns(os.pidfd_open(owner), clone_newuser_newnet))


def timed(train: Train, trial: Trial, batches: int) -> Timing:
    train(WARM_UP_BATCHES)
    start = time.perf_counter()
    loss = train(batches)
    seconds = time.perf_counter() - start
    if not math.isfinite(loss):
        raise ArithmeticError(f"the loss became {loss}")
    return Timing(batches * trial.workload.batch_size, seconds, {"loss": loss})


def answer_requests(member: Member, connection: Connection) -> None:
    if member.setup.private_network:
        enter_private_network(member)
    module = importlib.import_module(member.setup.module)
    module.start(member)
    trainer = functools.cache(functools.partial(getattr(module, member.setup.function), member))
    with contextlib.suppress(EOFError):
        while True:
            trial, batches = connection.recv()
            connection.send(timed(trainer(trial), trial, batches))


def main(member: Member, connection: Connection) -> None:
    """Answers each (trial, batches) with a `Timing`, until an error or the connection closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C the parent ends us.
    os.dup2(2, 1)  # Standard output is for the report alone.
    try:
        answer_requests(member, connection)
    except Exception as error:
        traceback.print_exc()
        connection.send(ContenderError(f"{type(error).__name__}: {error}".splitlines()[0]))
