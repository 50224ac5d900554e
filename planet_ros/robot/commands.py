"""Commands in messages, and their place in the model's [-1, 1].

A *command* is what the robot is sent. Its *motion* is its change per second if it is a position,
and else the command itself. An *action* is a motion scaled to [-1, 1]. So the model never asks for
a jump. Vectors hold the fields of all the robot's commands, in the order of `Config.channels`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from planet_ros.config import Config
from planet_ros.config.robot import QUANTITIES, Command, is_array
from planet_ros.errors import PlanetError
from planet_ros.robot.fields import follow, locate, read_field

Vector = NDArray[np.float64]


class Waypoint(NamedTuple):
    due: float  # seconds after the message's start
    values: list[float]
    velocities: Sequence[float] = ()


class MotionScale:
    """Between motions in the robot's units and actions in [-1, 1], both `(..., fields)`."""

    def __init__(self, config: Config) -> None:
        commands = config.commands
        modes = np.array([each.mode for each in commands for _ in each.fields])
        self.positions, self.grips = modes == "position", modes == "gripper"
        self.high = np.array([x for each in commands for x in each.speed or each.high])
        self.low = np.where(self.positions, -self.high, [x for each in commands for x in each.low])
        self.middle, self.half = (self.high + self.low) / 2, (self.high - self.low) / 2
        self.still = np.where(self.grips, self.middle, 0.0)

    def to_motion(self, action: ArrayLike) -> Vector:
        """Always within the limits, and a gripper at one of them."""
        motion = np.clip(self.middle + self.half * np.asarray(action), self.low, self.high)
        return np.where(self.grips, np.where(motion < self.middle, self.low, self.high), motion)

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


def joint_path(command: Command, name: str) -> str:
    """Where a JointState has one of the command's fields."""
    if name.partition(".")[0] in QUANTITIES:
        return name
    return f"{'velocity' if command.mode == 'velocity' else 'position'}.{name}"


def read(message: Any, command: Command) -> list[Waypoint]:
    """The commands in a message, of any type that has the fields. A joint left out is NaN."""
    fields = command.fields
    try:
        if hasattr(message, "points") and hasattr(message, "joint_names"):
            return [_waypoint(each, message.joint_names, fields) for each in message.points]
        if hasattr(message, "effort") and hasattr(message, "name"):
            values = [read_field(message, joint_path(command, name)) for name in fields]
        elif hasattr(message, "layout") or (is_array(command.type) and hasattr(message, "data")):
            values = [float(value) for value, _ in zip(message.data, fields, strict=True)]
        else:
            values = [float(follow(message, locate(message, name))) for name in fields]
    except (AttributeError, LookupError, TypeError, ValueError):
        raise PlanetError(
            f"a recorded or applied command does not hold {', '.join(fields)}; check command.fields"
        ) from None
    return [Waypoint(0, values)]


def _waypoint(point: Any, joints: Sequence[str], fields: Sequence[str]) -> Waypoint:
    def by_field(values: Sequence[float]) -> list[float]:
        named = dict(zip(joints, values, strict=False))
        return [named.get(name, np.nan) for name in fields]

    due = point.time_from_start.sec + point.time_from_start.nanosec / 1e9
    velocities = by_field(point.velocities) if len(point.velocities) else ()
    return Waypoint(due, by_field(point.positions), velocities)
