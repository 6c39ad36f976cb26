"""A whole PyTorch program with the recipe of examples/mnist-small.yaml. It prints its accuracy."""

import argparse
import multiprocessing
import os
from pathlib import Path

import torch
from torch import nn

import idx
from torch_model import make_model, make_optimizer
from workloads import WORKLOADS, Sgd, Workload

OPTIMIZER = Sgd(lr=0.02, momentum=0.9)
WARM_UP_EPOCHS = 0.5
BATCH_SIZE = 64


def train(
    model: nn.Module, data: list[torch.Tensor], options: argparse.Namespace, rank: int
) -> None:
    """Each worker takes every `workers`-th batch. A batch's images are all shifted alike."""
    torch.set_num_threads(max(1, len(os.sched_getaffinity(0)) // options.workers))
    padded, labels = data
    optimizer = make_optimizer(OPTIMIZER, model, capturable=False)
    orders = [torch.randperm(len(labels)) for _ in range(options.epochs)]
    batches = [batch for order in orders for batch in order.split(BATCH_SIZE)]
    shifts = torch.randint(3, (len(batches), 2)).tolist()
    for index in range(rank, len(batches), options.workers):
        epoch = (index + 1) * options.epochs / len(batches)
        falling = (options.epochs - epoch) / (options.epochs - WARM_UP_EPOCHS)
        optimizer.param_groups[0]["lr"] = OPTIMIZER.lr * min(epoch / WARM_UP_EPOCHS, falling)
        (top, left), chosen = shifts[index], batches[index]
        images = padded.index_select(0, chosen)[:, top : top + 28, left : left + 28]
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=options.precision == "bf16"):
            scores = model(images.contiguous().permute(0, 3, 1, 2))
            loss = nn.functional.cross_entropy(scores, labels.index_select(0, chosen))
        loss.backward()
        optimizer.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("precision")
    for name in ("epochs", "workers", "seed"):
        parser.add_argument(name, type=int)
    options = parser.parse_args()
    torch.set_flush_denormal(True)
    torch.set_num_threads(1)  # A child cannot use a team that started before the fork.
    torch.manual_seed(options.seed)
    images, labels = map(torch.from_numpy, idx.load(options.data))
    workload = WORKLOADS["small"]
    assert isinstance(workload, Workload)
    model = make_model(workload.layers, images).share_memory()
    data = [nn.functional.pad(images, (0, 0, 1, 1, 1, 1)), labels]
    make_optimizer(OPTIMIZER, model, capturable=False)  # The first one imports a lot.
    others = [
        multiprocessing.get_context("fork").Process(target=train, args=(model, data, options, rank))
        for rank in range(1, options.workers)
    ]
    for other in others:
        other.start()
    train(model, data, options, 0)
    for other in others:
        other.join()
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    images, labels = map(torch.from_numpy, idx.load(options.data, "t10k"))
    with torch.inference_mode():
        scores = torch.cat([model(part) for part in images.permute(0, 3, 1, 2).split(250)])
    print(float((scores.argmax(1) == labels).double().mean()))


if __name__ == "__main__":
    main()
