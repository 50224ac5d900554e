"""Loads dm_control's suite with no display, and explains what is missing."""

import importlib
import os
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planet_ros.config.schema import Sim
from planet_ros.errors import PlanetError, one_line, suggestion
from planet_sim.simulator import Pixels, choose_gl

GL_FIX = "run `sudo apt install libosmesa6`, and leave MUJOCO_GL unset"


def _no_gl(error: Exception) -> PlanetError:
    backend = os.environ["MUJOCO_GL"]
    return PlanetError(f"no OpenGL with MUJOCO_GL={backend} ({one_line(error)}); {GL_FIX}")


def _import(module: str) -> Any:
    choose_gl("OSMesa", "EGL")  # the first gives the same frames on every machine
    try:
        with warnings.catch_warnings(action="ignore"):
            return importlib.import_module(f"dm_control.{module}")
    except ModuleNotFoundError as error:
        raise PlanetError(
            f"the simulation needs {error.name}; run `pip install dm_control`"
        ) from None
    except Exception as error:  # PyOpenGL has no one type for a missing library
        raise _no_gl(error) from None


def physics_from(xml: str) -> Any:
    return _import("mujoco").Physics.from_xml_string(xml)


def _load(name: str) -> Any:
    """The suite's environment for `domain-task`, with no time limit."""
    suite = _import("suite")
    tasks = {f"{domain}-{task}": (domain, task) for domain, task in suite.ALL_TASKS}
    if name not in tasks:
        raise PlanetError(f"unknown task '{name}'; {suggestion(name, tasks)}")
    return suite.load(*tasks[name], task_kwargs={"time_limit": float("inf")})


class Renderer:
    """Camera 0, with coarse meshes and no shadows or reflections: they cost 25 times as much.

    A `messy` scene has coarse shadows. With `plain` off, it draws as dm_control does by default.
    """

    def __init__(
        self, physics: Any, height: int, width: int, messy: bool = False, plain: bool = True
    ) -> None:
        from planet_sim.mess import Mess  # only now may MuJoCo be imported

        quality, buffer = physics.model.vis.quality, physics.model.vis.global_
        self.flags = {"shadow": messy, "reflection": False} if plain else {}
        if plain:
            quality.numslices, quality.numstacks, quality.numquads, quality.shadowsize = 12, 6, 1, 0
        buffer.offwidth, buffer.offheight = width, height
        self.mess = Mess(physics) if messy else None
        try:
            camera = _import("mujoco").Camera
            self.camera = camera(physics, height, width, camera_id=0, scene_callback=self.mess)
            self.render()
        except Exception as error:
            raise _no_gl(error) from None

    def begin(self, seed: int) -> None:
        if self.mess:
            self.mess.begin(seed)

    def render(self) -> Pixels:
        return np.array(self.camera.render(render_flag_overrides=self.flags))


class SuiteTask:
    peak = 1.0

    def __init__(self, config: Sim, shape: tuple[int, int], plain: bool = True) -> None:
        self.name, self.env = config.task, _load(config.task)
        self.renderer = Renderer(self.env.physics, *shape, config.messy, plain)
        self.timestep: float = self.env.control_timestep()
        spec = self.env.action_spec()
        self.low, self.high = (np.broadcast_to(x, spec.shape) for x in (spec.minimum, spec.maximum))
        self.defaults: dict[str, Any] = {}

    def try_out(self) -> None:
        if type(self.env.task).get_termination is not _import("rl.control").Task.get_termination:
            raise PlanetError(
                f"the task '{self.name}' has a terminal state; choose one that ends by time"
            )

    def reset(self, seed: int) -> None:
        self.env.task.random.seed(seed)
        self.env.reset()
        self.renderer.begin(seed)

    def step(self, command: NDArray[Any]) -> tuple[float, bool]:
        return float(self.env.step(command).reward), False

    def render(self) -> Pixels:
        return self.renderer.render()

    def close(self) -> None:
        self.env.physics.free()
