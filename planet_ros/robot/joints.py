"""The measured joint positions, and whether a command may rest on them."""

import math

import numpy as np

from planet_ros.config.robot import Command
from planet_ros.robot.commands import Vector
from planet_ros.robot.limiter import allowed_lead

FRESH_SECONDS = 0.25
STEADY_SECONDS = 1.0  # without a leap, so that a short run of wrong readings is never the start
LEAP = 1.5  # allowed leads from one reading to the next; a blocked joint that slips moves by one


class JointTracker:
    """Joints move continuously, so a reading that leaps is wrong, or the one before it was.

    Arrays are `(fields,)`, in the robot's units, and times are seconds on the control clock.
    """

    def __init__(self, command: Command, rate: float, section: str = "command") -> None:
        self.command, self.section = command, section
        self.speed, self.lead = np.array(command.speed), allowed_lead(command, rate)
        size = len(command.fields)
        self.positions = np.full(size, np.nan)
        self.heard, self.leapt, self.steady_since = (np.full(size, -np.inf) for _ in range(3))
        self.expected = np.full(size, np.nan)  # where a joint really is, while its reading is not

    def add(self, now: float, readings: Vector, command: Vector, commanding: bool) -> None:
        """One message's readings, with NaN for the joints that it lacks.

        `command` is the last that anyone sent. While we are `commanding`, no joint can have left.
        """
        present = np.isfinite(readings)
        readings = np.where(present, readings, np.nan)
        gap, distance = abs(now - self.heard), abs(readings - self.positions)
        leapt = distance > LEAP * self.lead + self.speed * np.minimum(gap, FRESH_SECONDS)
        leapt |= (readings == 0) & (distance > self.lead)
        # A driver that has lost its joint says zero, and an encoder wraps by a turn. Any other
        # leap of a free arm may be a fast move, or a simulator's reset.
        wrong = leapt & (commanding | (readings == 0) | (abs(distance - math.tau) < self.lead))
        self.expected = np.where(wrong & np.isnan(self.expected), self.positions, self.expected)
        confirmed = np.fmin(abs(readings - self.expected), abs(readings - command)) < self.lead
        self.expected[confirmed] = np.nan
        self.leapt = np.where(leapt, now, np.where(self.leapt > now, -np.inf, self.leapt))
        # While we command, that command vouches for a reading that follows a gap.
        resumed = present & (((gap > FRESH_SECONDS) & (not commanding)) | (now < self.heard))
        self.steady_since[resumed], self.heard[present] = now, now
        self.positions = np.where(present, readings, self.positions)

    def measured(self, now: float) -> Vector | None:
        """The positions, if they can be trusted."""
        return None if self.missing(now) or self.implausible(now) else self.positions

    def missing(self, now: float) -> str:
        topic = self.command.joints_topic
        if (stale := abs(now - self.heard) > FRESH_SECONDS).any():
            joint = self.command.fields[stale.argmax()]
            return f"no fresh position of {joint} on {topic}; check {self.section}.joints_topic"
        if (now - self.steady_since < STEADY_SECONDS).any():
            return f"the positions on {topic} have only just begun to come; wait a second"
        return ""

    def implausible(self, now: float) -> str:
        command, fix = self.command, f"check what publishes {self.command.joints_topic}"
        for joint in np.flatnonzero(np.isfinite(self.expected)):
            return (
                f"{command.fields[joint]} leapt from {self.expected[joint]:.3g} to "
                f"{self.positions[joint]:.3g}; {fix}, and if the reading is right, start again"
            )
        for joint in np.flatnonzero(now - self.leapt < STEADY_SECONDS):
            return f"the position of {command.fields[joint]} has just leapt; {fix}"
        beyond = np.maximum(command.low - self.positions, self.positions - command.high)
        for joint in np.flatnonzero(beyond > self.lead):
            return (
                f"{command.fields[joint]} reads {self.positions[joint]:.3g}, outside "
                f"{self.section}.low and {self.section}.high; move it inside them, or {fix}"
            )
        return ""
