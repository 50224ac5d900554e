"""What a plan is worth: the sum of a list of terms. A new goal or cost is a new small class."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from planet_ros.config import Config
from planet_ros.model.world import WorldModel

BLOCK_ROWS = 1024  # a head takes this many states at once: few calls, and still in cache


class Trajectories(NamedTuple):
    """The candidates, and what the model expects of each."""

    actions: Tensor  # (horizon, candidate, action), in [-1, 1]
    features: list[Tensor]  # (candidate, features), after each of those steps


class PredictedReward(nn.Module):
    """The discounted sum of the scaled rewards within the horizon."""

    def __init__(self, head: nn.Module, weights: Tensor) -> None:
        """`weights` is `(horizon,)`. It is no buffer, so it stays in fp32."""
        super().__init__()
        self.head, self.weights = head, weights

    def forward(self, imagined: Trajectories) -> Tensor:
        steps, candidates, _ = imagined.actions.shape
        size = max(1, BLOCK_ROWS // candidates)
        blocks = (imagined.features[first : first + size] for first in range(0, steps, size))
        rewards = torch.cat([self.head(torch.cat(b) if len(b) > 1 else b[0]) for b in blocks])
        return self.weights @ rewards.view(steps, candidates).float()


class TerminalValue(nn.Module):
    """The critic's estimate of all that follows the horizon."""

    def __init__(self, critic: nn.Module, discount: float) -> None:
        super().__init__()
        self.critic, self.discount = critic, discount

    def forward(self, imagined: Trajectories) -> Tensor:
        return self.discount ** len(imagined.features) * self.critic(imagined.features[-1])


def objective_terms(model: WorldModel, config: Config, device: torch.device) -> nn.ModuleList:
    """Each term maps `Trajectories` to `(candidate,)`, in scaled rewards."""
    discount = model.config.discount
    weights = discount ** torch.arange(config.planner.horizon, device=device)
    terms = nn.ModuleList([PredictedReward(model.reward, weights)])
    if config.planner.terminal_value and model.critic is not None:
        terms.append(TerminalValue(model.critic, discount))
    return terms
