"""Networks that are exported to ONNX, for benchmarks and cross-checks."""

import copy
import warnings

import numpy as np
import torch
from torch import nn


def conv_norm(
    channels: int, filters: int, size: int, stride: int = 1, groups: int = 1
) -> nn.Module:
    conv = nn.Conv2d(channels, filters, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(filters))


class Residual(nn.Module):
    def __init__(self, path: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.path, self.shortcut = path, shortcut

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.path(x) + self.shortcut(x)


def head(channels: int, classes: int) -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes)]


def resnet18(classes: int = 10) -> nn.Module:
    """That of He and others (2015), with its 7x7 stem."""
    layers = [conv_norm(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    channels = 64
    for filters in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = filters // channels
        path = nn.Sequential(
            conv_norm(channels, filters, 3, stride), nn.ReLU(), conv_norm(filters, filters, 3)
        )
        shortcut = nn.Identity() if stride == 1 else conv_norm(channels, filters, 1, stride)
        layers += [Residual(path, shortcut), nn.ReLU()]
        channels = filters
    return nn.Sequential(*layers, *head(channels, classes))


class Excite(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        squeeze, expand = (
            nn.Conv2d(channels, channels // 4, 1),
            nn.Conv2d(channels // 4, channels, 1),
        )
        self.gate = nn.Sequential(
            nn.AdaptiveAvgPool2d(1), squeeze, nn.ReLU(), expand, nn.Hardsigmoid()
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x * self.gate(x)


def mobilenet(classes: int = 10) -> nn.Module:
    """Inverted residual blocks, with depthwise convolutions, ReLU6, hard swish and gates."""
    layers = [conv_norm(3, 16, 3, 2), nn.Hardswish()]
    channels = 16
    for filters, size, stride in ((16, 3, 1), (24, 3, 2), (24, 3, 1), (40, 5, 2), (40, 5, 1)):
        wide = 4 * channels
        path = nn.Sequential(
            *(conv_norm(channels, wide, 1), nn.ReLU6(), conv_norm(wide, wide, size, stride, wide)),
            *(
                nn.ReLU6(),
                Excite(wide) if size == 5 else nn.Identity(),
                conv_norm(wide, filters, 1),
            ),
        )
        layers.append(Residual(path, nn.Identity()) if stride == 1 else path)
        channels = filters
    return nn.Sequential(*layers, *head(channels, classes))


class Transformer(nn.Module):
    """Classifies sequences of tokens."""

    def __init__(
        self, classes: int = 10, tokens: int = 1000, length: int = 32, width: int = 64
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(tokens, width)
        self.places = nn.Parameter(torch.randn(1, length, width) / 10)
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(width, 4, 4 * width, 0, "gelu", batch_first=True)
                for _ in range(2)
            )
        )
        self.scores = nn.Linear(width, classes)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.scores(self.layers(self.embedding(ids) + self.places).mean(1))


def random_samples(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Images or sequences of tokens, about 100 MB at most, and their labels."""
    random = np.random.default_rng(0)
    count = min(16_384, 25_000_000 // int(np.prod(shape))) // 64 * 64
    labels = random.integers(10, size=count)
    if len(shape) == 1:
        return random.integers(1000, size=(count, *shape)), labels
    return random.random((count, *shape), np.float32), labels


def export(
    net: nn.Module,
    sample: torch.Tensor,
    file: str,
    dynamo: bool,
    is_dynamic: bool = True,
    opset: int = 17,
) -> None:
    """Keeps batch norm apart from the convolutions, which the exporters would merge."""
    options: dict[str, object] = {"input_names": ["x"], "opset_version": opset}
    if dynamo:
        shapes = ({0: torch.export.Dim("batch")},) if is_dynamic else None
        options |= {"dynamo": True, "optimize": False, "dynamic_shapes": shapes, "verbose": False}
    else:
        options |= {"training": torch.onnx.TrainingMode.TRAINING, "do_constant_folding": False}
        options |= {"dynamic_axes": {"x": {0: "batch"}} if is_dynamic else None}
        options |= {"dynamo": False} if hasattr(torch, "export") else {}
    # Tracing in training mode would move the running statistics.
    traced = copy.deepcopy(net).eval()
    for module in traced.modules():
        if isinstance(module, nn.BatchNorm2d) and not dynamo:
            module.momentum = 0
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(traced, (sample,), file, **options)
    if not dynamo:
        restore_default_momentum(file)


def restore_default_momentum(file: str) -> None:
    import onnx

    model = onnx.load(file)
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "momentum":
                attribute.f = 0.9
    onnx.save(model, file)


def list_own_parameters(net: nn.Module) -> list[str]:
    """Those outside torch.nn's layers, which the older exporter does not tell from buffers."""
    return [name for name, _ in net.named_parameters(recurse=False)]
