"""The planner's objective: the return that the model predicts for each candidate."""

import copy

import torch
from torch import Tensor, nn

from planet_ros.config.schema import Planner
from planet_ros.model.hardware import compute_dtype
from planet_ros.model.rssm import State
from planet_ros.model.world import WorldModel
from planet_ros.planning.packing import pack


class Rollout(nn.Module):
    """A copy of the model's dynamics and heads, laid out for many candidates at once."""

    def __init__(self, model: WorldModel, config: Planner, generator: torch.Generator) -> None:
        super().__init__()
        self.config = config
        self.generator = generator
        self.dtype = compute_dtype(config.precision)
        self.rssm, self.reward, self.actor, self.critic = copy.deepcopy(
            (model.rssm, model.reward, model.actor, model.critic)
        )
        self.discount = model.config.discount
        pack(self.requires_grad_(False).to(self.dtype), config.candidates)

    def noise(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator).to(self.dtype)

    def forward(self, start: State, actions: Tensor, proposals: int = 0) -> Tensor:
        """Returns of `(time, candidate, action)` from one state.

        The actor chooses for the last `proposals` candidates, and its choices go into `actions`.
        """
        steps, candidates, action_size = actions.shape
        state = State(start.belief.to(self.dtype), start.latent.to(self.dtype))
        state = State(state.belief, state.latent.expand(candidates, -1))
        features = start.features.to(self.dtype).expand(candidates, -1)
        inputs = actions.to(self.dtype)
        path = []
        for action in inputs:
            if proposals and self.actor is not None:
                noise = self.noise(proposals, action_size)
                action[-proposals:] = self.actor.propose(features[-proposals:], noise)
            sampled = self.noise(*state.latent.shape) if self.config.sample_latents else None
            state = self.rssm.step(state, action, sampled)
            features = state.features
            path.append(features)
        if proposals:
            actions[:, -proposals:] = inputs[:, -proposals:]
        weights = self.discount ** torch.arange(steps)
        returns = weights @ self.reward(torch.stack(path))[..., 0].float()
        if self.config.terminal_value and self.critic is not None:
            returns += self.discount**steps * self.critic(features)
        return returns
