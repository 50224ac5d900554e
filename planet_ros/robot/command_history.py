"""What a robot was doing at any time, from the command messages that it got."""

import math
from array import array
from bisect import bisect_left, bisect_right
from typing import Any

import numpy as np

from planet_ros.config import Config
from planet_ros.robot import commands
from planet_ros.robot.commands import Vector


class CommandHistory:
    """A velocity stands for the robot's time-out and is then zero. A position stands for ever."""

    def __init__(self, config: Config) -> None:
        self.config = config.command
        self.rate, self.size = config.rate, config.action_size
        self.hold = math.inf if self.config.positions else self.config.hold or math.inf
        self.times, self.values = array("d"), array("d")

    def add(self, time: float, message: Any) -> None:
        """A message replaces what an earlier trajectory had planned for later."""
        self._replace(time, commands.read(message, self.config.fields))

    def add_command(self, time: float, command: Vector) -> None:
        self._replace(time, [(0.0, command.tolist())])

    def _replace(self, time: float, targets: list[tuple[float, list[float]]]) -> None:
        kept = bisect_left(self.times, time)
        del self.times[kept:], self.values[kept * self.size :]
        for delay, values in targets:
            self.times.append(time + delay)
            self.values.extend(values)

    def forget(self, before: float) -> None:
        stale = max(0, bisect_left(self.times, before) - 1)
        del self.times[:stale], self.values[: stale * self.size]

    def command(self, time: float) -> Vector:
        """The one in force. A position is NaN until the first."""
        index = bisect_right(self.times, time) - 1
        if index < 0 or time - self.times[index] >= self.hold:
            return np.full(self.size, np.nan if self.config.positions else 0.0)
        return self._value(index)

    def motion(self, start: float, end: float) -> Vector:
        """Over one step: the mean velocity, or the change of position per second."""
        if self.config.positions:
            return (self.command(end) - self.command(start)) * self.rate
        if end <= start:
            return self.command(end)
        total, until = np.zeros(self.size), end
        for index in reversed(range(bisect_left(self.times, end))):
            began = self.times[index]
            if (lasted := min(until, began + self.hold) - max(began, start)) > 0:
                total += lasted / (end - start) * self._value(index)
            if (until := began) <= start:
                break
        return total

    def _value(self, index: int) -> Vector:
        return np.array(self.values[index * self.size : (index + 1) * self.size])
