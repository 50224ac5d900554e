"""Gradient updates of the world model, the actor and the critic."""

import copy
import zlib
from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from planet_ros.config import Config
from planet_ros.learning.optimiser import Optimiser
from planet_ros.model.graphs import Graphs
from planet_ros.model.hardware import compute_dtype, keep_freed_memory, pick_device
from planet_ros.model.losses import Batch, behaviour_loss, replay_value_loss, world_loss
from planet_ros.model.shard import BatchShard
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
        self.optimiser = Optimiser(model, recipe, dtype)
        self.seed, self.generator = config.seed, torch.Generator(self.device)
        self.shard = BatchShard.of_process(self.generator)
        self.graphs = Graphs(self.generator, enabled=self.shard.ranks == 1)
        self.updates = 0
        self.externally_driven = 0.0  # the share of the replay that someone else drove
        self.spread = 1.0  # the deviation of the scaled rewards
        nets = (self.model, self.average, self.working, self.frozen)
        self._weights: dict[nn.Module, list[Tensor]] = {n: list(n.parameters()) for n in nets}

    def acting_model(self) -> WorldModel:
        """`average`, on the CPU. It is valid until the next update."""
        return self.average if self.device.type == "cpu" else copy.deepcopy(self.average).cpu()

    def normalise(self, name: str, value: NDArray[Any] | float) -> None:
        """Set a constant of the data, in every copy."""
        constant = torch.as_tensor(value).to(torch.float32)
        for net in (self.model, self.average, self.working, self.frozen):
            net.get_buffer(name).copy_(constant)

    def update(self, batch: Batch, share: float = 1.0) -> tuple[dict[str, float], Tensor]:
        """One step on this rank's shard of a batch. Returns the whole's loss terms and states.

        `share` is the part of the model's experience that the replay holds. Learning slows in
        proportion, so that a few new episodes do not overwrite many that are no longer at hand.
        """
        self.generator.manual_seed(zlib.crc32(f"{self.seed}/{self.updates}".encode()))
        weight = self.config.replay_value * self.externally_driven
        scalars = torch.tensor([self.spread, weight])
        names, values, states = self.graphs.call(self._assess, scalars, *batch, real=weight > 0)
        (finite, *terms), states = values.tolist(), states.cpu()
        self.updates += 1
        if finite:  # a GPU does this while the caller draws the next batch
            pace = share * min(1, self.updates / WARM_UP) if share < 1 else 1.0
            self.graphs.call(self._apply, torch.tensor(pace))
        return dict(zip(names, terms, strict=True)), states

    def _assess(
        self, scalars: Tensor, *columns: Tensor, real: bool
    ) -> tuple[list[str], Tensor, Tensor]:
        """Hand the optimiser its gradients.

        Returns the terms' names; whether the gradients are finite, then the terms; and the states.
        """
        shard, recipe, net = self.shard, self.config, self.working
        batch, (spread, real_weight) = Batch(*columns), scalars
        loss, terms, features = world_loss(net, batch, recipe, shard, spread)
        states = shard.join(features)
        if net.actor and net.critic:
            count, valid = (
                shard.whole_size(recipe.imagined_starts),
                shard.join(batch.valid).flatten(),
            )
            rows = shard.cut(torch.multinomial(valid, count, True, generator=self.generator))
            starts, steps = states.flatten(0, 1)[rows], recipe.imagined_steps
            extra, more = behaviour_loss(
                self.frozen, net.actor, net.critic, starts, steps, shard, spread
            )
            loss, terms = loss + extra, terms | more
            # An actor finds the model's errors, and only driving would show them up. Until it has
            # driven, real returns must hold the critic down.
            if real:
                error = replay_value_loss(self.frozen, net.critic, features, batch, shard)
                loss, terms["replay_value"] = loss + real_weight * error, error.detach()
        finite = self.optimiser.take(shard.average(torch.autograd.grad(loss, self._weights[net])))
        values = torch.stack([finite, *shard.average(list(terms.values()))])
        return list(terms), values, states.float()

    @torch.no_grad()
    def _apply(self, pace: Tensor) -> None:
        self.optimiser.step(pace)
        weights = self._weights
        torch._foreach_lerp_(weights[self.average], weights[self.model], self.config.average)
        self._refresh()

    @torch.no_grad()
    def _refresh(self) -> None:
        torch._foreach_copy_(self._weights[self.working], self._weights[self.model])
        if self.working.actor:
            torch._foreach_copy_(self._weights[self.frozen], self._weights[self.average])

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
    for name, value in model.named_buffers():
        if "frame" not in name:  # bf16 could not tell a reward of 1000 from one of 1001
            owner, _, own_name = name.rpartition(".")
            twin.get_submodule(owner).register_buffer(own_name, value.clone())
    for layer in twin.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)
    return twin
