"""The watchdog: stops the robot when an active controller dies or hangs."""

import math
import os
import signal
import time
from contextlib import suppress
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from std_msgs.msg import UInt32

from planet_ros.config import interfaces
from planet_ros.control.sensors import SensorCache
from planet_ros.errors import PlanetError
from planet_ros.host import ask_for_priority
from planet_ros.nodes.base import LATCHED, BaseNode
from planet_ros.nodes.command_publisher import CommandPublisher
from planet_ros.robot import records
from planet_ros.robot.limiter import Limiter

LINGER_SECONDS = 5.0  # for an active controller to end first, when both are told to


class Watchdog(BaseNode):
    name = "watchdog"

    def start(self) -> None:
        if not self.config.watched or not self.config.action_size:
            raise PlanetError("there is nothing to watch; give the controller's parameters")
        # What a terminal does to the launch, such as Ctrl-Z, must not happen to its guard too.
        signal.signal(signal.SIGTSTP, signal.SIG_IGN)
        if self.config.run.token:  # so its launcher knows to end it
            with suppress(PermissionError):  # it leads a group of its own already
                os.setsid()
        # It follows the controller's own commands.
        self.sensors = SensorCache(self.config, hears_applied=False)
        self.commands = CommandPublisher(self, self.sensors)
        self.limiter = Limiter(self.config, self.commands.whole)
        self.tripped = self.create_publisher(UInt32, self.topic(interfaces.TRIPPED), LATCHED)
        self.create_subscription(UInt32, self.topic(interfaces.HEARTBEAT), self._on_beat, 1)
        self.armed = self.tripped_on = self.trips = 0  # the first two are activations, or 0
        self.heard = self.stop_until = self.stopped_at = 0.0

    def _on_beat(self, message: UInt32) -> None:
        self.armed, self.heard = message.data, time.monotonic()
        self.sensors.commanding = bool(self.armed)
        self._listen()
        if self.armed not in (0, self.tripped_on):  # a person has activated it again
            self.tripped_on, self.stop_until = 0, 0.0

    def _listen(self) -> None:
        self.commands.listen(positions_only=True)  # a velocity stops at zero, whatever came before

    def spin(self, executor: SingleThreadedExecutor) -> None:
        ask_for_priority(3)
        patience, now, leave = self.config.safety.watchdog, time.monotonic(), math.inf
        while now < self.stop_until or not self.done.is_set() or (self.armed and now < leave):
            left = self.heard + patience - now if self.armed else math.inf
            executor.spin_once(timeout_sec=min(max(left, 0.001), records.BEAT_SECONDS))
            before, now = now, time.monotonic()
            leave = min(leave, now + LINGER_SECONDS) if self.done.is_set() else leave
            if now - before > patience / 2:  # it stalled itself, and beats may be waiting
                self.heard = max(self.heard, now - patience / 2)
            if self.armed and now - self.heard > patience:
                self._trip(now)
            elif self.stopped_at + records.BEAT_SECONDS / 2 <= now < self.stop_until:
                self._stop(now)
        self.commands.flush()

    def _trip(self, now: float) -> None:
        self.tripped_on, self.armed, self.trips = self.armed, 0, self.trips + 1
        self.stop_until = now + self.config.safety.stop_seconds
        self._listen()
        self.limiter.start_from(self.sensors.last_command())
        self.sensors.commanding = False
        self._stop(now)
        self.tripped.publish(UInt32(data=self.tripped_on))
        self.publish_diagnostics()

    def _stop(self, now: float) -> None:
        command = self.limiter.stop(self.sensors.measured(), now - self.stopped_at)
        self.stopped_at = now
        if command is not None:
            self.commands.send(command)
        # A watchdog that has just started may not have found the robot yet.
        if now < self.heard + LINGER_SECONDS and self.commands.unheard():
            self.stop_until = now + self.config.safety.stop_seconds

    def fault(self) -> str:
        if not self.tripped_on:
            return ""
        return (
            "the controller fell silent, so the watchdog stopped the robot; find out why, then "
            "activate it again"
        )

    def status(self) -> tuple[str, dict[str, Any]]:
        return "", {"armed": bool(self.armed), "trips": self.trips}
