"""An actor and a critic. They only guide the planner: CEM chooses every action."""

import torch
from torch import Tensor, nn

from planet_ros.config.schema import Model
from planet_ros.model.layers import Gaussian, head


class Actor(nn.Module):
    def __init__(self, config: Model, action_size: int) -> None:
        super().__init__()
        self.net = head(config, config.hidden, 2 * action_size, zero=True)

    def forward(self, features: Tensor) -> Gaussian:
        """The distribution of actions before they are squashed."""
        mean, raw = self.net(features).chunk(2, -1)
        return Gaussian(mean, 0.9 * torch.sigmoid(raw + 1) + 0.1)


def squash(policy: Gaussian, limits: Tensor, noise: Tensor) -> Tensor:
    """A sampled action between the two rows of `limits`. This is tanh, moved and scaled."""
    return torch.lerp(limits[0], limits[1], torch.sigmoid(2 * policy.sample(noise)))


class Critic(nn.Module):
    def __init__(self, config: Model) -> None:
        super().__init__()
        self.net = head(config, config.hidden, 1, zero=True)
        self.scale = 0.1 / (1 - config.discount)  # keeps the network's output under about 10

    def forward(self, features: Tensor) -> Tensor:
        """The discounted return that follows a state, in scaled rewards."""
        return self.scale * self.net(features)[..., 0].float()
