"""The recommenders in PyTorch, with an update of just the batch's rows that beats torch.optim's."""

from collections.abc import Callable

import torch
from torch import nn

import click_logs
from peer_process import Member
from torch_model import make_optimizer
from workloads import Clicks, Towers


class Table(nn.Module):
    """Rows with row-wise Adagrad."""

    rows: torch.Tensor
    squares: torch.Tensor

    def __init__(self, count: int, width: int, spread: float, lr: float) -> None:
        super().__init__()
        self.lr = lr
        self.register_buffer("rows", torch.empty(count, width).uniform_(-spread, spread))
        self.register_buffer("squares", torch.zeros(count))

    def update(self, ids: torch.Tensor, gradient: torch.Tensor) -> None:
        """An id that comes twice is updated twice, which is quicker than adding up first."""
        self.squares.index_add_(0, ids, gradient.square().mean(1))
        rates = -self.lr / (self.squares.index_select(0, ids).sqrt() + 1e-10)
        self.rows.index_add_(0, ids, gradient * rates[:, None])

    def update_bags(self, bags: torch.Tensor, gradient: torch.Tensor) -> None:
        """With long bags it is quicker to add up first, and sorting is the quickest way."""
        if bags.shape[1] == 1:
            return self.update(bags.flatten(), gradient)
        ids, places = bags.flatten().sort()
        distinct, counts = ids.unique_consecutive(return_counts=True)
        starts = counts.cumsum(0) - counts
        sums = nn.functional.embedding_bag(places // bags.shape[1], gradient, starts, mode="sum")
        return self.update(distinct, sums)


def compiled(loss: Callable[..., torch.Tensor], mode: str | None) -> Callable[..., torch.Tensor]:
    return torch.compile(loss, mode=mode, fullgraph=True, dynamic=False) if mode else loss


class TowerLearner:
    def __init__(self, member: Member, workload: Towers, bf16: bool) -> None:
        self.workload, self.bf16, self.device = workload, bf16, member.device
        tables = [Table(workload.rows, workload.width, 0.1, workload.lr) for _ in ("user", "item")]
        self.model = nn.ModuleList(tables).to(member.device)

    def stepper(
        self, compile_mode: str | None = None, capturable: bool = False
    ) -> Callable[[], torch.Tensor]:
        tables, workload = list(self.model), self.workload
        targets = torch.arange(workload.batch_size, device=self.device)

        def batch_loss(users: torch.Tensor, items: torch.Tensor) -> torch.Tensor:
            with torch.autocast(self.device, torch.bfloat16, enabled=self.bf16):
                return nn.functional.cross_entropy(users @ items.T, targets)

        forward = compiled(batch_loss, compile_mode)

        def step() -> torch.Tensor:
            ids = torch.randint(workload.rows, (2, workload.batch_size), device=self.device)
            used = [tables[i].rows.index_select(0, ids[i]).requires_grad_() for i in (0, 1)]
            loss = forward(*used)
            gradients = torch.autograd.grad(loss, used)
            for table, chosen, gradient in zip(tables, ids, gradients, strict=True):
                table.update(chosen, gradient)
            return loss.detach()

        return step


class DeepFm(nn.Module):
    """All tables lie in one, so that a step takes a single lookup."""

    def __init__(self, workload: Clicks) -> None:
        super().__init__()
        rows = int(click_logs.table_sizes(workload).sum())
        self.table = Table(rows, workload.width, 0.02, workload.lr)
        inputs = workload.tables * workload.width + workload.numbers
        self.linear = nn.Linear(inputs, 1)
        self.deep = nn.Sequential()
        for units in workload.layers:
            self.deep.extend([nn.Linear(inputs, units), nn.ReLU(inplace=True)])
            inputs = units
        self.deep.append(nn.Linear(inputs, 1))

    def forward(self, vectors: torch.Tensor, numbers: torch.Tensor) -> torch.Tensor:
        inputs = torch.cat([vectors.flatten(1), numbers.log1p()], 1)
        pairs = (vectors.sum(1).square().sum(1) - vectors.square().sum((1, 2))) / 2
        return (self.linear(inputs) + self.deep(inputs))[:, 0] + pairs


class ClickLearner:
    def __init__(self, member: Member, workload: Clicks, bf16: bool) -> None:
        self.workload, self.bf16, self.device = workload, bf16, member.device
        self.model = DeepFm(workload).to(member.device)
        logs = click_logs.make(workload)
        arrays = (logs.labels, logs.numbers.astype("float32"), logs.ids)
        self.columns = [torch.from_numpy(array).to(member.device) for array in arrays]

    def stepper(
        self, compile_mode: str | None = None, capturable: bool = False
    ) -> Callable[[], torch.Tensor]:
        model, workload = self.model, self.workload
        optimizer = make_optimizer(workload.optimizer, model, capturable)

        def batch_loss(
            vectors: torch.Tensor, numbers: torch.Tensor, labels: torch.Tensor
        ) -> torch.Tensor:
            with torch.autocast(self.device, torch.bfloat16, enabled=self.bf16):
                logits = model(vectors.view(len(labels), workload.tables, -1), numbers)
                return nn.functional.binary_cross_entropy_with_logits(logits, labels)

        forward = compiled(batch_loss, compile_mode)

        def step() -> torch.Tensor:
            optimizer.zero_grad()
            chosen = torch.randint(len(self.columns[0]), (workload.batch_size,), device=self.device)
            labels, numbers, ids = (column.index_select(0, chosen) for column in self.columns)
            bags = ids.flatten(0, 1)
            vectors = nn.functional.embedding_bag(bags, model.table.rows, mode="sum")
            vectors.requires_grad_()
            loss = forward(vectors / workload.bag if workload.bag > 1 else vectors, numbers, labels)
            loss.backward()
            optimizer.step()
            model.table.update_bags(bags, vectors.grad)
            return loss.detach()

        return step
