"""Gradient updates of the world model, the actor and the critic."""

import copy
from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from planet_ros.config import Config
from planet_ros.learning.optimiser import Optimiser
from planet_ros.model.hardware import compute_dtype, keep_freed_memory, pick_device
from planet_ros.model.losses import Batch, behaviour_loss, world_loss
from planet_ros.model.world import WorldModel

Arrays = dict[str, NDArray[Any]]
WARM_UP = 20  # updates over which a new optimiser's rate rises, on a trained model


class Trainer:
    """`model` takes the updates, and `average`, its moving average, is the one that acts.

    Gradients are computed on copies in the processor's fast format; the two above stay in fp32.
    """

    def __init__(self, model: WorldModel, config: Config) -> None:
        keep_freed_memory()
        self.config = recipe = config.training
        self.device = pick_device(recipe.device)
        self.model = model.to(self.device).requires_grad_(True)
        self.average = copy.deepcopy(model).requires_grad_(False)
        dtype = compute_dtype(recipe.precision, self.device)
        self.working, self.frozen = (_working_copy(net, dtype) for net in (model, self.average))
        self.parameters: list[Tensor] = list(model.parameters())
        self.optimiser = Optimiser(model, recipe, dtype)
        self.updates = 0
        self._tensors: list[list[Tensor]] = [
            list(net.parameters()) for net in (self.working, self.average, self.frozen)
        ]

    def acting_model(self) -> WorldModel:
        """`average`, on the CPU. It is valid until the next update."""
        return self.average if self.device.type == "cpu" else copy.deepcopy(self.average).cpu()

    def normalise(self, name: str, value: NDArray[Any] | float) -> None:
        """Set a normalisation constant, rounded so that bf16 and fp32 hold the same number."""
        for net in (self.model, self.average, self.working, self.frozen):
            net.get_buffer(name).copy_(torch.as_tensor(value).bfloat16())

    def update(self, batch: Batch, share: float = 1.0) -> tuple[dict[str, float], Tensor]:
        """One step. Returns the loss terms, and the `(time, batch, features)` states.

        `share` is the part of the model's experience that the replay holds. Learning slows in
        proportion, so that a few new episodes do not overwrite many that are no longer at hand.
        """
        if self.device.type == "cuda":  # frames cross as bytes, and become floats on the GPU
            batch = Batch(*(each.pin_memory().to(self.device, non_blocking=True) for each in batch))
        loss, terms, features = world_loss(self.working, batch, self.config)
        if self.working.actor and self.working.critic:
            rows = torch.multinomial(batch.valid.flatten(), self.config.imagined_starts, True)
            extra, more = behaviour_loss(
                self.frozen,
                self.working.actor,
                self.working.critic,
                features.flatten(0, 1)[rows],
                self.config.imagined_steps,
            )
            loss, terms = loss + extra, terms | more
        gradients = torch.autograd.grad(loss, self._tensors[0])
        self.updates += 1
        self._apply(list(gradients), share * min(1, self.updates / WARM_UP) if share < 1 else 1)
        return {name: float(term) for name, term in terms.items()}, features.float().cpu()

    @torch.no_grad()
    def _apply(self, gradients: list[Tensor], pace: float) -> None:
        if self.optimiser.step(gradients, pace):
            torch._foreach_lerp_(self._tensors[1], self.parameters, self.config.average)
            self._refresh()

    @torch.no_grad()
    def _refresh(self) -> None:
        working, average, frozen = self._tensors
        torch._foreach_copy_(working, self.parameters)
        if self.working.actor:
            torch._foreach_copy_(frozen, average)

    def to_arrays(self) -> Arrays:
        """The acting model under its own names, and what else training needs under prefixes."""
        live = {f"live/{name}": array for name, array in self.model.to_arrays().items()}
        return self.average.to_arrays() | live | self.optimiser.to_arrays()

    @torch.no_grad()
    def restore(self, arrays: Mapping[str, NDArray[Any]], updates: int) -> None:
        """Take up a checkpoint, on a trainer that was built from that checkpoint's model."""
        self.updates = updates
        for name, parameter in self.model.named_parameters():
            parameter.copy_(torch.tensor(arrays[f"live/{name}"]))
        self.optimiser.restore(arrays)
        self._refresh()


def _working_copy(model: WorldModel, dtype: torch.dtype) -> WorldModel:
    twin = copy.deepcopy(model).to(dtype)
    for layer in twin.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)
    return twin
