"""Chooses each motion: the agent's plan with exploration noise, or a random one."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from planet_ros.agent import Agent
from planet_ros.config import Config
from planet_ros.robot.commands import MotionScale, Vector
from planet_ros.robot.limiter import Limits
from planet_ros.robot.observation import Observation
from planet_ros.robot.records import CommandSource

HISTORY = 16  # frames replayed through a new model
BURST_STEPS = 20  # on average
BURST_CHANGE = 0.3  # chance of a new action at each of them


class ExplorationPolicy:
    """Belongs to one thread. It acts at random only with no agent, or in a simulation."""

    def __init__(self, config: Config) -> None:
        self.config = config.control
        self.scale = MotionScale(config)
        self.seed = config.seed
        self.random_share = config.sim.random_share if config.sim.task else 0.0
        self.agent: Agent | None = None
        self.version = 0
        self.history: deque[tuple[Observation, NDArray[np.float32]]] = deque(maxlen=HISTORY)
        self.begin(0)

    def begin(self, episode: int) -> None:
        self.random = np.random.default_rng([self.seed, episode])
        self.episode = episode
        self.burst: Vector | None = None
        self.history.clear()
        if self.agent:
            self.agent.reset()

    def decide(
        self,
        seen: Observation,
        got: Sequence[Vector],
        deadline: float = math.inf,
        limits: Limits | None = None,
    ) -> tuple[Vector, CommandSource]:
        """`got` holds the robot's real motion at each tick since the previous frame."""
        actions = self.scale.to_action(got) if got else np.zeros((1, self.size), np.float32)
        self.history.append((seen, actions[-1]))
        if not self.agent or (self.noise and self.random_share == 1):
            return self.scale.to_motion(self.random.uniform(-1, 1, self.size)), CommandSource.RANDOM
        for action in actions[:-1]:
            self.agent.coast(action)
        self.agent.observe([seen], actions[-1:])
        if (burst := self._burst()) is not None:
            return self.scale.to_motion(burst), CommandSource.RANDOM
        plan = self.agent.plan(deadline, limits)
        action = plan.actions[0].numpy() + self.noise * self.random.standard_normal(self.size)
        if not np.isfinite([float(plan.value), *action]).all():
            self.agent.reset()
            return self.scale.still, CommandSource.STOP
        return self.scale.to_motion(
            action
        ), CommandSource.PLANNED if plan.complete else CommandSource.HURRIED

    def _burst(self) -> Vector | None:
        """A run of random actions. A plan undoes plain noise, and so never finds what it lacks."""
        if not self.noise or not (share := self.random_share):
            return None
        starts = share / (1 - share) / BURST_STEPS
        if self.random.random() >= (starts if self.burst is None else 1 - 1 / BURST_STEPS):
            self.burst = None
        elif self.burst is None or self.random.random() < BURST_CHANGE:
            self.burst = self.random.uniform(-1, 1, self.size)
        return self.burst

    def switch(self, agent: Agent, version: int) -> None:
        """Go on with another model. The old belief means nothing to it, so it replays the past."""
        agent.reset()
        if fitting := [e for e in self.history if e[0].frame.shape == agent.config.frame_shape]:
            seen, actions = zip(*fitting, strict=True)
            agent.observe(seen, np.stack(actions))
        agent.last_plan = self.agent.last_plan if self.agent else None
        self.agent, self.version = agent, version

    @property
    def noise(self) -> float:
        return self.config.noise_in(self.episode)

    @property
    def size(self) -> int:
        return len(self.scale.still)
