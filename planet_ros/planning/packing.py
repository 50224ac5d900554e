"""Swaps a network's linear layers for oneDNN's, with the weights laid out once."""

import torch
from torch import Tensor, nn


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
