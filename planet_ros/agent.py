"""A belief and a planner: images in, commands out. No ROS."""

import math
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from planet_ros.config import Config, build
from planet_ros.model.hardware import CPU, pick_device, plans_are_large
from planet_ros.model.rssm import State
from planet_ros.model.world import WorldModel
from planet_ros.planning.cem import CEM, Plan
from planet_ros.planning.rollout import Rollout
from planet_ros.planning.tuning import Graph
from planet_ros.robot.commands import CommandScale
from planet_ros.robot.images import to_frame
from planet_ros.weights import Weights


class Agent:
    """Call `reset` at an episode's start, then `act` once per control period.

    A *command* is in the robot's units, and an *action* is the same scaled to [-1, 1].
    """

    def __init__(
        self, model: WorldModel, config: Config, seed: int = 0, tuned: bool = True
    ) -> None:
        self.model = model
        self.config = config
        self.scale = CommandScale(config.command)
        device = pick_device(config.planner.device) if tuned and plans_are_large(config) else CPU
        self.generator = torch.Generator(device).manual_seed(seed)
        self.rollout = Rollout(model, config, self.generator, tuned)
        self.planner = CEM(config.planner, config.action_size, self.generator)
        self.no_plan = torch.zeros(config.planner.horizon, config.action_size)
        self.reset()
        self.graph = None
        if device.type == "cuda":
            examples = (self.state.features, self.no_plan)
            self.graph = Graph(lambda *inputs: self._search(*inputs)[:2], examples, self.generator)

    @classmethod
    def load(cls, path: str | Path, seed: int = 0) -> "Agent":
        return cls.from_weights(Weights.read(path), seed=seed)

    @classmethod
    def from_weights(cls, weights: Weights, config: Config | None = None, seed: int = 0) -> "Agent":
        """`config` replaces the stored one, for instance to plan with another budget."""
        config = config or weights.config
        return cls(WorldModel.from_arrays(config, weights.tensors), config, seed)

    @classmethod
    def untrained(cls, preset: str = "default", action_size: int = 1) -> "Agent":
        """Random weights, for timing and tests."""
        config = build({"preset": preset} | CommandScale.unit_settings(action_size))
        return cls(WorldModel(config).requires_grad_(False), config)

    def reset(self) -> None:
        self.state = self.model.rssm.initial(1)
        self.last_plan: Plan | None = None
        self.last_action = np.zeros(self.config.action_size, np.float32)

    def act(self, image: ArrayLike, last_command: ArrayLike | None = None) -> NDArray[np.float64]:
        """The command for an H x W x 3 uint8 RGB image.

        If the robot did not get the previous command as it was returned, pass what it did get.
        """
        frame = to_frame(np.asarray(image), self.config.camera.crop)
        action = self.last_action if last_command is None else self.scale.to_action(last_command)
        self.observe(frame[None], action[None])
        self.last_action = self.plan().actions[0].numpy()
        return self.scale.to_command(self.last_action)

    @torch.inference_mode()
    def observe(self, frames: NDArray[np.uint8], actions: NDArray[np.float32]) -> None:
        """Take in `(time, 64, 64, 3)` frames, each with the action that caused it."""
        states = self.model.infer(
            self.state,
            torch.tensor(frames)[:, None],
            torch.tensor(actions)[:, None],
            self.config.planner.sample_latents,
        )
        self.state = State(states.belief[-1], states.latent[-1])

    @torch.inference_mode()
    def coast(self, action: NDArray[np.float32]) -> None:
        """Move the belief over a step whose frame never came."""
        self.state = self.model.rssm.step(self.state, torch.tensor(action)[None])

    @torch.inference_mode()
    def plan(self, deadline: float = math.inf) -> Plan:
        """Plan from the current belief. A CPU stops by `deadline`, on `time.monotonic`."""
        inputs = (self.state.features, self.last_plan.actions if self.last_plan else self.no_plan)
        if self.graph:
            actions, value = self.graph(*inputs)
            self.last_plan = Plan(actions, value, complete=True)
        else:
            self.last_plan = self._search(*inputs, deadline)
        return self.last_plan

    def _search(self, features: Tensor, previous: Tensor, deadline: float = math.inf) -> Plan:
        return self.planner.plan(partial(self.rollout, features), previous, deadline)
