"""Commands in messages, and their place in the model's [-1, 1].

A *command* is what the robot is sent. Its *motion* is the command itself if that is a velocity or
an effort, and its change per second if it is a position. An *action* is a motion scaled to [-1, 1].
So the model never asks for a jump, and no motion always means a stop.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from planet_ros.config.robot import Command
from planet_ros.errors import PlanetError

Vector = NDArray[np.float64]


class Waypoint(NamedTuple):
    due: float  # seconds after the message's start
    values: list[float]
    velocities: Sequence[float] = ()


class MotionScale:
    """Between motions in the robot's units and actions in [-1, 1], both `(..., fields)`."""

    def __init__(self, config: Command) -> None:
        self.high = np.array(config.speed if config.positions else config.high)
        self.low = -self.high if config.positions else np.array(config.low)
        self.middle, self.half = (self.high + self.low) / 2, (self.high - self.low) / 2
        self.still = np.zeros_like(self.low)

    def to_motion(self, action: ArrayLike) -> Vector:
        """Always within the limits."""
        return np.clip(self.middle + self.half * np.asarray(action), self.low, self.high)

    def to_action(self, motion: ArrayLike) -> NDArray[np.float32]:
        values = np.asarray(motion, np.float64)
        if values.shape[-1:] != self.low.shape or not np.isfinite(values).all():
            raise PlanetError(f"a command must be {len(self.low)} finite numbers, not {motion!r}")
        return ((values - self.middle) / self.half).astype(np.float32)

    @staticmethod
    def unit_settings(size: int) -> dict[str, Any]:
        """Settings for a robot whose commands are already in [-1, 1]."""
        return {
            "command.fields": [f"action{index}" for index in range(size)],
            "command.mode": "velocity",
            "command.low": [-1.0] * size,
            "command.high": [1.0] * size,
        }


def fill(message: Any, config: Command, command: Sequence[float]) -> Any:
    """Write a command into an empty message of the configured type. A trajectory has one point."""
    if config.type == "JointTrajectory":
        message.joint_names, message.points[0].positions = list(config.fields), list(command)
    elif config.type.endswith("Array"):
        message.data = list(command)
    else:
        twist = getattr(message, "twist", message)
        for name, value in zip(config.fields, command, strict=True):
            part, axis = name.split(".")
            setattr(getattr(twist, part), axis, value)
    return message


def read(message: Any, fields: Sequence[str]) -> list[Waypoint]:
    """The commands in a message of any command type. A joint that it leaves out is NaN."""
    try:
        if hasattr(message, "joint_names"):
            return [_waypoint(each, message.joint_names, fields) for each in message.points]
        if hasattr(message, "data"):
            return [
                Waypoint(0, [float(value) for value, _ in zip(message.data, fields, strict=True)])
            ]
        return [
            Waypoint(0, [attrgetter(name)(getattr(message, "twist", message)) for name in fields])
        ]
    except (AttributeError, TypeError, ValueError):
        raise PlanetError(
            f"a recorded or applied command does not hold {', '.join(fields)}; check command.fields"
        ) from None


def _waypoint(point: Any, joints: Sequence[str], fields: Sequence[str]) -> Waypoint:
    def by_field(values: Sequence[float]) -> list[float]:
        named = dict(zip(joints, values, strict=False))
        return [named.get(name, np.nan) for name in fields]

    due = point.time_from_start.sec + point.time_from_start.nanosec / 1e9
    velocities = by_field(point.velocities) if len(point.velocities) else ()
    return Waypoint(due, by_field(point.positions), velocities)
