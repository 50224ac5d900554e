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
from planet_ros.control.channel import ChannelState
from planet_ros.errors import PlanetError
from planet_ros.middleware import large_frames_fix
from planet_ros.robot.commands import Vector
from planet_ros.robot.frames import compress, to_frame
from planet_ros.robot.images import read_picture
from planet_ros.robot.observation import Observation, read_inputs, read_state
from planet_ros.robot.records import stamp_of

KEPT = 16  # messages of a state input, among which each field should occur
CAMERA_PERIODS = 2.5  # a slow camera may drop one frame
DRIFT = 2e-3  # seconds per second, by which a sensor's clock may run slow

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

    def __init__(
        self,
        config: Config,
        clock: Callable[[], float] = time.monotonic,
        hears_applied: bool = True,
    ) -> None:
        self.config, self.clock = config, clock
        self.lock = threading.RLock()
        self.recent: dict[str, deque[tuple[float, Any]]] = defaultdict(partial(deque, maxlen=KEPT))
        self.recent |= {camera.topic: deque(maxlen=1) for camera in config.cameras}
        self.delays: dict[str, DelayMeter] = defaultdict(DelayMeter)
        self.channels = [ChannelState(config, each, hears_applied) for each in config.channels]
        self.commanding = False  # the state machine's word that the robot follows our commands

    def add(self, topic: str, message: Any) -> None:
        with self.lock:
            self.recent[topic].appendleft((now := self.clock(), message))
            self._time(topic, now, message)

    def _time(self, topic: str, now: float, message: Any) -> None:
        if hasattr(message, "header"):
            self.delays[topic].add(now, stamp_of(message) / 1e6)

    def add_joints(self, channel: ChannelState, message: Any) -> None:
        with self.lock:
            # Another publisher's clock may differ.
            if channel.add_joints(now := self.clock(), message, self.commanding):
                self._time(channel.command.joints_topic, now, message)

    def add_own(self, command: Vector, driving: bool) -> None:
        """A command that we are about to send. It is NaN for a topic that gets nothing."""
        with self.lock:
            for each in self.channels:
                if np.isfinite(values := command[each.columns]).all():
                    each.add_own(self.clock(), values, driving and bool(values.any()))

    def add_other(
        self, channel: ChannelState, message: Any, waited: float = 0, reliable: bool = True
    ) -> None:
        """Someone else's message on a command topic, which came that many seconds ago."""
        with self.lock:
            now = self.clock()
            channel.other_at, channel.other_reliable = now - waited, reliable
            channel.add_other(now, self._stamp_time(now), message)

    def add_applied(self, channel: ChannelState, message: Any) -> None:
        with self.lock:
            channel.add_applied(now := self.clock(), self._stamp_time(now), message)

    def _stamp_time(self, now: float) -> float:
        return time.time() if self.clock is time.monotonic else now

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
        pictures = [read_picture(image, config.camera)]
        for camera in config.cameras[1:]:
            if not others[camera.topic]:
                raise PlanetError(f"no fresh frame on {camera.topic}")
            pictures.append(read_picture(others[camera.topic][0], camera))
        frame, framing, large = to_frame(pictures, config)
        readings = read_inputs(config.state_inputs, lambda topic: others.get(topic, ()))
        return Observation(frame, readings, framing, b"" if large is None else compress(large))

    def _gather(self, values: Callable[[ChannelState, float], Vector | None]) -> Vector:
        """Of all topics, with NaN for those that have none."""
        vector = np.full(self.channels[-1].columns.stop, np.nan)
        with self.lock:
            for each in self.channels:
                if (found := values(each, self.clock())) is not None:
                    vector[each.columns] = found
        return vector

    def measured(self) -> Vector:
        """The joints' positions now, where commands are positions and these can be trusted."""
        return self._gather(lambda each, now: each.joints.measured(now) if each.joints else None)

    def last_command(self) -> Vector:
        """The command that the robot has now. An unknown position is NaN."""
        return self._gather(lambda each, now: each.history.target(now))

    def applied_command(self) -> Vector:
        """The same, where a topic of its own says so."""
        return self._gather(lambda e, now: e.history.target(now) if e.applied_topic else None)

    def motion(self, start: float, end: float, sent: Vector | None) -> Vector:
        """What the robot really did in that time: what was `sent`, unless another had a say."""
        return self._gather(lambda each, _: each.motion(start, end, sent))

    def motion_between(self, start: float, end: float) -> Vector:
        """The mean motion over any stretch of the last second. A gripper's counts as none."""

        def motion(each: ChannelState, _: float) -> Vector:
            steps = (end - start) * self.config.rate if each.joints and end > start else 1
            return each.motion(start, end, None) / steps * (not each.command.grips)

        return self._gather(motion)

    def parting_stop(self) -> Vector:
        """Zero for each velocity of ours that may still stand, though someone else is driving."""
        return self._gather(lambda each, _: np.zeros(each.history.size) if each.runs_on else None)

    # What follows are checks: each gives a cause and its fix, or nothing.

    def other_driver(self) -> str:
        return max(each.other_driver(self.clock()) for each in self.channels)

    def unechoed(self) -> str:
        return max(each.unechoed(self.clock()) for each in self.channels)

    def unreadable(self) -> str:
        return max(each.unreadable for each in self.channels)

    def implausible_joints(self) -> str:
        with self.lock:
            return max(
                each.joints.implausible(self.clock()) or each.off_constants if each.joints else ""
                for each in self.channels
            )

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
                    name, fix = config.topic(camera.topic), large_frames_fix()
                    return f"no frames on {name}; check the camera, and if they are {fix}"
            for source in config.state_inputs:
                fresh = (each for at, each in self.recent[source.topic] if now - at <= patience)
                try:
                    read_state(fresh, source)
                except PlanetError as error:
                    return f"{error}; check its publisher, and the state input's fields"
            return max(each.joints.missing(now) if each.joints else "" for each in self.channels)
