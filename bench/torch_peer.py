"""The PyTorch set-ups. Each builds the same step, and differs in how it runs it."""

import functools
from collections.abc import Callable

import torch
from torch import nn

import idx
import torch_nets
from peer_process import WARM_UP_BATCHES, Member, Train
from torch_model import make_model, make_optimizer
from torch_recommenders import ClickLearner, TowerLearner
from workloads import Clicks, Exported, Towers, Trial, Workload


def start(member: Member) -> None:
    torch.set_flush_denormal(True)  # First, so that the thread pool inherits it.
    torch.set_num_threads(member.threads)
    torch.manual_seed(member.rank)
    torch._dynamo.config.cache_size_limit = 1000  # All trials share one function.
    if member.device == "cuda":
        torch.backends.cudnn.benchmark = True


def select_tf32(trial: Trial) -> None:
    """The flags are global, and one process takes turns at several trials."""
    allows_tf32 = trial.precision != "fp32"
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = allows_tf32


load_arrays = functools.cache(idx.load)


class Learner:
    """A model, and the whole data set on its device."""

    def __init__(self, member: Member, workload: Workload | Exported, bf16: bool) -> None:
        self.workload, self.bf16 = workload, bf16
        if isinstance(workload, Exported):
            arrays = torch_nets.random_samples(workload.sample_shape)
        else:
            arrays = load_arrays(member.data)
        self.images, self.labels = (torch.from_numpy(array).to(member.device) for array in arrays)
        if isinstance(workload, Exported):
            self.model = getattr(torch_nets, workload.net)()
            self.model.to(member.device, memory_format=torch.channels_last)
            if self.images.dim() == 4:
                self.images = self.images.permute(0, 2, 3, 1).contiguous()
        else:
            self.model = make_model(workload.layers, self.images)

    def stepper(
        self, compile_mode: str | None = None, capturable: bool = False
    ) -> Callable[[], torch.Tensor]:
        """A function that draws a batch, updates the model once, and returns the loss."""
        model, images, labels = self.model, self.images, self.labels
        batch_size, bf16 = self.workload.batch_size, self.bf16
        device = images.device.type
        optimizer = make_optimizer(self.workload.optimizer, model, capturable)

        def batch_loss(batch: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
            # Graph capture forbids the cache of cast weights, and each is used only once.
            with torch.autocast(device, torch.bfloat16, enabled=bf16, cache_enabled=False):
                inputs = batch.permute(0, 3, 1, 2) if batch.dim() == 4 else batch
                return nn.functional.cross_entropy(model(inputs), targets)

        forward = batch_loss
        if compile_mode:
            forward = torch.compile(batch_loss, mode=compile_mode, fullgraph=True, dynamic=False)

        def step() -> torch.Tensor:
            optimizer.zero_grad()
            chosen = torch.randint(len(labels), (batch_size,), device=device)
            loss = forward(images.index_select(0, chosen), labels.index_select(0, chosen))
            loss.backward()
            optimizer.step()
            return loss.detach()

        return step


def make_learner(member: Member, trial: Trial) -> Learner | TowerLearner | ClickLearner:
    workload, bf16 = trial.workload, trial.precision == "bf16"
    if isinstance(workload, Towers):
        return TowerLearner(member, workload, bf16)
    if isinstance(workload, Clicks):
        return ClickLearner(member, workload, bf16)
    return Learner(member, workload, bf16)


def repeat(step: Callable[[], torch.Tensor], trial: Trial) -> Train:
    def train(batches: int) -> float:
        select_tf32(trial)
        for _ in range(batches - 1):
            step()
        return float(step())  # Reading the loss waits for all that the GPU has queued.

    return train


def eager(member: Member, trial: Trial) -> Train:
    return repeat(make_learner(member, trial).stepper(), trial)


def compiled(member: Member, trial: Trial) -> Train:
    return repeat(make_learner(member, trial).stepper(compile_mode="default"), trial)


def hogwild(member: Member, trial: Trial, compile_mode: str | None = None) -> Train:
    """Workers update shared parameters without locks, each with its own optimizer state."""
    learner = make_learner(member, trial)
    learner.model = member.from_first(learner.model.share_memory, member.setup.workers)
    return repeat(learner.stepper(compile_mode), trial)


def compiled_hogwild(member: Member, trial: Trial) -> Train:
    return hogwild(member, trial, "default")


def ddp(member: Member, trial: Trial) -> Train:
    if not torch.distributed.is_initialized():
        rendezvous = (member.scratch / "rendezvous").as_uri()
        torch.distributed.init_process_group(
            "gloo", init_method=rendezvous, rank=member.rank, world_size=member.setup.workers
        )
    learner = make_learner(member, trial)
    learner.model = nn.parallel.DistributedDataParallel(
        learner.model, gradient_as_bucket_view=True, static_graph=True
    )
    return repeat(learner.stepper(), trial)


def reduce_overhead(member: Member, trial: Trial) -> Train:
    step = make_learner(member, trial).stepper(compile_mode="reduce-overhead")

    def marked_step() -> torch.Tensor:
        torch.compiler.cudagraph_mark_step_begin()
        return step()

    return repeat(marked_step, trial)


class CapturedStep:
    """A whole step, from drawing the batch to the update, as one CUDA graph."""

    def __init__(self, step: Callable[[], torch.Tensor], trial: Trial) -> None:
        self._step = step  # Owns the tensors whose addresses the graph holds.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # Picks algorithms and creates the optimizer's state.
            repeat(step, trial)(WARM_UP_BATCHES)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=stream):
            self._loss = step()

    def __call__(self) -> torch.Tensor:
        self._graph.replay()
        return self._loss


def cuda_graph(member: Member, trial: Trial, compile_mode: str | None = None) -> Train:
    step = make_learner(member, trial).stepper(compile_mode, capturable=True)
    return repeat(CapturedStep(step, trial), trial)


def compiled_cuda_graph(member: Member, trial: Trial) -> Train:
    return cuda_graph(member, trial, "default")
