"""A belief and a planner: images in, commands out. No ROS."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from planet_ros.config import Config, build, check_match, flatten
from planet_ros.errors import PlanetError
from planet_ros.model.graphs import Graphs
from planet_ros.model.hardware import CPU, pick_device, plans_are_large
from planet_ros.model.rssm import State
from planet_ros.model.world import WorldModel
from planet_ros.planning.cem import CEM, Plan
from planet_ros.planning.rollout import ActionLimits, Rollout
from planet_ros.robot.commands import MotionScale
from planet_ros.robot.frames import Frame, to_frame
from planet_ros.robot.images import Picture
from planet_ros.robot.limiter import Limits
from planet_ros.robot.observation import Observation
from planet_ros.store.model_file import ModelFile


class Agent:
    """Call `reset` at an episode's start, then `act` once per control period.

    Commands are `(fields,)`, in the robot's units: the main command's, then the others' by name.
    Where a robot takes positions, they are joint speeds, per second.
    """

    def __init__(
        self, model: WorldModel, config: Config, seed: int = 0, tuned: bool = True
    ) -> None:
        self.model = model
        self.config = config = config.framed(
            model.config.frame_aspect or 1.0, model.config.whole_picture
        )
        self.scale = MotionScale(config)
        device = pick_device(config.planner.device) if tuned and plans_are_large(config) else CPU
        self.generator = torch.Generator(device).manual_seed(seed)
        self.rollout = Rollout(model, config, self.generator, tuned)
        self.planner = CEM(config.planner, model.action_range, self.generator)
        self.no_plan = torch.zeros(config.planner.horizon, config.action_size)
        # The brightest pixel of each camera's mean frame.
        self.usual_brightness = model.frame_mean.view(len(config.cameras), -1).amax(1).tolist()
        self.graphs = Graphs(self.generator)
        self.reset()
        if self.graphs.enabled:  # now, as recording takes longer than a tick
            self.graphs.call(self._search, self.state.features, self.no_plan)

    @classmethod
    def load(
        cls, path: str | Path, seed: int = 0, settings: Mapping[str, Any] | None = None
    ) -> "Agent":
        """`settings` override the stored ones, as in `{"planner.candidates": 256}`."""
        weights = ModelFile.read(path)
        config = build(flatten(weights.config) | flatten(settings or {}))
        check_match(config, weights.config)
        return cls.from_weights(weights, config, seed)

    @classmethod
    def from_weights(
        cls, weights: ModelFile, config: Config | None = None, seed: int = 0
    ) -> "Agent":
        """`config` replaces the stored one, for instance to plan with another budget."""
        weights.require_task()
        config = (config or weights.config).framed_like(weights.config)
        return cls(WorldModel.from_arrays(config, weights.tensors), config, seed)

    @classmethod
    def untrained(cls, preset: str = "default", action_size: int = 1) -> "Agent":
        """Random weights, for timing and tests."""
        config = build({"preset": preset} | MotionScale.unit_settings(action_size))
        return cls(WorldModel(config, robust=True).requires_grad_(False), config)

    def reset(self) -> None:
        self.state = self.model.rssm.initial(1)
        self.surprise = 0.0  # nats that the newest frame added to what was predicted
        self.last_plan: Plan | None = None
        self.last_action = np.zeros(self.config.action_size, np.float32)

    def act(
        self, image: Any, last_command: ArrayLike | None = None, state: ArrayLike = ()
    ) -> NDArray[np.float64]:
        """The command for an H x W x 3 uint8 RGB image, or for a list with one per camera.

        If the robot did not get the previous command as it was returned, pass what it did get.
        `state` holds the fields of the config's state inputs.
        """
        frame, readings = self._frame(image), np.asarray(state, np.float64)
        if readings.shape != (self.config.state_size,) or not np.isfinite(readings).all():
            raise PlanetError(
                f"state must be {self.config.state_size} finite numbers, not {state!r}"
            )
        action = self.last_action if last_command is None else self.scale.to_action(last_command)
        self.observe([Observation(frame, tuple(readings))], action[None])
        motion = self.scale.to_motion(self.plan().actions[0].numpy())
        self.last_action = self.scale.to_action(motion)
        return motion

    def recognises(self, image: Any) -> bool:
        """False for an image unlike all that the model has learned from. `act` does not ask."""
        views = np.split(self._frame(image), len(self.config.cameras))
        return all(self.recognises_view(view, camera) for camera, view in enumerate(views))

    @torch.inference_mode()
    def recognises_view(self, view: Frame, camera: int) -> bool:
        """The same for one camera's part of a frame. Any thread may call it."""
        if (robust := self.model.robust) is None:
            return True
        novelty = robust.novelty(robust.summarise(torch.from_numpy(view)))[0, camera]
        return bool(novelty <= robust.threshold[camera])

    def _frame(self, image: Any) -> Frame:
        count = len(self.config.cameras)
        if len(images := image if count > 1 else [image]) != count:
            raise PlanetError(f"the model has {count} cameras; give a list of their images")
        return to_frame([Picture(np.asarray(each)) for each in images], self.config).frame

    @torch.inference_mode()
    def observe(self, seen: Sequence[Observation], actions: NDArray[np.float32]) -> None:
        """Take in observations, oldest first, each with the action that caused it."""
        frames, readings, *_ = zip(*seen, strict=True)
        states, posterior = self.model.infer(
            self.state,
            torch.from_numpy(np.stack(frames))[:, None],
            torch.tensor(readings, dtype=torch.float32)[:, None],
            torch.tensor(actions)[:, None],
            self.config.planner.sample_latents,
        )
        self.state = State(states.belief[-1], states.latent[-1])
        self.surprise = float(posterior.kl(self.model.rssm.prior(states.belief))[-1])

    @torch.inference_mode()
    def coast(self, action: NDArray[np.float32]) -> None:
        """Move the belief over a step whose frame never came."""
        self.state = self.model.rssm.step(self.state, torch.tensor(action)[None])

    @torch.inference_mode()
    def plan(self, deadline: float = math.inf, limits: Limits | None = None) -> Plan:
        """Plan from the current belief, within a limiter's `limits`.

        A CPU stops by `deadline`, on `time.monotonic`.
        """
        inputs = [self.state.features, self.last_plan.actions if self.last_plan else self.no_plan]
        if limits:
            inputs.append(self._in_action_units(limits))
        if self.graphs.enabled:
            actions, value, complete = self.graphs.call(self._search, *inputs)
            self.last_plan = Plan(actions.cpu(), value.cpu(), complete)
        else:
            self.last_plan = self._search(*inputs, deadline=deadline)
        return self.last_plan

    def expected_return(self, plan: Plan) -> float:
        """Discounted, in the robot's units. With a terminal value it goes on past the horizon."""
        discount, planner = self.config.model.discount, self.config.planner
        within = sum(discount**step for step in range(planner.horizon))
        steps = 1 / (1 - discount) if planner.terminal_value else within
        return float(self.model.unscale_return(plan.value, steps))

    def _in_action_units(self, limits: Limits) -> Tensor:
        positions, table = self.scale.positions, np.stack(limits)
        table[:3] -= np.where(positions, limits.start, self.scale.middle)
        unit = self.scale.half / np.where(positions, self.config.rate, 1)
        return torch.tensor(np.vstack([table / unit, positions]), dtype=torch.float32)

    @torch.no_grad()
    def _search(
        self,
        features: Tensor,
        previous: Tensor,
        table: Tensor | None = None,
        *,
        deadline: float = math.inf,
    ) -> Plan:
        limits = None if table is None else ActionLimits(table)
        objective = partial(self.rollout, features, limits=limits)
        return self.planner.plan(objective, previous, deadline, limits.span() if limits else None)
