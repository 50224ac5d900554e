"""A simulated task seen through pixels, with the action repeat and command delay of a real loop."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from planet_ros.config import Config, Settings, build
from planet_ros.config.files import read_settings, shipped_configs
from planet_ros.config.robot import Camera
from planet_ros.config.schema import Model, Sim
from planet_ros.errors import PlanetError
from planet_ros.robot.frames import aspect_of, cut, shrink
from planet_sim.registered import Registered
from planet_sim.simulator import Pixels, Simulator
from planet_sim.suite import SuiteTask

TRANSPORT_SECONDS = 0.003  # rendering and two DDS hops, on top of the planning budget
EXPLORATION_NOISE = {"default": 0.2, "paper": 0.3}


class PixelTask(gymnasium.Env[Pixels, NDArray[Any]]):
    """Observations are RGB, at the model's size. A command takes effect `delay` steps late.

    With `plain` off, a dm_control task has its own shadows, reflections and fine meshes.
    """

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012 (Gymnasium's own attribute)
    render_mode = "rgb_array"

    def __init__(self, config: Config, plain: bool = True) -> None:
        self.simulator = _simulator(config.sim, config.model, plain)
        self.uncropped = config.model_copy(update={"camera": Camera()})  # the agent crops
        self.simulator.reset(0)
        self.shape = config.model.view_shape(aspect_of(self._picture()))
        self.repeat, self.limit = config.sim.action_repeat, config.sim.steps
        self.timestep = self.simulator.timestep
        late = (config.control.budget + TRANSPORT_SECONDS) / self.timestep
        self.delay = min(self.repeat, math.ceil(late - 1e-9))
        self.low, self.high = self.simulator.low, self.simulator.high
        self.action_space = gymnasium.spaces.Box(self.low, self.high, dtype=np.float64)
        self.observation_space = gymnasium.spaces.Box(0, 255, (*self.shape, 3), np.uint8)
        self.held = np.zeros(len(self.low))
        self.steps = self.limit

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Pixels, dict[str, Any]]:
        super().reset(seed=seed)
        self.simulator.reset(int(self.np_random.integers(2**32)))
        self.held, self.steps = np.zeros_like(self.held), 0
        return self.render(), {}

    def step(self, action: NDArray[Any]) -> tuple[Pixels, float, bool, bool, dict[str, Any]]:
        reward = self.advance([(self.delay, self.checked(action))])
        return self.render(), reward, False, self.ended, {}

    def checked(self, command: Any) -> NDArray[np.float64]:
        values = np.asarray(command, np.float64)
        if values.shape != self.held.shape or not np.isfinite(values).all():
            raise PlanetError(f"a command must be {len(self.held)} finite numbers, not {values}")
        return values.clip(self.low, self.high)

    def advance(self, commands: Sequence[tuple[int, NDArray[np.float64]]]) -> float:
        """Run one period and return its reward. Each command holds from its simulator step on."""
        if self.ended:
            raise PlanetError("the episode is over, or has not begun; call reset()")
        changes = {min(max(start, 0), self.repeat): command for start, command in commands}
        reward = 0.0
        for step in range(self.repeat):
            self.held = changes.get(step, self.held)
            earned, over = self.simulator.step(self.held)
            reward, self.steps = reward + earned, self.limit if over else self.steps + 1
            if self.ended:
                break
        self.held = changes.get(self.repeat, self.held)
        return reward

    @property
    def ended(self) -> bool:
        return self.steps >= self.limit

    def render(self) -> Pixels:
        return shrink(self._picture(), self.shape)

    def _picture(self) -> Pixels:
        return cut(self.simulator.render(), self.uncropped)

    def close(self) -> None:
        self.simulator.close()


def describe(settings: Mapping[str, Any]) -> Settings:
    """Settings with the robot description of their `sim.task`. Fails if it cannot be rendered."""
    module, _, name = str(settings["sim.task"]).rpartition(":")
    settings = dict(settings) | ({"sim.module": module, "sim.task": name} if module else {})
    with closing(simulator := _simulator(_sim_of(settings), Model())):
        simulator.try_out()
    settings = simulator.defaults | settings
    repeat = _sim_of(settings).action_repeat
    period = repeat * simulator.timestep
    noise = EXPLORATION_NOISE.get(str(settings.get("preset")), EXPLORATION_NOISE["default"])
    defaults = {
        "command.mode": "velocity",
        "control.noise": noise,
        "control.budget": min(0.02, period / 3),
        "reward.peak": simulator.peak * repeat,
    }
    return (
        defaults
        | settings
        | {
            "rate": round(1 / period, 9),
            "camera.type": "Image",
            "command.type": "Float64MultiArray",
            "command.fields": [f"action{index}" for index in range(len(simulator.low))],
            "command.low": simulator.low.tolist(),
            "command.high": simulator.high.tolist(),
        }
    )


def _sim_of(settings: Settings) -> Sim:
    return build({key: value for key, value in settings.items() if key.startswith("sim.")}).sim


def make(task: str, **sim: Any) -> PixelTask:
    """A task as its shipped config has it, if any. Keywords override `sim.*` settings."""
    settings = read_settings(task) if task in shipped_configs() else {}
    settings |= {"sim.task": task} | {f"sim.{key}": value for key, value in sim.items()}
    return PixelTask(build(describe(settings)))


def in_suite(config: Sim) -> bool:
    pattern = r"[a-z_]+-(?!v\d+$)\w+|humanoid_CMU-\w+"
    return bool(re.fullmatch(pattern, config.task)) and not config.module


def _simulator(config: Sim, model: Model, plain: bool = True) -> Simulator:
    return SuiteTask(config, model.view_shape(), plain) if in_suite(config) else Registered(config)
