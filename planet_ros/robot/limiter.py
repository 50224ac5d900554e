"""The one way from a wanted motion to a command: finite, in bounds, and never a jump."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planet_ros.config import Config
from planet_ros.robot.commands import Vector

SWING_SECONDS = 0.2  # by default, a velocity takes this long to cross its whole range
LEAD_SECONDS = 0.25  # of travel at full speed, by which a position may lead the measured one


class Limits(NamedTuple):
    """What the next command may be. Each is `(fields,)`, in the robot's units."""

    start: Vector  # the command that it follows
    low: Vector
    high: Vector
    change: Vector  # the most from one tick to the next


def allowed_lead(config: Config) -> Vector:
    """How far a position command may be ahead of its joint."""
    return np.array(config.command.speed) * max(LEAD_SECONDS, 2 / config.rate)


class Limiter:
    """Every command passes through `move` or `stop`.

    `measured` is always the joints' trusted positions, or None if there are none. `applied` is the
    command that the robot has now, if a topic says, as someone else may have sent it.
    """

    def __init__(self, config: Config) -> None:
        self.positions, self.fields = config.command.positions, config.command.fields
        self.period = 1 / config.rate
        self.lead = allowed_lead(config)
        self.last: Vector | None = None  # the newest command, while the robot is ours
        self.rest: Vector | None = None  # the position that a stop is easing towards
        self.configure(config)

    def configure(self, config: Config) -> None:
        command, safety = config.command, config.safety
        self.low = np.array(safety.low or command.low)
        self.high = np.array(safety.high or command.high)
        swing = (np.array(command.high) - command.low) / SWING_SECONDS
        if config.sim.task:
            swing[:] = np.inf
        self.change = self.period * np.asarray(safety.max_change or command.speed or swing)

    def limits(self, measured: Vector | None, applied: Vector | None = None) -> Limits | None:
        """None if the commands are positions, and the joints are not known to follow them."""
        if applied is None or not np.isfinite(applied).all():
            applied = self.last
        if not self.positions:
            start = np.zeros(len(self.fields)) if applied is None else applied
            return Limits(start, self.low, self.high, self.change)
        if measured is None or self.strayed(measured, applied):
            return None
        start = measured
        if self.last is not None and applied is not None and not self._far(applied, measured).any():
            start = applied
        # A joint that is out of bounds may come back, but never go further.
        return Limits(start, np.minimum(start, self.low), np.maximum(start, self.high), self.change)

    def strayed(self, measured: Vector, applied: Vector | None = None) -> str:
        """A joint that is far from its command, if there is one.

        Following that joint could follow a falling arm or a wrong reading, and going on would be a
        jump. It does not count while someone else has sent the arm elsewhere.
        """
        if self.last is None or (
            applied is not None and (abs(applied - self.last) > self.lead).any()
        ):
            return ""
        far = self._far(self.last, measured)
        return self.fields[far.argmax()] if far.any() else ""

    def _far(self, command: Vector, measured: Vector) -> NDArray[np.bool_]:
        return abs(command - measured) > 2 * self.lead

    def move(
        self, wanted: Vector, measured: Vector | None = None, applied: Vector | None = None
    ) -> tuple[Vector, Vector] | None:
        """The command to send and the motion that it amounts to, or None if none is safe."""
        limits = self.limits(measured, applied)
        if limits is None or not np.isfinite(wanted).all():
            return None
        start, low, high, change = limits
        if self.positions:
            assert measured is not None
            # Never further ahead of a joint that is blocked.
            low = np.minimum(start, np.maximum(low, measured - self.lead))
            high = np.maximum(start, np.minimum(high, measured + self.lead))
            wanted = start + wanted * self.period
        command = wanted.clip(start - change, start + change).clip(low, high)
        self.last, self.rest = command, None
        return command, (command - start) / self.period if self.positions else command

    def stop(self, measured: Vector | None = None, seconds: float = np.inf) -> Vector | None:
        """Zero velocities at once. Positions ease from the last command to where the joints were.

        That takes the push off a blocked joint. The positions are read once, as new ones each time
        would follow a sag. `seconds` have passed since the previous stop command. Without a reading
        that agrees with the last command this is None, and the arm keeps the target that it has.
        """
        if not self.positions:
            self.last = np.zeros(len(self.fields))
            return self.last
        if self.last is None:
            return None
        if self.rest is None:
            if measured is None or self.strayed(measured):
                return None
            bounds = np.minimum(self.last, self.low), np.maximum(self.last, self.high)
            self.rest = measured.clip(self.last - self.lead, self.last + self.lead).clip(*bounds)
        step = self.change * min(seconds / self.period, 1)
        self.last = self.rest.clip(self.last - step, self.last + step)
        return self.last

    def start_from(self, command: Vector | None) -> None:
        """Take the robot over at a command that another process sent, or None if it is unknown."""
        known = command is not None and np.isfinite(command).all()
        self.last, self.rest = command if known else None, None
