"""Times PyTorch and TensorFlow in processes that outlive a turn, so that they compile once."""

import multiprocessing
import os
import statistics
import tempfile
from contextlib import ExitStack
from multiprocessing.connection import Connection, wait
from pathlib import Path
from unittest import mock

import peer_process
from contender import DEADLINE_S, ContenderError, Timing
from peer_process import Member, PeerSetup
from workloads import Clicks, Exported, Towers, Trial, Workload

PEERS = {
    "cpu": {
        "torch-eager": PeerSetup("torch_peer", "eager"),
        "torch-compile": PeerSetup("torch_peer", "compiled"),
        "torch-hogwild": PeerSetup("torch_peer", "hogwild", workers=2),
        "torch-hogwild-compile": PeerSetup("torch_peer", "compiled_hogwild", workers=2),
        "torch-ddp": PeerSetup("torch_peer", "ddp", workers=2, workloads=(Workload, Exported)),
        # Its servers listen on every interface, whatever address they are given.
        "tensorflow-ps": PeerSetup(
            "tensorflow_peer",
            "parameter_server",
            workers=2,
            servers=1,
            precisions=("fp32",),
            private_network=True,
            workloads=(Workload, Towers, Clicks),
        ),
    },
    "cuda": {
        "torch-eager": PeerSetup("torch_peer", "eager"),
        "torch-graph": PeerSetup("torch_peer", "cuda_graph"),
        "torch-compile": PeerSetup("torch_peer", "reduce_overhead"),
        "torch-compile-graph": PeerSetup("torch_peer", "compiled_cuda_graph"),
    },
}

PROBE_BATCHES = 10

# These would hold a peer to older instructions than the CPU has.
UNSET_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
SET_VARIABLES = {
    # Keep freed memory, on huge pages: otherwise every step faults its tensors in anew.
    "GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=0x100000000"
    ":glibc.malloc.top_pad=0x4000000:glibc.malloc.hugetlb=1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NO_GCE_CHECK": "true",
    "no_grpc_proxy": "127.0.0.1",
    "TF_CPP_MIN_LOG_LEVEL": "2",
    "TF_ENABLE_ONEDNN_OPTS": "1",
}


def peer_environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in UNSET_VARIABLES}
    return kept | SET_VARIABLES


class PeerRunner:
    """Starts its processes at once, so that all peers import together, and anew after a failure."""

    def __init__(self, setup: str, data: Path, device: str) -> None:
        self.setup = self.label = setup
        self._peer = PEERS[device][setup]
        self._data = data
        self._device = device
        self._connections: list[Connection] = []
        self._cleanup = ExitStack()
        self._start()

    def supports(self, trial: Trial) -> bool:
        has_model = isinstance(trial.workload, self._peer.workloads)
        return has_model and trial.precision in self._peer.precisions

    def prepare(self, trial: Trial) -> float:
        return self.train(trial, PROBE_BATCHES).rate / trial.workload.batch_size

    def train(self, trial: Trial, batches: int) -> Timing:
        if not self._connections:
            self._start()
        try:
            timings = self._ask_workers(trial, max(1, batches // self._peer.workers))
        except ContenderError:
            self.close()
            raise
        # The mean time, not the longest: the wait for a last worker vanishes in a long run.
        return Timing(
            samples=sum(timing.samples for timing in timings),
            seconds=statistics.mean(timing.seconds for timing in timings),
            details=timings[0].details,
        )

    def close(self) -> None:
        self._cleanup.close()
        self._connections.clear()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        scratch = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()))
        # Held here, because a queue's locks must exist until the children have opened them.
        self._inboxes = [
            context.SimpleQueue() for _ in range(self._peer.workers + self._peer.servers)
        ]
        for rank in range(len(self._inboxes)):
            member = Member(self._peer, rank, self._inboxes, self._data, self._device, scratch)
            ours, theirs = context.Pipe()
            process = context.Process(target=peer_process.main, args=(member, theirs))
            with theirs, mock.patch.dict(os.environ, peer_environment(), clear=True):
                process.start()
            self._connections.append(self._cleanup.enter_context(ours))
            self._cleanup.callback(process.join)
            self._cleanup.callback(process.kill)

    def _ask_workers(self, trial: Trial, batches_each: int) -> list[Timing]:
        workers = self._connections[: self._peer.workers]
        try:
            for worker in workers:
                worker.send((trial, batches_each))
            return [self._next_answer() for _ in workers]
        except (EOFError, ConnectionError) as error:
            raise ContenderError("one of its processes died") from error

    def _next_answer(self) -> Timing:
        """Listens to servers too, whose failure would leave the workers waiting."""
        ready = wait(self._connections, DEADLINE_S)
        if not ready:
            raise ContenderError(f"no answer in {DEADLINE_S} s")
        answer: Timing | ContenderError = next(c for c in self._connections if c in ready).recv()
        if isinstance(answer, ContenderError):
            raise answer
        return answer
