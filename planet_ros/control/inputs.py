"""The newest messages of every input but the main camera. Any thread may use this."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from planet_ros.config import Config
from planet_ros.errors import PlanetError
from planet_ros.robot.applied import Applied
from planet_ros.robot.commands import Vector
from planet_ros.robot.observation import Observation, assemble, read_state, view

JOINTS_SECONDS = 0.15  # holding an older position than this could be a jump back
KEPT = 16  # messages of a state input, among which each field should occur

Snapshot = dict[str, list[Any]]  # by topic: its fresh messages, newest first


class Inputs:
    def __init__(self, config: Config, clock: Callable[[], float] = time.monotonic) -> None:
        self.config, self.clock = config, clock
        self.joints = config.command.joints if config.command.positions else None
        self.recent: dict[str, deque[tuple[float, Any]]] = defaultdict(partial(deque, maxlen=KEPT))
        self.recent |= {camera.topic: deque(maxlen=1) for camera in config.cameras[1:]}
        # In shadow mode, someone else drives the command topic.
        self.applied_topic = (
            config.command.applied_topic or config.command.topic * config.safety.shadow
        )
        self.applied = Applied(config)
        self.lock = threading.Lock()
        self.problem = ""

    def add(self, topic: str, message: Any) -> None:
        with self.lock:
            self.recent[topic].appendleft((self.clock(), message))

    def add_applied(self, message: Any) -> None:
        with self.lock:
            try:
                self.applied.add(now := self.clock(), message)
                self.applied.forget(now - 2 * self.config.freshness - 1)
                self.problem = ""
            except PlanetError as error:
                self.problem = str(error)

    def snapshot(self, seconds: float = 0) -> Snapshot:
        with self.lock:
            now, seconds = self.clock(), seconds or self.config.freshness
            return {
                topic: [message for at, message in entries if 0 <= now - at <= seconds]
                for topic, entries in self.recent.items()
            }

    def observe(self, image: Any, others: Snapshot) -> Observation:
        views = [view(image, self.config.camera)]
        for camera in self.config.cameras[1:]:
            if not others[camera.topic]:
                raise PlanetError(f"no fresh frame on {camera.topic}")
            views.append(view(others[camera.topic][0], camera))
        return assemble(views, self.config.state_inputs, lambda topic: others.get(topic, ()))

    def measured(self) -> Vector | None:
        """The joints' positions now, if commands are positions and these are known."""
        if not self.joints:
            return None
        try:
            messages = self.snapshot(JOINTS_SECONDS).get(self.joints.topic, ())
            return np.array(read_state(messages, self.joints))
        except PlanetError:
            return None

    def applied_command(self) -> Vector | None:
        """The command that the robot has now, if a topic says."""
        with self.lock:
            return self.applied.command(self.clock()) if self.applied_topic else None

    def motion(self, start: float, end: float, sent: Vector) -> Vector:
        """What the robot really did in that time, which is what was `sent` unless a topic says."""
        with self.lock:
            return self.applied.motion(start, end) if self.applied_topic else sent
