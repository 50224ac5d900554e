"""Any Gymnasium environment that renders RGB, has continuous actions and ends by time."""

import os
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from planet_ros.config.schema import Sim
from planet_ros.errors import PlanetError, one_line
from planet_ros.robot.frames import check_picture
from planet_sim.simulator import Pixels, choose_gl

TRIAL_STEPS = 1000
HEADLESS = {
    "SDL_VIDEODRIVER": "dummy",
    "SDL_AUDIODRIVER": "dummy",
    "PYGAME_HIDE_SUPPORT_PROMPT": "",
}


class Registered:
    """Its own observations are never read: only what it renders."""

    peak = 0.0

    def __init__(self, config: Sim) -> None:
        self.name = config.task
        if config.messy:
            raise PlanetError(f"'{self.name}' draws its own scene; leave sim.messy out")
        choose_gl("EGL", "OSMesa")
        os.environ.update(HEADLESS | dict(os.environ))
        self.env = self._make(config.module)
        space = self.env.action_space
        if not isinstance(space, gymnasium.spaces.Box) or np.dtype(space.dtype).kind != "f":
            raise self._refusal(f"has {type(space).__name__} actions", "with continuous ones")
        if not space.is_bounded():
            raise self._refusal("has unbounded actions", "whose actions have limits")
        self.space = space
        # Zero is the stop command, so a range without it is moved until its nearest end is there.
        low, high = (end.ravel().astype(float) for end in (space.low, space.high))
        self.rest = np.clip(0, low, high)
        self.low, self.high = low - self.rest, high - self.rest
        seconds = getattr(self.env.unwrapped, "dt", None)
        if not seconds and not self.env.metadata.get("render_fps"):
            raise self._refusal("has no time step", "with `dt` or metadata['render_fps']")
        self.timestep = float(seconds or 1 / self.env.metadata["render_fps"])
        self.defaults: dict[str, Any] = {"sim.action_repeat": 1}
        if steps := gymnasium.spec(self.env.spec.id).max_episode_steps:
            self.defaults["sim.steps"] = steps

    def _make(self, module: str) -> Any:
        full = f"{module}:{self.name}" if module else self.name
        try:
            # With no time limit of Gymnasium's, as `sim.steps` sets it.
            return gymnasium.make(
                full, max_episode_steps=-1, disable_env_checker=True, render_mode="rgb_array"
            )
        except Exception as error:  # it runs the environment's own code
            raise PlanetError(
                f"cannot make the task '{self.name}' ({one_line(error)}); check its id, and name "
                "the module that registers it: MODULE:ID, or `--module` for `planet eval`"
            ) from None

    def _refusal(self, cause: str, wanted: str) -> PlanetError:
        self.close()
        return PlanetError(f"the task '{self.name}' {cause}; choose one {wanted}")

    def try_out(self) -> None:
        """Nothing declares a terminal state, but random commands usually find one."""
        self.reset(0)
        self.render()
        random = np.random.default_rng(0)
        for _ in range(min(TRIAL_STEPS, self.defaults.get("sim.steps", TRIAL_STEPS))):
            if self.step(random.uniform(self.low, self.high))[1]:
                return

    def reset(self, seed: int) -> None:
        self.env.reset(seed=seed)

    def step(self, command: NDArray[Any]) -> tuple[float, bool]:
        action = (command + self.rest).reshape(self.space.shape).astype(self.space.dtype)
        _, reward, terminated, truncated, _ = self.env.step(action)
        if terminated:
            raise self._refusal("has a terminal state", "that ends by time")
        return float(reward), bool(truncated)

    def render(self) -> Pixels:
        try:
            return check_picture(np.ascontiguousarray(self.env.render()))
        except Exception as error:
            raise self._refusal(f"renders no RGB ({one_line(error)})", "that does") from None

    def close(self) -> None:
        self.env.close()
