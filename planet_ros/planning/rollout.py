"""Imagines each candidate's future with the model, and scores it by the objective's terms."""

import copy
from functools import reduce

import torch
from torch import Tensor, nn

from planet_ros.config import Config
from planet_ros.model.behaviour import squash
from planet_ros.model.hardware import compute_dtype, keep_freed_memory, plans_are_large
from planet_ros.model.rssm import State
from planet_ros.model.world import WorldModel
from planet_ros.planning.objective import Trajectories, objective_terms
from planet_ros.planning.tuning import fuse, pack


class ActionLimits:
    """The limiter's bounds in a plan, so that no plan counts on a motion that will be clipped.

    `table` is `(5, action)`, in the units of actions: the command now, its least and greatest
    values, its most change per step, and 1 where actions add up to the command, as positions do.
    """

    def __init__(self, table: Tensor) -> None:
        self.command, self.low, self.high, self.change, self.positions = table

    def span(self) -> tuple[Tensor, Tensor]:
        """The least and the greatest action at any step."""
        positions = self.positions > 0
        return (-self.change).where(positions, self.low), self.change.where(positions, self.high)

    def clip_(self, actions: Tensor) -> None:
        """Move the next step's `(candidate, action)` to the nearest that would pass."""
        before = self.command
        offset = before * self.positions
        self.command = (offset + actions).clamp_(before - self.change, before + self.change)
        torch.sub(self.command.clamp_(self.low, self.high), offset, out=actions)


class Rollout(nn.Module):
    """A copy of the model's dynamics and heads, laid out for many candidates at once.

    It runs on the generator's device. Without `tuned` it is plain fp32 torch, to compare against.
    """

    def __init__(
        self, model: WorldModel, config: Config, generator: torch.Generator, tuned: bool = True
    ) -> None:
        super().__init__()
        self.config = config.planner
        self.generator = generator
        self.device = generator.device
        self.dtype = compute_dtype(self.config.precision if tuned else "fp32", self.device)
        self.rssm, self.actor, self.terms = copy.deepcopy(
            (model.rssm, model.actor, objective_terms(model, config, self.device))
        )
        self.requires_grad_(False).to(self.device, self.dtype)
        self.action_range = model.action_range.to(
            self.device, self.dtype
        )  # that the actor learned in
        grips = [each.grips for each in config.commands for _ in each.fields]
        self.grips = torch.tensor(grips, device=self.device) if any(grips) else None
        if tuned and self.device.type == "cpu":
            pack(self, self.config.candidates)
        if tuned and plans_are_large(config):
            keep_freed_memory()
            fuse(self.rssm)

    def noise(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device).to(self.dtype)

    def forward(
        self,
        start: Tensor,
        actions: Tensor,
        proposals: int = 0,
        limits: ActionLimits | None = None,
    ) -> Tensor:
        """Scores of `(horizon, candidate, action)` from one state's `(1, features)`.

        `actions` is changed in place to what was scored: the actor chooses for the last `proposals`
        candidates, and all are clipped to the `limits`.
        """
        steps, candidates, action_size = actions.shape
        start = start.to(self.device, self.dtype)
        belief, latent = self.rssm.split(start)
        # The belief stays one row, so the first step multiplies it once.
        state = State(belief.contiguous(), latent.expand(candidates, -1))
        features = [start.expand(candidates, -1)]
        # Normals are slow to draw. Sliding along one pool gives a candidate new ones each step.
        sample = self.config.sample_latents
        pool = self.noise(candidates + steps, latent.shape[-1]) if sample else None
        limits = copy.copy(limits)  # each set of candidates starts from the command now
        for step, action in enumerate(actions, 1):
            if proposals and self.actor is not None:
                policy = self.actor(features[-1][-proposals:])
                noise = self.noise(proposals, action_size)
                action[-proposals:] = squash(policy, self.action_range, noise)
            if self.grips is not None:  # which is open or shut, as in all that the model has seen
                action.copy_(torch.ones_like(action).copysign(action).where(self.grips, action))
            if limits:
                limits.clip_(action)
            sampled = None if pool is None else pool[step : step + candidates]
            state = self.rssm.step(state, action.to(self.dtype), sampled)
            features.append(state.features)
        imagined = Trajectories(actions, features[1:])
        return reduce(torch.add, (term(imagined) for term in self.terms))
