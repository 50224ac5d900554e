"""Building blocks shared by the networks."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from planet_ros.config.schema import Model


class Gaussian(NamedTuple):
    """Independent normals along the last dimension."""

    mean: Tensor
    std: Tensor

    @classmethod
    def from_outputs(cls, outputs: Tensor, min_std: float) -> "Gaussian":
        mean, raw = outputs.chunk(2, -1)
        return cls(mean, F.softplus(raw) + min_std)

    def sample(self, noise: Tensor) -> Tensor:
        """`noise` is standard normal."""
        return torch.addcmul(self.mean, self.std, noise)

    def detach(self) -> "Gaussian":
        return Gaussian(self.mean.detach(), self.std.detach())

    def kl(self, other: "Gaussian") -> Tensor:
        """KL(self || other) in nats, summed over the last dimension."""
        ratio = self.std.float() / other.std.float()
        gap = (self.mean.float() - other.mean.float()) / other.std.float()
        return (0.5 * (ratio.square() + gap.square() - 1) - ratio.log()).sum(-1)


def activation(config: Model, width: int) -> list[nn.Module]:
    return [nn.LayerNorm(width), nn.SiLU()] if config.layer == "norm_silu" else [nn.ReLU()]


def dense(config: Model, inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Linear(inputs, outputs), *activation(config, outputs)]


def head(config: Model, width: int, outputs: int, zero: bool = False) -> nn.Sequential:
    """Two hidden layers on the model's features. With `zero`, its output starts at zero."""
    last = nn.Linear(width, outputs)
    if zero:
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
    features = config.belief + config.latent
    return nn.Sequential(*dense(config, features, width), *dense(config, width, width), last)


def tanh(values: Tensor) -> Tensor:
    # On a CPU, torch's own tanh takes several times as long as its sigmoid.
    return 2 * torch.sigmoid(2 * values) - 1
