"""Makes a frozen encoder about twice as fast on a CPU, by multiplying in 8-bit integers."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

_WEIGHT_LEVELS = 63  # with more, AVX2's sums of two products overflow


class Int8Linear(nn.Module):
    """A linear layer with a scale for each token, and one for each input and output channel.

    A few of RoBERTa's channels are far larger than the rest. So the inputs are centered, and part
    of each channel's spread moves into the weights (SmoothQuant; Xiao et al. 2023).

    Args:
        layer: The layer to imitate.
        sample: Typical inputs, `[tokens, channels]`.
    """

    def __init__(self, layer: nn.Linear, sample: Tensor) -> None:
        super().__init__()
        self.mean = sample.mean(0)
        spread = (sample - self.mean).pow(4).mean(0).pow(0.25)
        spread = spread.clamp_min(spread.median())
        self.gain = (layer.weight.std(0) / spread).sqrt()
        self.shift = -self.mean * self.gain
        self.bias = layer(self.mean)
        weight = layer.weight / self.gain
        self.scales = weight.abs().amax(1) / _WEIGHT_LEVELS
        self.zeros = torch.zeros(len(weight), dtype=torch.int64)
        levels = (weight / self.scales[:, None]).round().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(levels, [512, layer.in_features])

    def forward(self, x: Tensor) -> Tensor:
        rows = torch.addcmul(self.shift, x.flatten(0, -2), self.gain)
        step = torch.maximum(rows.amax(1, True), -rows.amin(1, True)).clamp_min(1e-9) / 127
        levels = rows.div_(step).add_(128.5).to(torch.uint8)
        product = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 128, self.packed, self.scales, self.zeros,
            None, 1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        return torch.addcmul(self.bias, product, step, out=product).view(*x.shape[:-1], -1)


def quantize(network: nn.Module, run_sample: Callable[[], Any]) -> None:
    """Replaces the linear layers that `run_sample` uses, in place."""
    samples: dict[nn.Module, list[Tensor]] = {}

    def record(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        samples.setdefault(layer, []).append(inputs[0].flatten(0, -2).float())

    linear = [layer for layer in network.modules() if isinstance(layer, nn.Linear)]
    hooks = [layer.register_forward_pre_hook(record) for layer in linear]
    run_sample()
    for hook in hooks:
        hook.remove()
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Linear) and layer in samples:
                setattr(parent, name, Int8Linear(layer, torch.cat(samples[layer])))
