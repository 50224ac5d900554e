"""Muon (Jordan et al., 2024): momentum, with each matrix's update made nearly orthogonal.

`torch.optim.Muon` always multiplies in bf16, which most processors emulate many times slower than
fp32. This one takes the format as an argument, and treats matrices of one shape together.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
QUINTIC = (3.4445, -4.7750, 2.0315)  # its iteration sends every singular value to about 1
ADAM_RMS = 0.2  # of a typical Adam update, so that one learning rate suits both


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: list[dict[str, Any]], dtype: torch.dtype) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": 0.0})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """A group's rate may be a tensor, which a CUDA graph can change."""
        alike = defaultdict(list)
        for group in self.param_groups:
            rate = torch.as_tensor(group["lr"])
            torch._foreach_mul_(group["params"], 1 - rate * group["weight_decay"])
            for matrix in group["params"]:
                if not (state := self.state[matrix]):
                    state["momentum_buffer"] = torch.zeros_like(matrix)
                momentum = state["momentum_buffer"].lerp_(matrix.grad, 1 - MOMENTUM)
                ahead = matrix.grad.lerp(momentum, MOMENTUM).flatten(1)
                alike[ahead.shape].append((matrix, ahead, rate))
        for shape, entries in alike.items():
            updates = orthogonalise(torch.stack([ahead for _, ahead, _ in entries]).to(self.dtype))
            for (matrix, _, rate), update in zip(entries, updates.float(), strict=True):
                matrix.addcmul_(
                    update.view(matrix.shape), rate, value=-ADAM_RMS * max(shape) ** 0.5
                )


def orthogonalise(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps on `(batch, rows, columns)`."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT.contiguous()).mT
    a, b, c = QUINTIC
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=a)
    return matrices
