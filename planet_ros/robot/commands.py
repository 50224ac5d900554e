"""Commands in the robot's units and messages, and actions in the model's [-1, 1]."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from planet_ros.config.schema import Command
from planet_ros.errors import PlanetError


class CommandScale:
    def __init__(self, config: Command) -> None:
        self.low, self.high = np.array(config.low), np.array(config.high)
        self.middle, self.half = (self.high + self.low) / 2, (self.high - self.low) / 2
        self.stop = np.zeros_like(self.low)

    def to_command(self, action: ArrayLike) -> NDArray[np.float64]:
        """Always within the limits."""
        return np.clip(self.middle + self.half * np.asarray(action), self.low, self.high)

    def to_action(self, command: ArrayLike) -> NDArray[np.float32]:
        values = np.asarray(command, np.float64)
        if values.shape[-1:] != self.low.shape or not np.isfinite(values).all():
            raise PlanetError(f"a command must be {len(self.low)} finite numbers, not {command!r}")
        return ((values - self.middle) / self.half).astype(np.float32)

    @staticmethod
    def unit_settings(size: int) -> dict[str, Any]:
        """Settings for a robot whose commands are already in [-1, 1]."""
        return {
            "command.fields": [f"action{index}" for index in range(size)],
            "command.low": [-1.0] * size,
            "command.high": [1.0] * size,
        }


def fill(message: Any, config: Command, command: Sequence[float]) -> Any:
    """Write a command into an empty message of the configured type."""
    if not config.type.startswith("Twist"):
        message.data = list(command)
        return message
    twist = message.twist if config.type == "TwistStamped" else message
    for name, value in zip(config.fields, command, strict=True):
        part, axis = name.split(".")
        setattr(getattr(twist, part), axis, value)
    return message
