"""What a task needs of a simulator, and the OpenGL that they share."""

import ctypes.util
import importlib
import os
from contextlib import suppress
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]


class Simulator(Protocol):
    timestep: float  # seconds
    low: NDArray[Any]  # of a flat command, whose range includes zero
    high: NDArray[Any]
    peak: float  # the largest reward of a step, or 0 if it is not known
    defaults: dict[str, Any]  # for `sim.*`

    def try_out(self) -> None:
        """Refuse a task that has a terminal state."""

    def reset(self, seed: int) -> None: ...

    def step(self, command: NDArray[Any]) -> tuple[float, bool]:
        """The reward, and whether its own time is up."""

    def render(self) -> Pixels:
        """RGB, of any size."""

    def close(self) -> None: ...


def choose_gl(*libraries: str) -> None:
    """The first that is installed, for no display. MuJoCo reads the choice when it is imported."""
    if (platform := os.environ.get("PYOPENGL_PLATFORM")) in ("egl", "osmesa"):
        os.environ.setdefault("MUJOCO_GL", platform)  # MuJoCo refuses any other
    if "MUJOCO_GL" not in os.environ:
        os.environ["MUJOCO_GL"] = next(filter(ctypes.util.find_library, libraries), "EGL").lower()
    os.environ.setdefault("LP_NUM_THREADS", "0")  # threads slow software GL on so small a frame
    # A CUDA build of torch imports this when it first trains. After Mesa, their two LLVMs crash.
    with suppress(ImportError):
        importlib.import_module("triton")
