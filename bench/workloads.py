"""What is trained, defined once for Troupe and every peer."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Conv:
    filters: int
    kernel: int
    padding: Literal["same", "valid"]


@dataclass(frozen=True)
class Relu:
    pass


@dataclass(frozen=True)
class MaxPool:
    size: int


@dataclass(frozen=True)
class Flatten:
    pass


@dataclass(frozen=True)
class Dense:
    units: int


@dataclass(frozen=True)
class Dropout:
    rate: float


@dataclass(frozen=True)
class Sgd:
    lr: float
    momentum: float


@dataclass(frozen=True)
class Adam:
    lr: float


Layer = Conv | Relu | MaxPool | Flatten | Dense | Dropout
Optimizer = Sgd | Adam


@dataclass(frozen=True)
class Workload:
    """An image classifier trained on cross-entropy, with one update for each batch."""

    layers: tuple[Layer, ...]
    batch_size: int
    optimizer: Optimizer


@dataclass(frozen=True)
class Towers:
    """A row for each user and item, with uniform ids, an in-batch softmax and Adagrad."""

    rows: int
    width: int
    batch_size: int
    lr: float


@dataclass(frozen=True)
class Clicks:
    """DeepFM, with row-wise Adagrad for the tables and Adam for the layers."""

    tables: int = 26
    rows: int = 1_000_000  # Of the largest table.
    width: int = 16
    bag: int = 1  # How many ids a cell holds. Their rows are averaged.
    skew: float = 1.1  # The exponent of the ids' Zipf distribution.
    numbers: int = 13
    layers: tuple[int, ...] = (256, 128)
    batch_size: int = 1024
    lr: float = 0.05
    optimizer: Optimizer = Adam(lr=0.001)


@dataclass(frozen=True)
class Exported:
    """A function of torch_nets.py, which Troupe gets as an ONNX file, trained on random samples."""

    net: str
    sample_shape: tuple[int, ...]  # Of an image, channels first, or of a sequence of tokens.
    batch_size: int
    optimizer: Optimizer = Sgd(lr=0.001, momentum=0.9)


AnyWorkload = Workload | Towers | Clicks | Exported

WORKLOADS: dict[str, AnyWorkload] = {
    "small": Workload(
        layers=(
            *(Conv(20, 5, "valid"), Relu(), MaxPool(2)),
            *(Conv(50, 5, "valid"), Relu(), MaxPool(2)),
            *(Flatten(), Dense(500), Relu(), Dense(10)),
        ),
        batch_size=64,
        optimizer=Sgd(lr=0.005, momentum=0.9),
    ),
    "large": Workload(
        layers=(
            *(Conv(32, 5, "same"), Relu(), MaxPool(2)),
            *(Conv(64, 5, "same"), Relu(), MaxPool(2)),
            *(Flatten(), Dense(1024), Relu(), Dropout(0.4), Dense(10)),
        ),
        batch_size=100,
        optimizer=Adam(lr=0.001),
    ),
    "towers": Towers(rows=1_000_000, width=64, batch_size=1024, lr=0.1),
    "clicks": Clicks(),
    "resnet": Exported("resnet18", (3, 64, 64), batch_size=64),
    "resnet-224": Exported("resnet18", (3, 224, 224), batch_size=16),
    "mobilenet": Exported("mobilenet", (3, 64, 64), batch_size=64),
    "transformer": Exported("Transformer", (32,), batch_size=64, optimizer=Adam(lr=0.001)),
}

# Shapes that nothing was tuned for.
WORKLOADS |= {
    "small-16": replace(WORKLOADS["small"], batch_size=16),
    "small-512": replace(WORKLOADS["small"], batch_size=512),
    "mlp": Workload(
        layers=(Flatten(), Dense(2048), Relu(), Dense(2048), Relu(), Dense(10)),
        batch_size=256,
        optimizer=Adam(lr=0.001),
    ),
    "vgg": Workload(
        layers=(
            *(Conv(32, 3, "same"), Relu(), Conv(32, 3, "same"), Relu(), MaxPool(2)),
            *(Conv(64, 3, "same"), Relu(), Conv(64, 3, "same"), Relu(), MaxPool(2)),
            *(Flatten(), Dense(128), Relu(), Dense(10)),
        ),
        batch_size=64,
        optimizer=Sgd(lr=0.005, momentum=0.9),
    ),
    "towers-8": Towers(rows=1_000_000, width=8, batch_size=256, lr=0.1),
    "towers-256": Towers(rows=200_000, width=256, batch_size=1024, lr=0.1),
    "clicks-bags": Clicks(tables=3, width=32, bag=50, numbers=2, layers=(64,), batch_size=512),
    "clicks-wide": Clicks(tables=8, width=128, skew=1.5, layers=(512, 256), batch_size=256),
}

PRECISIONS = ("fp32", "tf32", "bf16")
CPU_PRECISIONS = ("fp32", "bf16")


@dataclass(frozen=True)
class Trial:
    """A workload at one precision: one column of the report."""

    net: str
    precision: str

    @property
    def workload(self) -> AnyWorkload:
        return WORKLOADS[self.net]

    def __str__(self) -> str:
        return f"{self.net} {self.precision}"
