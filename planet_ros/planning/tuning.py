"""Ways to run the model's own code faster: packed products and fused arithmetic."""

import logging
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

from planet_ros.model.rssm import RSSM, draw, gru_mix

log = logging.getLogger(__name__)


class PackedLinear(nn.Module):
    """`nn.Linear` for inference. Torch's own sends fp32 to MKL, at half the speed on AMD."""

    def __init__(self, linear: nn.Linear, rows: int) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), rows)
        self.bias = None if linear.bias is None else linear.bias.detach()
        self.product = torch.ops.mkldnn._linear_pointwise.default
        self.activation = "none"

    def forward(self, inputs: Tensor) -> Tensor:
        return self.product(inputs, self.weight, self.bias, self.activation, [], "")


def pack(network: nn.Module, rows: int) -> None:
    """Pack in place, for inputs of about `rows` rows. A following ReLU joins its product."""
    if not torch.backends.mkldnn.is_available():
        return
    last: nn.Module | None = None
    for name, child in list(network.named_children()):
        if isinstance(child, nn.Linear):
            child = PackedLinear(child, rows)
            setattr(network, name, child)
        elif isinstance(child, nn.ReLU) and isinstance(last, PackedLinear):
            last.activation = "relu"
            delattr(network, name)
        else:
            pack(child, rows)
        last = child


def fuse(rssm: RSSM) -> None:
    """Compile the element-wise parts of a step. They hold no weights, so a swap reuses the code."""
    rssm.gru.mix, rssm.draw = _compiled(gru_mix), _compiled(draw)


@cache
def _compiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    chosen = torch.compile(function, dynamic=False)

    def call(*arguments: object) -> Tensor:
        nonlocal chosen
        try:
            return chosen(*arguments)
        except torch._dynamo.exc.TorchDynamoException:
            log.warning(
                "cannot compile, so large plans are slower; install g++ and Python's headers"
            )
            chosen = function
            return function(*arguments)

    return call
