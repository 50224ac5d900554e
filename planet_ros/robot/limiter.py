"""The one way from a wanted motion to a command: finite, in bounds, and never a jump."""

import numpy as np

from planet_ros.config import Config
from planet_ros.errors import PlanetError
from planet_ros.robot.commands import Vector

SWING_SECONDS = 0.2  # by default, a velocity takes this long to cross its whole range
LEAD_SECONDS = 0.25  # of travel at full speed, by which a position may lead the measured one


class Limiter:
    def __init__(self, config: Config) -> None:
        self.positions, self.fields = config.command.positions, config.command.fields
        self.period = 1 / config.rate
        self.lead = np.array(config.command.speed) * max(LEAD_SECONDS, 2 * self.period)
        self.last: Vector | None = None  # the last command, if it was not a stop
        self.held: Vector | None = None  # the stop command, once it is known
        self.configure(config)

    def configure(self, config: Config) -> None:
        command, safety = config.command, config.safety
        swing = (
            np.inf if config.sim.task else np.subtract(command.high, command.low) / SWING_SECONDS
        )
        # One assignment, as another thread reads it.
        self.limits = (
            np.array(safety.low or command.low),
            np.array(safety.high or command.high),
            self.period * np.asarray(safety.max_change or command.speed or swing),
        )

    def move(
        self, wanted: Vector, measured: Vector | None = None, applied: Vector | None = None
    ) -> tuple[Vector, Vector]:
        """The command to send, and the motion that it amounts to.

        Positions need the `measured` ones. `applied` is the command that the robot now has, where
        someone else may have sent it.
        """
        if not np.isfinite(wanted).all():
            raise PlanetError("a command was not finite; load another model")
        low, high, change = self.limits
        if applied is not None and not np.isfinite(applied).all():
            applied = None
        if self.positions:
            assert measured is not None
            start = self._start(measured, applied)
            # Never further out of bounds, nor further ahead of a joint that is blocked.
            low = np.minimum(start, np.maximum(low, measured - self.lead))
            high = np.maximum(start, np.minimum(high, measured + self.lead))
            command = np.clip(start + np.clip(wanted * self.period, -change, change), low, high)
            motion = (command - start) / self.period
        else:
            start = next(each for each in (applied, self.last, 0 * wanted) if each is not None)
            command = motion = np.clip(np.clip(wanted, start - change, start + change), low, high)
        self.last, self.held = command, None
        return command, motion

    def _start(self, measured: Vector, applied: Vector | None) -> Vector:
        if self.last is None:
            return measured
        start = self.last if applied is None else applied
        if not (far := np.abs(start - measured) > 2 * self.lead).any():
            return start
        if applied is not None and not np.allclose(applied, self.last):
            return measured  # someone else has sent the arm far away
        # Following the joint could follow a falling arm, and going on would be a jump.
        raise PlanetError(
            f"{self.fields[far.argmax()]} is far from its command; check for a blocked or moved "
            "joint, or set command.applied_topic"
        )

    def stop(self, measured: Vector | None = None) -> Vector | None:
        """Zero, or the position as first measured: a new one each time would follow a sag.

        None while there is no position to hold, and the arm's controller then keeps its last.
        """
        self.last = None
        if self.held is None:
            self.held = measured if self.positions else np.zeros(len(self.fields))
        return self.held

    def release(self) -> None:
        """Forget the held position, as the arm may now be moved."""
        self.last = self.held = None
