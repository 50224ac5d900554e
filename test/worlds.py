"""Gymnasium environments of a user's own, which register when this is imported."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box


class Lamp(gymnasium.Env):
    """It shows its last action as a brightness, and ends its own episodes."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 25}  # noqa: RUF012
    observation_space = Box(0, 1)

    def __init__(self, render_mode, high=3.0, blind=False, fails_at=0):
        self.render_mode, self.blind, self.fails_at = render_mode, blind, fails_at
        self.action_space = Box(1.0, high, (2, 1))

    def reset(self, seed=None, options=None):
        self.level = self.steps = 0
        return np.zeros(1), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.level, self.steps = action.sum(), self.steps + 1
        return np.zeros(1), self.level, self.steps == self.fails_at, self.steps == 7, {}

    def render(self):
        return None if self.blind else np.full((90, 120, 3), 10 * self.level, np.uint8)


gymnasium.register("home/Lamp-v0", Lamp)
gymnasium.register("Unbounded-v0", Lamp, kwargs={"high": np.inf})
gymnasium.register("Blind-v0", Lamp, kwargs={"blind": True})
gymnasium.register("Fragile-v0", Lamp, kwargs={"fails_at": 5})
