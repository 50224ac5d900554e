"""Chooses each command: the agent's plan with exploration noise, or a random one."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from planet_ros.agent import Agent
from planet_ros.config import Config
from planet_ros.robot.commands import CommandScale
from planet_ros.robot.records import Kind

HISTORY = 16  # frames replayed through a new model

Command = NDArray[np.float64]


class Pilot:
    """Belongs to one thread. With no agent it acts at random, which only a simulation may ask."""

    def __init__(self, config: Config) -> None:
        self.config = config.control
        self.scale = CommandScale(config.command)
        self.seed = config.seed
        self.agent: Agent | None = None
        self.version = 0
        self.history: deque[tuple[NDArray[np.uint8], NDArray[np.float32]]] = deque(maxlen=HISTORY)
        self.begin(0)

    def begin(self, episode: int) -> None:
        self.random = np.random.default_rng([self.seed, episode])
        self.noise = self.config.noise_in(episode)
        self.history.clear()
        if self.agent:
            self.agent.reset()

    def decide(
        self, frame: NDArray[np.uint8], sent: Sequence[Command], deadline: float = math.inf
    ) -> tuple[Command, Kind]:
        """`sent` holds the commands that really went out since the previous frame, oldest first."""
        actions = self.scale.to_action(sent) if sent else np.zeros((1, self.size), np.float32)
        self.history.append((frame, actions[-1]))
        if not self.agent:
            return self.scale.to_command(self.random.uniform(-1, 1, self.size)), Kind.RANDOM
        for action in actions[:-1]:
            self.agent.coast(action)
        self.agent.observe(frame[None], actions[-1:])
        plan = self.agent.plan(deadline)
        action = plan.actions[0].numpy() + self.noise * self.random.standard_normal(self.size)
        if not np.isfinite([float(plan.value), *action]).all():
            self.agent.reset()
            return self.scale.stop, Kind.STOP
        return self.scale.to_command(action), Kind.PLANNED if plan.complete else Kind.HURRIED

    def switch(self, agent: Agent, version: int) -> None:
        """Go on with another model. The old belief means nothing to it, so it replays the past."""
        agent.reset()
        if self.history:
            agent.observe(*map(np.stack, zip(*self.history, strict=True)))
        agent.last_plan = self.agent.last_plan if self.agent else None
        self.agent, self.version = agent, version

    @property
    def size(self) -> int:
        return len(self.scale.stop)
