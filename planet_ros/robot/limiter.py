"""The one way from a wanted motion to a command: finite, in bounds, and never a jump."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planet_ros.config import Config
from planet_ros.config.robot import Command
from planet_ros.config.schema import Channel
from planet_ros.robot.commands import Vector

SWING_SECONDS = 0.2  # by default, a velocity takes this long to cross its whole range
GRIP_SECONDS = 0.5  # by default, a gripper stays open or shut for at least this long
LEAD_SECONDS = 0.25  # of travel at full speed, by which a position may lead the measured one


class Limits(NamedTuple):
    """What the next command may be. Each is `(fields,)`, in the robot's units."""

    start: Vector  # the command that it follows
    low: Vector
    high: Vector
    change: Vector  # the most from one tick to the next


def allowed_lead(command: Command, rate: float) -> Vector:
    """How far a position command may be ahead of its joint."""
    return np.array(command.speed) * max(LEAD_SECONDS, 2 / rate)


class _Velocities:
    """The rules of one command topic. The other modes override some of them."""

    crossing = SWING_SECONDS

    def __init__(self, config: Config, channel: Channel, whole: NDArray[np.bool_]) -> None:
        self.command, self.columns, self.whole = channel.command, channel.columns, whole
        self.period, self.lead = 1 / config.rate, allowed_lead(channel.command, config.rate)
        self.last: Vector | None = None  # the newest command, while the robot is ours
        self.rest: Vector | None = None  # the position that a stop is easing towards
        self.ticks = 0  # since a gripper last changed
        self.configure(config)

    def configure(self, config: Config) -> None:
        command, safety, ours = self.command, config.safety, self.columns
        low, high = np.array(
            [safety.low[ours] or command.low, safety.high[ours] or command.high], float
        )
        self.low: Vector = np.ceil(low, out=low, where=self.whole)
        self.high: Vector = np.floor(high, out=high, where=self.whole)
        swing = (np.array(command.high) - command.low) / self.crossing
        if config.sim.task:
            swing[:] = np.inf
        self.change = self.period * np.asarray(safety.max_change[ours] or command.speed or swing)

    def as_sent(self, command: Vector) -> Vector:
        """`last` is not rounded, so that slow changes add up."""
        return np.where(self.whole, command.round(), command)

    def limits(self, measured: Vector | None, applied: Vector | None) -> Limits | None:
        start = self.last if applied is None else applied
        return Limits(0 * self.low if start is None else start, self.low, self.high, self.change)

    def strayed(self, measured: Vector, applied: Vector | None = None) -> str:
        return ""

    def move(self, wanted: Vector, limits: Limits, measured: Vector | None) -> Vector:
        """Sets `last`, and returns the motion."""
        start, low, high, change = limits
        self.last = wanted.clip(start - change, start + change).clip(low, high)
        return self.as_sent(self.last)

    def stop(self, measured: Vector | None, seconds: float) -> Vector | None:
        self.last = np.zeros(len(self.low))
        return self.last


class _Grips(_Velocities):
    """Open or shut, and no chatter between the two. A stop leaves it alone, or it would let go."""

    crossing = GRIP_SECONDS

    def limits(self, measured: Vector | None, applied: Vector | None) -> Limits | None:
        return Limits(self.low, self.low, self.high, 2 * (self.high - self.low))

    def move(self, wanted: Vector, limits: Limits, measured: Vector | None) -> Vector:
        middle = (np.array(self.command.low) + self.command.high) / 2
        command, self.ticks = np.where(wanted < middle, self.low, self.high), self.ticks + 1
        if (
            self.last is not None
            and (abs(command - self.last) > self.ticks * self.change + 1e-9).any()
        ):
            command = self.last.clip(self.low, self.high)
        elif self.last is None or (command != self.last).any():
            self.ticks = 0
        self.last = command
        return command

    def stop(self, measured: Vector | None, seconds: float) -> Vector | None:
        return None


class _Positions(_Velocities):
    def limits(self, measured: Vector | None, applied: Vector | None) -> Limits | None:
        """None if the joints are not known to follow the commands."""
        applied = self.last if applied is None else applied
        if measured is None or self.strayed(measured, applied):
            return None
        start = measured
        if self.last is not None and applied is not None and not self._far(applied, measured).any():
            start = applied
        # A joint that is out of bounds may come back, but never go further.
        return Limits(start, np.minimum(start, self.low), np.maximum(start, self.high), self.change)

    def strayed(self, measured: Vector, applied: Vector | None = None) -> str:
        """Following that joint could follow a falling arm or a wrong reading, and going on would
        be a jump. It does not count while someone else has sent the arm elsewhere.
        """
        if self.last is None or (
            applied is not None and (abs(applied - self.last) > self.lead).any()
        ):
            return ""
        far = self._far(self.last, measured)
        return self.command.fields[far.argmax()] if far.any() else ""

    def _far(self, command: Vector, measured: Vector) -> NDArray[np.bool_]:
        return abs(command - measured) > 2 * self.lead

    def move(self, wanted: Vector, limits: Limits, measured: Vector | None) -> Vector:
        assert measured is not None
        start, low, high, change = limits
        # Never further ahead of a joint that is blocked.
        low = np.minimum(start, np.maximum(low, measured - self.lead))
        high = np.maximum(start, np.minimum(high, measured + self.lead))
        self.rest = None
        command = super().move(start + wanted * self.period, Limits(start, low, high, change), None)
        return (command - self.as_sent(start)) / self.period

    def stop(self, measured: Vector | None, seconds: float) -> Vector | None:
        """Ease from the last command to where the joints were, taking the push off a blocked one.

        The positions are read once, as new ones each time would follow a sag. Without a reading
        that agrees with the last command this is None, and the arm keeps the target that it has.
        """
        if self.last is None:
            return None
        if self.rest is None:
            if measured is None or self.strayed(measured):
                return None
            bounds = np.minimum(self.last, self.low), np.maximum(self.last, self.high)
            self.rest = measured.clip(self.last - self.lead, self.last + self.lead).clip(*bounds)
            np.copyto(
                self.rest, self.last, where=np.isin(self.command.fields, self.command.gripping)
            )
        step = self.change * min(seconds / self.period, 1)
        self.last = self.rest.clip(self.last - step, self.last + step)
        return self.as_sent(self.last)


RULES = {"velocity": _Velocities, "position": _Positions, "gripper": _Grips}


class Limiter:
    """Every command passes through `move` or `stop`. Vectors hold the fields of all topics.

    `measured` is always the joints' trusted positions. `applied` is the command that the robot has
    now, if a topic says, as someone else may have sent it. Either is NaN or None where not known.
    """

    def __init__(self, config: Config, whole: Sequence[bool] = ()) -> None:
        """`whole` marks the fields that are integers in their messages."""
        marks = np.array(whole or [False] * config.action_size, bool)
        self.parts = [RULES[e.command.mode](config, e, marks[e.columns]) for e in config.channels]

    def configure(self, config: Config) -> None:
        for part in self.parts:
            part.configure(config)

    @property
    def last(self) -> Vector | None:
        """The newest command, if every topic is ours."""
        lasts = [part.last for part in self.parts if part.last is not None]
        return np.concatenate(lasts) if len(lasts) == len(self.parts) else None

    def holding(self) -> Vector | None:
        """The motion that repeats it."""
        if (motion := self.last) is not None:
            for part in self.parts:
                motion[part.columns] *= not part.command.positions
        return motion

    def limits(self, measured: Vector | None, applied: Vector | None = None) -> Limits | None:
        """None if some joints are not known to follow their commands."""
        found = [part.limits(_of(part, measured), _of(part, applied)) for part in self.parts]
        return Limits(*np.concatenate(found, 1)) if all(found) else None  # type: ignore[arg-type]

    def strayed(self, measured: Vector | None, applied: Vector | None = None) -> str:
        """A joint that is far from its command, if there is one."""
        for part in self.parts:
            positions = _of(part, measured)
            if positions is not None and (joint := part.strayed(positions, _of(part, applied))):
                return joint
        return ""

    def move(
        self, wanted: Vector, measured: Vector | None = None, applied: Vector | None = None
    ) -> tuple[Vector, Vector] | None:
        """The command to send and the motion that it amounts to, or None if none is safe."""
        limits = self.limits(measured, applied)
        if limits is None or not np.isfinite(wanted).all():
            return None
        command, motion = np.empty((2, len(wanted)))
        for part in self.parts:
            ours = part.columns
            own_limits = Limits(*(each[ours] for each in limits))
            motion[ours] = part.move(wanted[ours], own_limits, _of(part, measured))
            assert part.last is not None
            command[ours] = part.as_sent(part.last)
        return command, motion

    def stop(self, measured: Vector | None = None, seconds: float = np.inf) -> Vector | None:
        """NaN for each topic that is to get nothing, and None if that is all of them.

        `seconds` have passed since the previous stop command.
        """
        command = np.full(self.parts[-1].columns.stop, np.nan)
        for part in self.parts:
            if (values := part.stop(_of(part, measured), seconds)) is not None:
                command[part.columns] = values
        return None if np.isnan(command).all() else command

    def start_from(self, command: Vector | None) -> None:
        """Take the robot over at a command that another process sent, or None if it is unknown."""
        for part in self.parts:
            part.last, part.rest = _of(part, command), None


def _of(part: _Velocities, vector: Vector | None) -> Vector | None:
    """That topic's share, if it is known."""
    if vector is None or not np.isfinite(values := vector[part.columns]).all():
        return None
    return values
