"""From a camera message to a command and its step record. Both clocks are built on this."""

import math
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planet_ros.config import Config
from planet_ros.control.pilot import Command, Pilot
from planet_ros.errors import PlanetError
from planet_ros.robot.images import decode, to_frame
from planet_ros.robot.records import Kind, Step, stamp_of

Frame = NDArray[np.uint8]


class Arrival(NamedTuple):
    message: Any  # Image or CompressedImage, decoded only if it is used
    time: float  # on time.monotonic
    episode: int
    last: bool  # of its episode


class Decision(NamedTuple):
    arrival: Arrival
    frame: Frame
    command: Command
    kind: Kind


class Driver:
    """`think` belongs to the pilot's thread, and the other methods to the one that publishes."""

    def __init__(
        self,
        config: Config,
        pilot: Pilot,
        send_command: Callable[[Command], None],
        send_step: Callable[[Step, Frame | None], None],
    ) -> None:
        self.crop = config.camera.crop
        self.pilot = pilot
        self.send_command = send_command
        self.send_step = send_step
        self.sent: deque[Command] = deque(maxlen=100)  # since the last frame was taken
        self.believed: int | None = None  # the episode that the pilot's belief is about
        self.step: Step | None = None
        self.plan_seconds = self.frame_age = 0.0
        self.ticks = self.missed = self.bad_frames = 0
        self.problem = ""

    def think(self, arrival: Arrival, deadline: float = math.inf) -> Decision | None:
        began = time.monotonic()
        try:
            frame = to_frame(decode(arrival.message), self.crop)
        except PlanetError as error:
            self.bad_frames += 1
            self.problem = f"refused a frame: {error}"
            return None
        sent = [self.sent.popleft() for _ in range(len(self.sent))]
        if arrival.episode != self.believed:
            self.pilot.begin(arrival.episode)
            self.believed, sent = arrival.episode, []
        command, kind = self.pilot.decide(frame, sent, deadline)
        self.problem = "the plan is NaN, so the robot is stopped; load another model" * (
            kind is Kind.STOP
        )
        self.plan_seconds = time.monotonic() - began
        return Decision(arrival, frame, command, kind)

    def act(self, decision: Decision) -> None:
        self.send_command(decision.command)
        self.frame_age = time.monotonic() - decision.arrival.time
        self._record(decision.kind, decision.command, decision)

    def repeat(self) -> None:
        """A tick with no new plan holds the last command, unless its episode is over."""
        if self.step and not self.step.last:
            command = np.array(self.step.command)
            self.send_command(command)
            self._record(Kind.REPEATED, command)

    def stop(self) -> None:
        """Stop the robot, and end the episode."""
        self.send_command(self.pilot.scale.stop)
        self.believed = None
        if self.step and not self.step.last:
            self._record(Kind.STOP, self.pilot.scale.stop)

    def _record(self, kind: Kind, command: Command, decision: Decision | None = None) -> None:
        before = self.step
        episode = decision.arrival.episode if decision else before.episode if before else 0
        self.step = Step(
            episode=episode,
            number=before.number + 1 if before and before.episode == episode else 0,
            kind=kind,
            last=decision.arrival.last if decision else kind is Kind.STOP,
            stamp=max(time.time_ns() // 1000, before.stamp + 1 if before else 0),
            has_frame=decision is not None,
            frame_age=self.frame_age if decision else 0.0,
            camera_stamp=stamp_of(decision.arrival.message) if decision else 0,
            version=self.pilot.version,
            noise=self.pilot.noise,
            command=tuple(command.tolist()),
        )
        self.sent.append(command)
        self.ticks += 1
        self.missed += kind in (Kind.HURRIED, Kind.REPEATED)
        self.send_step(self.step, decision.frame if decision else None)
