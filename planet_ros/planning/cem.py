"""The cross-entropy method over action sequences."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from planet_ros.config.schema import Planner

# Scores `(time, candidate, action)`. It may first clip them, and overwrite the last n.
Objective = Callable[[Tensor, int], Tensor]


class Plan(NamedTuple):
    actions: Tensor  # (time, action), in [-1, 1]
    value: Tensor  # mean score of the last elites
    complete: bool  # every iteration ran


class CEM:
    """With warm start, correlation, proposals and a terminal value off, this is the paper's."""

    def __init__(self, config: Planner, seen: Tensor, generator: torch.Generator) -> None:
        """`seen` is the `(2, action)` range of the data, beyond which the model only guesses."""
        self.config = config
        self.generator = generator
        self.shape = (config.horizon, config.candidates, seen.shape[1])
        whole = torch.tensor([[-1.0], [1.0]], device=generator.device).expand_as(seen)
        self.low, self.high = torch.lerp(seen.to(generator.device), whole, config.widen)
        # Row t mixes white noise into a unit-variance AR(1) sequence.
        lag, keep = torch.arange(config.horizon, device=generator.device), config.correlation
        self.smoothing = (keep ** (lag[:, None] - lag).clamp(min=0)).tril()
        self.smoothing[:, 1:] *= math.sqrt(1 - keep**2)

    def noise(self) -> Tensor:
        white = torch.randn(self.shape, generator=self.generator, device=self.smoothing.device)
        return (self.smoothing @ white.flatten(1)).view(self.shape)

    def plan(
        self,
        objective: Objective,
        previous: Tensor | None = None,
        deadline: float = math.inf,
        span: tuple[Tensor, Tensor] | None = None,
    ) -> Plan:
        """Refit a Gaussian to the best candidates, and return its mean.

        `previous` is the last step's plan. An iteration that would end after `deadline`, on
        `time.monotonic`, is left out, but the first always runs. `span` narrows the range that is
        searched.
        """
        config = self.config
        low, high = (each.clamp(*span) if span else each for each in (self.low, self.high))
        mean = ((high + low) / 2).repeat(config.horizon, 1, 1)
        std = (high - low) / 2
        if config.warm_start and previous is not None:
            mean[:-1, 0] = previous[1:]
        proposals = int(config.proposals * config.candidates)
        quickest = math.inf
        for done in range(1, config.iterations + 1):
            began = time.monotonic()
            candidates = torch.addcmul(mean, std, self.noise()).clamp_(low, high)
            if config.warm_start:
                candidates[:, :1] = mean  # so that a good plan is never lost to noise
            best = objective(candidates, proposals if done == 1 else 0).topk(config.elites)
            std, mean = torch.std_mean(candidates[:, best.indices], 1, correction=0, keepdim=True)
            std.clamp_(min=config.min_std)
            now = time.monotonic()
            quickest = min(quickest, now - began)
            if now + quickest > deadline:
                break
        return Plan(mean[:, 0].clamp(low, high), best.values.mean(), done == config.iterations)
