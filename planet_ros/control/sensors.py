"""What the robot has lately said and been told, and what is wrong with it. For any thread."""

import math
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from planet_ros.config import Config
from planet_ros.errors import PlanetError
from planet_ros.robot.command_history import CommandHistory
from planet_ros.robot.commands import Vector
from planet_ros.robot.frames import compress, to_frame
from planet_ros.robot.images import read_picture
from planet_ros.robot.joints import JointTracker
from planet_ros.robot.observation import Observation, read_field, read_inputs, read_state
from planet_ros.robot.records import stamp_of

KEPT = 16  # messages of a state input, among which each field should occur
CAMERA_PERIODS = 2.5  # a slow camera may drop one frame
DRIFT = 2e-3  # seconds per second, by which a sensor's clock may run slow
QUIET_SECONDS = 1.0  # someone else is driving until this long after their last command
CROSSING_SECONDS = 0.03  # two commands this close may reach the robot in either order
ECHO_SECONDS = 1.0  # for a mux to pass a command on
LARGE_FRAMES = "over 0.5 MB, its driver must load config/fastdds.xml (from Kilted on, fastdds3.xml)"

Snapshot = dict[str, list[Any]]  # by topic: its fresh messages, newest first


class DelayMeter:
    """How much later than at its best a topic arrives, in seconds. Clocks need not agree."""

    def __init__(self) -> None:
        self.stamp = self.time = self.delay = 0.0

    def add(self, now: float, stamp: float) -> None:
        if stamp > self.stamp > 0 and now >= self.time:
            self.delay = max(0, self.delay + (1 - DRIFT) * (now - self.time) - (stamp - self.stamp))
        if stamp != self.stamp:  # a stamp that never changes, such as zero, says nothing
            self.stamp, self.time = stamp, now


class SensorCache:
    """Topics have the names of the config. Times are seconds on `clock`, which control ticks by."""

    def __init__(self, config: Config, clock: Callable[[], float] = time.monotonic) -> None:
        self.config, self.clock = config, clock
        self.lock = threading.RLock()
        self.recent: dict[str, deque[tuple[float, Any]]] = defaultdict(partial(deque, maxlen=KEPT))
        self.recent |= {camera.topic: deque(maxlen=1) for camera in config.cameras}
        self.delays: dict[str, DelayMeter] = defaultdict(DelayMeter)
        self.joints = JointTracker(config) if config.command.positions else None
        self.commanding = False  # the state machine's word that the robot follows our commands
        self.applied_topic = config.command.applied_topic
        if config.safety.shadow and not self.applied_topic:  # someone else drives
            self.applied_topic = config.command.topic
        self.history = CommandHistory(config)  # of the applied topic, or else the command topic
        self.unreadable = ""  # what is wrong with the applied topic's last message
        self.own_at = self.other_at = -math.inf  # the last commands, by us and by someone else
        self.other_reliable = True
        self.echo_due = math.inf
        self.held_back = False  # the applied topic's last word was zero

    def add(self, topic: str, message: Any) -> None:
        with self.lock:
            self.recent[topic].appendleft((now := self.clock(), message))
            if hasattr(message, "header"):
                self.delays[topic].add(now, stamp_of(message) / 1e6)

    def add_joints(self, message: Any) -> None:
        assert self.joints
        command = self.config.command
        readings = np.array([read_field(message, f"position.{name}") for name in command.fields])
        if np.isnan(readings).all():  # another publisher's, whose clock may differ
            return
        with self.lock:
            self.delays[command.joints_topic].add(now := self.clock(), stamp_of(message) / 1e6)
            self.joints.add(now, readings, self.history.command(now), self.commanding)

    def add_own(self, command: Vector, moves: bool) -> None:
        """A command that we are about to send."""
        with self.lock:
            now = self.clock()
            self.own_at = now if moves else -math.inf
            if not self.applied_topic:
                self.history.add_command(now, command)
                self._forget(now)
            elif moves and not self.held_back and not self.config.safety.shadow:
                self.echo_due = min(self.echo_due, now + ECHO_SECONDS)
            else:
                self.echo_due = math.inf

    def add_other(self, message: Any, waited: float = 0, reliable: bool = True) -> None:
        """Someone else's message on the command topic, which came that many seconds ago."""
        with self.lock:
            now = self.clock()
            self.other_at, self.other_reliable = now - waited, reliable
            if not self.applied_topic:
                try:
                    self.history.add(now, message, self._stamp_time(now))
                except PlanetError:  # so the robot may have refused it too
                    self.other_reliable = False
                    self.history.add_command(now, np.full(self.config.action_size, np.nan))
                self._forget(now)

    def add_applied(self, message: Any) -> None:
        with self.lock:
            try:
                self.history.add(now := self.clock(), message, self._stamp_time(now))
            except PlanetError as error:
                self.unreadable = f"on {self.applied_topic}, {error}"
                return
            self._forget(now)
            self.unreadable, self.echo_due = "", math.inf
            # Nav2's collision monitor falls silent while it holds a robot at zero.
            self.held_back = not self.joints and not self.history.command(now).any()

    def _stamp_time(self, now: float) -> float:
        return time.time() if self.clock is time.monotonic else now

    def _forget(self, now: float) -> None:
        self.history.forget(now - 2 * self.config.freshness - 1)

    def snapshot(self) -> Snapshot:
        with self.lock:
            now, seconds = self.clock(), self.config.freshness
            return {
                topic: [message for at, message in entries if 0 <= now - at <= seconds]
                for topic, entries in self.recent.items()
            }

    def newest(self, topic: str) -> tuple[float, Any]:
        """A topic's last message, however old, after its time of arrival."""
        with self.lock:
            return next(iter(self.recent[topic]), (-math.inf, None))

    def observe(self, image: Any, others: Snapshot, config: Config) -> Observation:
        """`config` is the model's, which knows the frame that it was trained on."""
        pictures = [read_picture(image, config.camera.depth_range)]
        for camera in config.cameras[1:]:
            if not others[camera.topic]:
                raise PlanetError(f"no fresh frame on {camera.topic}")
            pictures.append(read_picture(others[camera.topic][0], camera.depth_range))
        frame, framing, large = to_frame(pictures, config)
        readings = read_inputs(config.state_inputs, lambda topic: others.get(topic, ()))
        return Observation(frame, readings, framing, b"" if large is None else compress(large))

    def measured(self) -> Vector | None:
        """The joints' positions now, if commands are positions and these can be trusted."""
        with self.lock:
            return self.joints.measured(self.clock()) if self.joints else None

    def last_command(self) -> Vector:
        """The command that the robot has now. An unknown position is NaN."""
        with self.lock:
            return self.history.target(self.clock())

    def applied_command(self) -> Vector | None:
        """The same, if a topic of its own says so."""
        return self.last_command() if self.applied_topic else None

    def motion(self, start: float, end: float, sent: Vector | None) -> Vector:
        """What the robot really did in that time: what was `sent`, unless another had a say."""
        with self.lock:
            if sent is None or self.applied_topic or start <= self.other_at <= end:
                return self.history.motion(start, end)
            return sent

    def motion_between(self, start: float, end: float) -> Vector:
        """The mean motion over any stretch of the last second, and not only over one step."""
        steps = (end - start) * self.config.rate if self.joints and end > start else 1
        return self.motion(start, end, None) / steps

    @property
    def ours_may_stand(self) -> bool:
        """Whether the robot may have got a motion of ours after someone else's, or only ours."""
        since = self.other_at - CROSSING_SECONDS if self.other_reliable else -math.inf
        return self.own_at > since

    # What follows are checks: each gives a cause and its fix, or nothing.

    def other_driver(self) -> str:
        if abs(self.clock() - self.other_at) > QUIET_SECONDS:
            return ""
        return (
            f"someone else is publishing on {self.config.command.topic}; stop that node, or put "
            "both behind a mux"
        )

    def unechoed(self) -> str:
        if self.clock() < self.echo_due:
            return ""
        return f"our commands do not appear on {self.applied_topic}; check command.applied_topic"

    def implausible_joints(self) -> str:
        with self.lock:
            return self.joints.implausible(self.clock()) if self.joints else ""

    def delayed(self) -> str:
        with self.lock:
            for topic, meter in self.delays.items():
                if meter.delay > self.config.freshness:
                    return (
                        f"{topic} arrives later and later; check its driver and the network, or "
                        "for a slow simulator set use_sim_time"
                    )
        return ""

    def stale(self) -> str:
        config = self.config
        if config.sim.task:  # between episodes, and in lockstep, the bridge is meant to be silent
            return ""
        with self.lock:
            now, patience = self.clock(), max(config.control.timeout, CAMERA_PERIODS / config.rate)
            for camera in config.cameras:
                if abs(now - self.newest(camera.topic)[0]) > patience:
                    name = config.topic(camera.topic)
                    return f"no frames on {name}; check the camera, and if they are {LARGE_FRAMES}"
            for source in config.state_inputs:
                fresh = (each for at, each in self.recent[source.topic] if now - at <= patience)
                try:
                    read_state(fresh, source)
                except PlanetError as error:
                    return f"{error}; check its publisher, and the state input's fields"
            return self.joints.missing(now) if self.joints else ""
