"""The planner's objective: the return that the model predicts for each candidate."""

import copy

import torch
from torch import Tensor, nn

from planet_ros.config import Config
from planet_ros.model.behaviour import squash
from planet_ros.model.hardware import compute_dtype, keep_freed_memory, plans_are_large
from planet_ros.model.rssm import State
from planet_ros.model.world import WorldModel
from planet_ros.planning.tuning import fuse, pack

BLOCK_ROWS = 1024  # the reward head takes this many states at once: few calls, and still in cache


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
        self.rssm, self.reward, self.actor, self.critic = copy.deepcopy(
            (model.rssm, model.reward, model.actor, model.critic)
        )
        self.discount = model.config.discount
        self.weights = (self.discount ** torch.arange(self.config.horizon)).to(self.device)
        self.requires_grad_(False).to(self.device, self.dtype)
        self.limits = model.action_range.to(self.device, self.dtype)  # that the actor learned in
        if tuned and self.device.type == "cpu":
            pack(self, self.config.candidates)
        if tuned and plans_are_large(config):
            keep_freed_memory()
            fuse(self.rssm)

    def noise(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device).to(self.dtype)

    def forward(self, start: Tensor, actions: Tensor, proposals: int = 0) -> Tensor:
        """Returns of `(horizon, candidate, action)` from one state's `(1, features)`.

        The actor chooses for the last `proposals` candidates, and its choices go into `actions`.
        """
        steps, candidates, action_size = actions.shape
        start = start.to(self.device, self.dtype)
        belief, latent = self.rssm.split(start)
        # The belief stays one row, so the first step multiplies it once.
        state = State(belief.contiguous(), latent.expand(candidates, -1))
        features = start.expand(candidates, -1)
        inputs = actions.to(self.dtype)
        # Normals are slow to draw. Sliding along one pool gives a candidate new ones each step.
        sample = self.config.sample_latents
        pool = self.noise(candidates + steps, latent.shape[-1]) if sample else None
        block: list[Tensor] = []
        rewards = []
        for step, action in enumerate(inputs, 1):
            if proposals and self.actor is not None:
                noise = self.noise(proposals, action_size)
                action[-proposals:] = squash(self.actor(features[-proposals:]), self.limits, noise)
            sampled = None if pool is None else pool[step : step + candidates]
            state = self.rssm.step(state, action, sampled)
            features = state.features
            block.append(features)
            if step == steps or (len(block) + 1) * candidates > BLOCK_ROWS:
                rewards.append(self.reward(torch.cat(block) if len(block) > 1 else features))
                block = []
        if proposals:
            actions[:, -proposals:] = inputs[:, -proposals:]
        returns = self.weights @ torch.cat(rewards).view(steps, candidates).float()
        if self.config.terminal_value and self.critic is not None:
            returns += self.discount**steps * self.critic(features)
        return returns
