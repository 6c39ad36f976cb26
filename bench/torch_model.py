"""A workload's model and optimizer in PyTorch."""

import torch
from torch import nn

from workloads import Adam, Conv, Dense, Dropout, Flatten, Layer, MaxPool, Optimizer, Relu, Sgd


class ChannelsLastFlatten(nn.Module):
    """Flattens in memory order, where `nn.Flatten` would copy."""

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return images.permute(0, 2, 3, 1).flatten(1)


def make_layer(layer: Layer, inputs: int) -> nn.Module:
    match layer:
        case Conv(filters, kernel, padding):
            margin = kernel // 2 if padding == "same" else 0
            return nn.Conv2d(inputs, filters, kernel, padding=margin)
        case Relu():
            return nn.ReLU(inplace=True)
        case MaxPool(size):
            return nn.MaxPool2d(size)
        case Flatten():
            return ChannelsLastFlatten()
        case Dense(units):
            return nn.Linear(inputs, units)
        case Dropout(rate):
            return nn.Dropout(rate)


def make_model(layers: tuple[Layer, ...], images: torch.Tensor) -> nn.Module:
    """A channels-last model for these NHWC images, on their device."""
    model = nn.Sequential()
    sample = images[:1].permute(0, 3, 1, 2).cpu()
    for layer in layers:
        model.append(make_layer(layer, inputs=sample.shape[1]))
        sample = model[-1](sample)
    return model.to(images.device, memory_format=torch.channels_last)


def make_optimizer(
    optimizer: Optimizer, model: nn.Module, capturable: bool
) -> torch.optim.Optimizer:
    match optimizer:
        case Sgd(lr, momentum):  # It counts no steps, so it can always be captured.
            return torch.optim.SGD(model.parameters(), lr, momentum, fused=True)
        case Adam(lr):
            return torch.optim.Adam(model.parameters(), lr, fused=True, capturable=capturable)
