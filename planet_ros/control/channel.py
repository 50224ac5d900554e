"""One command topic: what it has lately carried, from whom, and where its joints are."""

import math
from typing import Any

import numpy as np

from planet_ros.config import Config
from planet_ros.config.schema import Channel
from planet_ros.errors import PlanetError
from planet_ros.robot.command_history import CommandHistory
from planet_ros.robot.commands import Vector
from planet_ros.robot.constants import constants_of, unreached
from planet_ros.robot.fields import read_field
from planet_ros.robot.joints import JointTracker

QUIET_SECONDS = 1.0  # someone else is driving until this long after their last command
CROSSING_SECONDS = 0.03  # two commands this close may reach the robot in either order
ECHO_SECONDS = 1.0  # for a mux to pass a command on


class ChannelState:
    """`SensorCache` owns it, and holds its lock. Times are seconds on the control clock."""

    def __init__(self, config: Config, channel: Channel, hears_applied: bool) -> None:
        self.section, self.command, self.columns = channel
        command, self.shadow = self.command, config.safety.shadow
        self.memory = 2 * config.freshness + 1
        self.joints = (
            JointTracker(command, config.rate, self.section) if command.positions else None
        )
        self.constants, self.off_constants = constants_of(command), ""
        self.applied_topic = command.applied_topic if hears_applied else ""
        if self.shadow and not self.applied_topic and not command.is_action:  # someone else drives
            self.applied_topic = command.topic
        self.history = CommandHistory(command, config.rate)  # of the applied topic, if there is one
        self.unreadable = ""  # what is wrong with the applied topic's last message
        self.own_at = self.other_at = -math.inf  # the last commands, by us and by someone else
        self.other_reliable = True
        self.echo_due = math.inf
        self.held_back = False  # the applied topic's last word was zero

    def add_joints(self, now: float, message: Any, commanding: bool) -> bool:
        """False if it has none of them, and so is another publisher's."""
        assert self.joints
        readings = np.array([read_field(message, name) for name in self.command.measured[1]])
        if np.isnan(readings).all():
            return False
        self.joints.add(now, readings, self.history.command(now), commanding)
        # Once we command, the robot is on its way to them, and may lag.
        if problem := not commanding and unreached(self.constants, message, self.joints.lead.max()):
            problem += f"; move the robot there first, or correct {self.section}.constants"
        self.off_constants = problem or ""
        return True

    def add_own(self, now: float, command: Vector, moves: bool) -> None:
        self.own_at = now if moves else -math.inf
        if not self.applied_topic:
            self.history.add_command(now, command)
            self.history.forget(now - self.memory)
        elif moves and not self.held_back and not self.shadow and not self.command.grips:
            self.echo_due = min(self.echo_due, now + ECHO_SECONDS)
        else:
            self.echo_due = math.inf

    def add_other(self, now: float, stamp_time: float, message: Any) -> None:
        if not self.applied_topic:
            try:
                self.history.add(now, message, stamp_time)
            except PlanetError:  # so the robot may have refused it too
                self.other_reliable = False
                self.history.add_command(now, np.full(self.history.size, np.nan))
            self.history.forget(now - self.memory)

    def add_applied(self, now: float, stamp_time: float, message: Any) -> None:
        try:
            self.history.add(now, message, stamp_time)
        except PlanetError as error:
            self.unreadable = f"on {self.applied_topic}, {error}"
            return
        self.history.forget(now - self.memory)
        self.unreadable, self.echo_due = "", math.inf
        # Nav2's collision monitor falls silent while it holds a robot at zero.
        self.held_back = not self.joints and not self.history.command(now).any()

    def motion(self, start: float, end: float, sent: Vector | None) -> Vector:
        if sent is None or self.applied_topic or start <= self.other_at <= end:
            return self.history.motion(start, end)
        return sent[self.columns]

    @property
    def runs_on(self) -> bool:
        """Whether the robot may have got a velocity of ours after someone else's, or only ours."""
        since = self.other_at - CROSSING_SECONDS if self.other_reliable else -math.inf
        return self.command.mode == "velocity" and self.own_at > since

    def other_driver(self, now: float) -> str:
        if abs(now - self.other_at) > QUIET_SECONDS:
            return ""
        return (
            f"someone else is publishing on {self.command.topic}; stop that node, or put both "
            "behind a mux"
        )

    def unechoed(self, now: float) -> str:
        if now < self.echo_due:
            return ""
        setting = f"{self.section}.applied_topic"
        return f"our commands do not appear on {self.applied_topic}; check {setting}"
