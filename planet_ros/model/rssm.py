"""The recurrent state-space model: a GRU's belief, and a Gaussian latent beside it."""

from collections.abc import Callable, Iterable
from itertools import repeat
from typing import NamedTuple

import torch
from torch import Tensor, nn

from planet_ros.config.schema import Model
from planet_ros.model.layers import Gaussian, activation, dense, tanh


class State(NamedTuple):
    belief: Tensor  # (..., belief)
    latent: Tensor  # (..., latent)

    @property
    def features(self) -> Tensor:
        return torch.cat([self.belief, self.latent], -1)


def stack(rows: list[State] | list[Gaussian]) -> list[Tensor]:
    """Each field of the rows, with time in front."""
    return [torch.stack(field) for field in zip(*rows, strict=True)]


def gru_mix(from_input: Tensor, from_belief: Tensor, belief: Tensor) -> Tensor:
    """The GRU's element-wise part."""
    sizes = [2 * belief.shape[-1], belief.shape[-1]]
    input_gates, input_new = from_input.split_with_sizes(sizes, -1)
    belief_gates, belief_new = from_belief.split_with_sizes(sizes, -1)
    reset, keep = torch.sigmoid(input_gates + belief_gates).chunk(2, -1)
    return torch.lerp(tanh(torch.addcmul(input_new, reset, belief_new)), belief, keep)


def draw(outputs: Tensor, noise: Tensor, min_std: float) -> Tensor:
    return Gaussian.from_outputs(outputs, min_std).sample(noise)


class GRU(nn.Module):
    """`nn.GRUCell`, in parts that the planner can pack and fuse."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.from_input = nn.Linear(inputs, 3 * size)
        self.from_belief = nn.Linear(size, 3 * size)
        self.mix: Callable[..., Tensor] = gru_mix

    def forward(self, inputs: Tensor, belief: Tensor) -> Tensor:
        return self.mix(self.from_input(inputs), self.from_belief(belief), belief)


class RSSM(nn.Module):
    def __init__(self, config: Model, action_size: int, embedding: int) -> None:
        super().__init__()
        self.config = config
        self.noisy = config.transition != "deterministic"
        self.draw: Callable[..., Tensor] = draw
        hidden, outputs = config.hidden, 2 * config.latent
        self.inputs = nn.Sequential(*dense(config, config.latent + action_size, hidden))
        self.gru = GRU(hidden, config.belief)
        self.prior_net = nn.Sequential(
            *dense(config, config.belief, hidden), nn.Linear(hidden, outputs)
        )
        # One layer over (embedding, belief), in two halves: the first runs on all steps at once.
        self.evidence = nn.Linear(embedding, hidden)
        self.memory = nn.Linear(config.belief, hidden, bias=False)
        self.posterior_net = nn.Sequential(*activation(config, hidden), nn.Linear(hidden, outputs))

    def initial(self, batch: int) -> State:
        size = self.config.belief + self.config.latent
        return self.split(self.memory.weight.new_zeros(batch, size))

    def split(self, features: Tensor) -> State:
        return State(*features.split([self.config.belief, self.config.latent], -1))

    def advance(self, state: State, action: Tensor) -> Tensor:
        """The next belief."""
        belief = state.belief
        if self.config.transition == "stochastic":  # all that it keeps must pass the latent
            belief = torch.zeros_like(belief)
        return self.gru(self.inputs(torch.cat([state.latent, action], -1)), belief)

    def distribution(self, outputs: Tensor) -> Gaussian:
        """A deterministic model has unit deviations, which make the KL a squared error."""
        mean, std = Gaussian.from_outputs(outputs, self.config.min_std)
        return Gaussian(mean, std if self.noisy else torch.ones_like(std))

    def prior(self, belief: Tensor) -> Gaussian:
        return self.distribution(self.prior_net(belief))

    def step(self, state: State, action: Tensor, noise: Tensor | None = None) -> State:
        """Predict one step. `noise` is standard normal; without it the latent is the mean."""
        belief = self.advance(state, action)
        outputs = self.prior_net(belief)
        if noise is None or not self.noisy:
            return State(belief, outputs[..., : self.config.latent])
        return State(belief, self.draw(outputs, noise, self.config.min_std))

    def observe(
        self, state: State, actions: Tensor, embeddings: Tensor, noise: Tensor | None = None
    ) -> tuple[State, Gaussian]:
        """States and posteriors for `(time, batch, ...)` inputs. Action t caused frame t."""
        states, posteriors = [], []
        rows = zip(actions, self.evidence(embeddings), self._rows(noise), strict=False)
        for action, evidence, draws in rows:
            belief = self.advance(state, action)
            outputs = self.posterior_net(evidence + self.memory(belief))
            posterior = self.distribution(outputs)
            state = State(belief, posterior.mean if draws is None else posterior.sample(draws))
            states.append(state)
            posteriors.append(posterior)
        return State(*stack(states)), Gaussian(*stack(posteriors))

    def imagine(
        self, state: State, actions: Tensor, noise: Tensor | None = None
    ) -> tuple[State, Gaussian]:
        """States and priors after each of `(time, batch, action)`, with no frames."""
        states, priors = [], []
        for action, draws in zip(actions, self._rows(noise), strict=False):
            belief = self.advance(state, action)
            prior = self.prior(belief)
            state = State(belief, prior.mean if draws is None else prior.sample(draws))
            states.append(state)
            priors.append(prior)
        return State(*stack(states)), Gaussian(*stack(priors))

    def _rows(self, noise: Tensor | None) -> Iterable[Tensor | None]:
        return noise.unbind() if noise is not None and self.noisy else repeat(None)
