"""What a robot was doing at any time, from the command messages that it got."""

import math
from array import array
from bisect import bisect_left, bisect_right
from typing import Any

import numpy as np

from planet_ros.config.robot import Command
from planet_ros.robot import commands
from planet_ros.robot.commands import Vector, Waypoint
from planet_ros.robot.records import stamp_of

FAR_STAMP_SECONDS = 60.0  # a trajectory's stamp that is further off is on another clock
CURVE_PIECES = 8


class CommandHistory:
    """A velocity stands for the robot's time-out and is then zero. Other commands stand for ever.

    Times are in seconds, on any one clock, and commands are `(fields,)` in the robot's units.
    """

    def __init__(self, config: Command, rate: float) -> None:
        self.config, self.rate, self.size = config, rate, len(config.fields)
        self.stands = config.mode != "velocity"
        self.hold = math.inf if self.stands else config.hold or math.inf
        self.hold_known = config.hold_stated
        self.times, self.values = array("d"), array("d")
        self.ramps = bytearray()  # 1 where a value is approached in a straight line

    def add(self, time: float, message: Any, stamp_time: float | None = None) -> None:
        """`stamp_time` is that time on the clock of the message's stamp, if it is another."""
        points, start = commands.read(message, self.config), time
        if hasattr(message, "effort"):  # a JointState may be about other joints
            known = ~np.isnan(points[0].values)
            points = [Waypoint(0, list(np.where(known, points[0].values, self.command(time))))]
        if self.config.grips:  # a gripper goes at its own pace
            points = [Waypoint(0, each.values) for each in points[-1:]]
        elif hasattr(message, "points") and hasattr(message, "joint_names"):
            ahead = stamp_of(message) / 1e6 - (time if stamp_time is None else stamp_time)
            start += ahead if stamp_of(message) and abs(ahead) < FAR_STAMP_SECONDS else 0
        self._follow(time, start, points)

    def add_command(self, time: float, command: Vector) -> None:
        self._follow(time, time, [Waypoint(0.0, command.tolist())])

    def _follow(self, now: float, start: float, points: list[Waypoint]) -> None:
        """As joint_trajectory_controller does: from where it is, in place of any earlier plan."""
        here = self.command(now)
        speed = (
            (here - self.command(now - 1e-3)) / 1e-3 if points and points[0].velocities else here
        )
        kept = bisect_left(self.times, now)
        under_way = kept < len(self.times) and self.ramps[kept]
        del self.times[kept:], self.values[kept * self.size :], self.ramps[kept:]
        if under_way or (points and start + points[-1].due > now):
            self._append(now, here, ramp=under_way)
        before = Waypoint(now - start, list(here), list(speed))
        for point in points:
            if (due := start + point.due) <= now:
                self._append(now, point.values, ramp=False)
            elif point.due >= before.due:
                for share, values in _curve(before, point):
                    self._append(
                        max(now, due - (1 - share) * (point.due - before.due)), values, True
                    )
            before = point

    def _append(self, time: float, values: Any, ramp: object) -> None:
        self.times.append(max(time, self.times[-1]) if self.times else time)
        self.values.extend(values)
        self.ramps.append(bool(ramp))

    def forget(self, before: float) -> None:
        stale = max(0, bisect_left(self.times, before) - 1)
        del self.times[:stale], self.values[: stale * self.size], self.ramps[:stale]

    def command(self, time: float) -> Vector:
        """The one in force. A position or a grip is NaN until the first."""
        index = bisect_right(self.times, time) - 1
        if index < 0 or time - self.times[index] >= self.hold:
            return np.full(self.size, np.nan if self.stands else 0.0)
        value = self._value(index)
        if index + 1 < len(self.times) and self.ramps[index + 1]:
            share = (time - self.times[index]) / (self.times[index + 1] - self.times[index])
            return value + share * (self._value(index + 1) - value)
        return value

    def last_sent(self, time: float) -> list[float]:
        """However long ago. Empty before the first."""
        index = bisect_left(self.times, time) - 1
        return list(self._value(index)) if index >= 0 else []

    def target(self, time: float) -> Vector:
        """The command that a new one would follow on from: a position is one period ahead."""
        return self.command(time + 1 / self.rate if self.config.positions else time)

    def motion(self, start: float, end: float) -> Vector:
        """Over one step: the mean velocity, or the change of position per second.

        It is NaN if it rests on a time-out that nobody has stated.
        """
        if self.config.positions:
            return (self.command(end) - self.command(start)) * self.rate
        if end <= start or self.config.grips:  # a grip is the one that stood for most of the step
            return self.command(min(end, (start + end) / 2))
        if not self.hold_known and self.outlasts(start, end, self.hold):
            return np.full(self.size, np.nan)
        total, until = np.zeros(self.size), end
        for index in reversed(range(bisect_left(self.times, end))):
            began = self.times[index]
            if (lasted := min(until, began + self.hold) - max(began, start)) > 0:
                total += lasted / (end - start) * self._value(index)
            if (until := began) <= start:
                break
        return total

    def outlasts(self, start: float, end: float, seconds: float) -> bool:
        """Whether, in that stretch, the last velocity was not zero and older than `seconds`."""
        until = end
        for index in reversed(range(bisect_left(self.times, end))):
            if until - self.times[index] > seconds + 1e-6 and self._value(index).any():
                return True
            if (until := self.times[index]) <= start:
                break
        return False

    def _value(self, index: int) -> Vector:
        return np.array(self.values[index * self.size : (index + 1) * self.size])


def _curve(a: Waypoint, b: Waypoint) -> list[tuple[float, Any]]:
    """Points from `a` to `b`, each after its share of the time: a cubic if both have velocities."""
    if not a.velocities or not b.velocities:
        return [(1.0, b.values)]
    s = np.linspace(0, 1, CURVE_PIECES + 1)[1:, None]
    slopes = (b.due - a.due) * s * (1 - s) * ((1 - s) * a.velocities - s * b.velocities)
    values = np.array(a.values) + s**2 * (3 - 2 * s) * np.subtract(b.values, a.values) + slopes
    values[-1] = b.values  # also where the start is not known
    return list(zip(s[:, 0], values, strict=True))
