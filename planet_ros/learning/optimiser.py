"""Adam, with Muon for the hidden layers' matrices if the recipe asks for it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from planet_ros.config.schema import Training
from planet_ros.learning.muon import Muon

MUON_SIDES = range(16, 1025)  # a thinner matrix gains nothing, and a wider one costs too much


class Optimiser:
    """The world model and the behaviour networks each have their own rate and clipping."""

    def __init__(self, model: nn.Module, config: Training, dtype: torch.dtype) -> None:
        self.config = config
        self.named: dict[str, Tensor] = dict(model.named_parameters())
        self.gradients = [torch.zeros_like(parameter) for parameter in self.named.values()]
        world: list[Tensor] = []
        behaviour: list[Tensor] = []
        for (name, parameter), gradient in zip(self.named.items(), self.gradients, strict=True):
            parameter.grad = gradient
            (behaviour if name.startswith(("actor.", "critic.")) else world).append(parameter)
        self.parts = [part for part in (world, behaviour) if part]

        def groups(muon: bool) -> list[dict[str, Any]]:
            rates = ((world, config.learning_rate), (behaviour, config.behaviour_rate))
            return [
                {"params": chosen, "full_rate": rate, "weight_decay": config.weight_decay}
                for part, rate in rates
                if (chosen := [each for each in part if self._suits_muon(each) == muon])
            ]

        adam = torch.optim.AdamW(
            groups(False),
            betas=(0.9, config.adam_beta2),
            eps=config.adam_epsilon,
            fused=True,
            capturable=world[0].is_cuda,
        )
        self.optimisers: list[torch.optim.Optimizer] = [adam]
        if matrices := groups(True):
            self.optimisers.append(Muon(matrices, dtype))

    def _suits_muon(self, parameter: Tensor) -> bool:
        kernel = self.config.muon_kernels and parameter.ndim == 4
        sides = (parameter.flatten(1) if kernel else parameter).shape
        return self.config.muon and len(sides) == 2 and all(side in MUON_SIDES for side in sides)

    def take(self, gradients: list[Tensor]) -> Tensor:
        """Clip and keep the gradients. Returns whether they are finite, and so fit to step on."""
        torch._foreach_copy_(self.gradients, gradients)
        limit = self.config.gradient_norm
        norms = [nn.utils.clip_grad_norm_(part, limit, foreach=True) for part in self.parts]
        return torch.stack(norms).isfinite().all()

    def step(self, pace: Tensor) -> None:
        """Step at `pace` times the full rates."""
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["full_rate"] * pace
            optimiser.step()

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {
            f"optimiser/{name}/{key}": value.cpu().numpy()
            for optimiser in self.optimisers
            for name, parameter in self.named.items()
            for key, value in optimiser.state.get(parameter, {}).items()
        }

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """A matrix that has changed optimiser starts with no momentum."""
        for label, array in arrays.items():
            if label.startswith("optimiser/"):
                _, name, key = label.split("/")
                muon = self._suits_muon(self.named[name])
                if muon == (key == "momentum_buffer"):
                    state = self.optimisers[muon].state[self.named[name]]
                    state[key] = torch.tensor(np.array(array), device=self.named[name].device)
