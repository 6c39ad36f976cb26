"""Checks that Troupe's training follows PyTorch's, step by step.

usage: follow_pytorch.py RECORD_STEPS_PROGRAM
"""

import json
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

try:
    import torch
    import torch.nn.functional as F
except ImportError:
    print("skipped: this Python has no PyTorch; run ./dev oracles")
    sys.exit(77)

STEPS = 50
TOLERANCE = 1e-4
LAYERS = [
    {"conv": {"filters": 5, "kernel": 3, "padding": "same"}},
    "relu",
    {"max_pool": 2},
    {"conv": {"filters": 8, "kernel": 3, "stride": 2, "padding": "same"}},
    "gelu",
    "batch_norm",
    {"avg_pool": {"size": 2, "stride": 1}},
    "flatten",
    {"dense": 12},
    "tanh",
    {"dense": 4},
]
SGD = {"type": "sgd", "lr": 0.02, "momentum": 0.9}
CASES = {
    "sgd": {"optimizer": {**SGD, "weight_decay": 0.01}},
    "nesterov": {"optimizer": {**SGD, "nesterov": True}},
    "adagrad": {"optimizer": {"type": "adagrad", "lr": 0.02, "eps": 1e-6}},
    "adam": {"optimizer": {"type": "adam", "lr": 0.003, "weight_decay": 0.01}},
    "adamw": {"optimizer": {"type": "adamw", "lr": 0.003, "weight_decay": 0.5}},
    "clipped, cosine": {"optimizer": SGD, "clip_norm": 0.3, "schedule": "cosine"},
    "squared_error": {"optimizer": SGD, "loss": "squared_error"},
    "binary_cross_entropy": {"optimizer": SGD, "loss": "binary_cross_entropy"},
    "push_every": {"optimizer": SGD, "push_every": 2, "max_batches": 2 * STEPS},
    "sync": {"optimizer": SGD, "consistency": "sync", "workers": 3, "max_batches": 3 * STEPS},
}


def forward(p, x, training):
    def conv(name, x, **options):
        return F.conv2d(x, p[f"{name}.weight"].permute(3, 2, 0, 1), p[f"{name}.bias"], **options)

    x = F.max_pool2d(F.relu(conv("conv1", x, padding=1)), 2)
    x = F.gelu(conv("conv2", F.pad(x, (0, 1, 0, 1)), stride=2))
    norm = (p[f"batch_norm1.{name}"] for name in ("running_mean", "running_var", "weight", "bias"))
    x = F.avg_pool2d(F.batch_norm(x, *norm, training=training), 2, stride=1)
    x = torch.tanh(x.permute(0, 2, 3, 1).flatten(1) @ p["dense1.weight"] + p["dense1.bias"])
    return x @ p["dense2.weight"] + p["dense2.bias"]


def loss_of(kind, scores, labels):
    if kind == "cross_entropy":
        return F.cross_entropy(scores, labels)
    function = F.mse_loss if kind == "squared_error" else F.binary_cross_entropy_with_logits
    return function(scores, F.one_hot(labels, 4).double())


def augmented(image, down, right, flip):
    return F.pad(image.flip(-1) if flip else image, (right, -right, down, -down))


def make_optimizer(settings, parameters):
    kinds = {"sgd": "SGD", "adagrad": "Adagrad", "adam": "Adam", "adamw": "AdamW"}
    options = {key: value for key, value in settings.items() if key != "type"}
    return getattr(torch.optim, kinds[settings["type"]])(parameters, **options)


def replay(record, train, loss, workers, images, labels):
    """The losses of PyTorch's run from the record's parameters, and its final parameters."""
    p = {
        name: torch.tensor(saved["values"], dtype=torch.float64)
        .reshape(saved["shape"])
        .requires_grad_("running" not in name)
        for name, saved in record["parameters"].items()
    }
    learnt = [value for value in p.values() if value.requires_grad]
    optimizer = make_optimizer(train["optimizer"], learnt)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    per_lease = train.get("push_every", 1)
    batches = iter(record["batches"])
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        samples = 0
        for _ in range(workers):
            lease = [next(batches) for _ in range(per_lease)]
            total = 0
            for picks in lease:
                x = torch.stack([augmented(images[i], *change) for i, *change in picks])
                batch_labels = labels[[pick[0] for pick in picks]]
                total += loss_of(loss, forward(p, x, True), batch_labels) * len(picks)
            total.backward()
            samples += sum(map(len, lease))
            losses.append(total.item() / sum(map(len, lease)))
        for value in learnt:
            value.grad /= samples
        if "clip_norm" in train:
            torch.nn.utils.clip_grad_norm_(learnt, train["clip_norm"])
        optimizer.step()
        if "schedule" in train:
            cosine.step()
    return losses, p


def check(name, case, folder, images, labels):
    train = {"epochs": 99, "max_batches": STEPS, "batch_size": 24, "precision": "fp32", **case}
    loss = train.pop("loss", "cross_entropy")
    workers = train.pop("workers", 1)
    job = {
        "cluster": {"workers": workers, "shards": 2, "threads": 1},
        "data": {"dir": ".", "augment": {"shift": 1, "flip": True}},
        "model": {"layers": LAYERS, "loss": loss},
        "train": {**train, "device": "cpu"},
    }
    (folder / "job.yaml").write_text(json.dumps(job))
    record = json.loads(subprocess.check_output([sys.argv[1], folder / "job.yaml"], timeout=120))
    losses, parameters = replay(record, train, loss, workers, images, labels)
    gaps = [abs(a - b) for a, b in zip(losses, record["losses"], strict=True)]
    learns = sum(losses[-5:]) < 0.9 * sum(losses[:5])
    # Troupe merges the statistics of an update's batches, where PyTorch takes them one by one.
    if len(record["batches"]) == STEPS:
        scores = forward(parameters, images, False)
        gaps.append(abs(loss_of(loss, scores, labels).item() - record["metrics"]["loss"]))
        accuracy = (scores.argmax(1) == labels).double().mean().item()
        gaps.append(abs(accuracy - record["metrics"]["accuracy"]))
    print(f"{name}: loss {losses[0]:.3f} to {losses[-1]:.3f}, largest gap {max(gaps):.1e}")
    return learns and max(gaps) < TOLERANCE


def main():
    torch.manual_seed(0)
    torch.set_num_threads(1)
    labels = torch.randint(4, (230,))
    pixels = torch.randint(180, (230, 2, 12, 12))
    for sample, label in enumerate(labels.tolist()):
        pixels[sample, label % 2, label // 2 * 6 :][:6] += 70
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for split in ("train", "t10k"):
            for kind, data in (("images", pixels.permute(0, 2, 3, 1)), ("labels", labels)):
                header = struct.pack(f">HBB{data.dim()}I", 0, 8, data.dim(), *data.shape)
                file = folder / f"{split}-{kind}-idx{data.dim()}-ubyte"
                file.write_bytes(header + bytes(data.flatten().tolist()))
        images = pixels.double() / 255
        failed = [
            name for name, case in CASES.items() if not check(name, case, folder, images, labels)
        ]
    sys.exit(f"does not follow PyTorch: {', '.join(failed)}" if failed else 0)


main()
