"""One command topic of a teleop bag: what the robot was doing, where the bag can tell."""

import math
from collections.abc import Collection

import numpy as np

from planet_ros.config.robot import Command
from planet_ros.config.schema import Channel
from planet_ros.dataset.evidence import keeps_moving
from planet_ros.dataset.pairing import BEYOND_LIMITS, FAR_RANGE
from planet_ros.dataset.series import TopicSeries
from planet_ros.robot.command_history import CommandHistory
from planet_ros.robot.commands import Vector
from planet_ros.robot.fields import read_field

USUAL_HOLD = Command.model_fields["hold"].default
NO_COMMAND = "no command yet"
AT_END = 0.15  # of its range, within which a gripper is plainly open or shut


class RecordedCommands:
    """`reports` tell how the robot moved, and `measured` where this command's joints were."""

    def __init__(
        self,
        channel: Channel,
        rate: float,
        messages: TopicSeries | None,
        reports: Collection[TopicSeries],
        measured: TopicSeries | None,
    ) -> None:
        self.section, self.command, _ = channel
        self.history, self.measured = CommandHistory(self.command, rate), measured
        self.times = messages.times if messages else np.zeros(0)
        for time, message in messages.items() if messages else ():
            self.history.add(time, message)
        self.doubt = self._settle_hold(reports) if self.command.mode == "velocity" else ""
        self.known = -math.inf  # from when the commands are

    def begin(self, time: float, pause: float) -> None:
        """The recording starts here, or starts again after so many seconds."""
        history, later = self.history, self.times[self.times.searchsorted(time - pause / 2) :]
        self.known = min([*later[:1], time + history.hold if history.hold_known else math.inf])

    def motion(self, start: float, end: float) -> Vector | str:
        """Or why it is not known."""
        command, history = self.command, self.history
        if start < self.known:
            return self._measured_grip(end) if command.grips and command.joints else NO_COMMAND
        if self.doubt and history.outlasts(start, end, command.hold or USUAL_HOLD):
            return self.doubt
        if command.positions:
            low, high = np.array([command.low, command.high])
            if (abs(history.command(end) - (high + low) / 2) > FAR_RANGE * (high - low) / 2).any():
                return BEYOND_LIMITS
        return history.motion(start, end)

    def _measured_grip(self, time: float) -> Vector | str:
        """A gripper is told only of changes, so a bag may begin long before its first command."""
        low, high = np.array([self.command.low, self.command.high])
        for index in self.measured.recent(time, 0.25) if self.measured else ():
            assert self.measured
            message = self.measured[index]
            at = np.array([read_field(message, name) for name in self.command.measured[1]])
            nearest: Vector = low + (high - low) * (at > (low + high) / 2)
            if (abs(at - nearest) <= AT_END * (high - low)).all():
                return nearest
        return NO_COMMAND

    def _settle_hold(self, reports: Collection[TopicSeries]) -> str:
        """Why a step cannot be trusted if its command is older than the time-out, if it cannot."""
        command, history = self.command, self.history
        keeps = keeps_moving(reports, history, command.hold or USUAL_HOLD)
        if command.hold_stated:
            if keeps is None or keeps == (command.hold == 0):
                return ""
            does = "moves on" if keeps else "stops"
            return f"the robot {does} when commands cease; correct {self.section}.hold"
        if keeps is None:
            return f"no new command; set {self.section}.hold to the robot's time-out, or 0 for none"
        history.hold, history.hold_known = math.inf if keeps else history.hold, True
        return ""
