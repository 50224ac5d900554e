"""From a camera message to a command and its step record. Both clocks are built on this."""

import math
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from planet_ros.config import Config
from planet_ros.control.inputs import Inputs, Snapshot
from planet_ros.control.pilot import Pilot
from planet_ros.errors import PlanetError
from planet_ros.robot.commands import Vector
from planet_ros.robot.limiter import Limiter
from planet_ros.robot.observation import Frame, Observation
from planet_ros.robot.records import Kind, Step, stamp_of


class Arrival(NamedTuple):
    message: Any  # Image or CompressedImage, decoded only if it is used
    others: Snapshot
    time: float  # on the control clock
    wall: float  # on time.monotonic
    episode: int
    last: bool  # of its episode


class Decision(NamedTuple):
    arrival: Arrival
    seen: Observation
    motion: Vector
    kind: Kind


class Driver:
    """`think` belongs to the pilot's thread, and the other methods to the one that publishes."""

    def __init__(
        self,
        config: Config,
        pilot: Pilot,
        inputs: Inputs,
        send_command: Callable[[Vector], None],
        send_step: Callable[[Step, Frame | None], None],
    ) -> None:
        self.pilot, self.inputs = pilot, inputs
        self.limiter = Limiter(config)
        self.send_command, self.send_step = send_command, send_step
        self.sent = (inputs.clock(), pilot.scale.still)  # the last tick's time and motion
        self.unseen: deque[tuple[float, Vector]] = deque(maxlen=100)  # ticks since the last frame
        self.believed: int | None = None  # the episode that the pilot's belief is about
        self.step: Step | None = None
        self.plan_seconds = self.frame_age = 0.0
        self.ticks = self.missed = self.skipped = self.bad_frames = 0
        self.problem = ""

    def think(self, arrival: Arrival, deadline: float = math.inf) -> Decision | None:
        """`deadline` is on `time.monotonic`."""
        began = time.monotonic()
        try:
            seen = self.inputs.observe(arrival.message, arrival.others)
        except PlanetError as error:
            self.bad_frames += 1
            self.problem = f"refused a frame: {error}"
            return None
        ticks = [self.unseen.popleft() for _ in range(len(self.unseen))]
        if arrival.episode != self.believed:
            self.pilot.begin(arrival.episode)
            self.believed, ticks = arrival.episode, []
        ends = [*(start for start, _ in ticks[1:]), self.inputs.clock()]
        got = [
            np.nan_to_num(self.inputs.motion(start, end, motion), posinf=0, neginf=0)
            for (start, motion), end in zip(ticks, ends, strict=False)
        ]
        motion, kind = self.pilot.decide(seen, got, deadline)
        self.problem = "the plan is NaN, so the robot is stopped; load another model" * (
            kind is Kind.STOP
        )
        self.plan_seconds = time.monotonic() - began
        return Decision(arrival, seen, motion, kind)

    def act(self, decision: Decision) -> bool:
        """False if nothing was sent, for want of the joints' positions."""
        measured = self.inputs.measured()
        if self.limiter.positions and measured is None:
            self.problem = "no fresh position of each joint; check command.joints_topic"
            return False
        command, motion = self.limiter.move(
            decision.motion, measured, self.inputs.applied_command()
        )
        self._send(decision.kind, command, motion, decision)
        return True

    def repeat(self) -> None:
        """A tick with no new plan holds the last command, unless its episode is over."""
        if self.step and not self.step.last:
            held = np.array(self.step.command), self.pilot.scale.still
            self._send(
                Kind.REPEATED, *(held if self.limiter.positions else self.limiter.move(held[0]))
            )

    def skip(self, ticks: int) -> None:
        """Ticks that a stall swallowed. They leave a gap in the step numbers."""
        self.missed, self.skipped = self.missed + ticks, self.skipped + ticks

    def stop(self) -> None:
        """Send the stop command once, and end the episode."""
        if (command := self.limiter.stop(self.inputs.measured())) is not None:
            self.send_command(command)
        self.believed = None
        if self.step and not self.step.last:
            held = np.array(self.step.command) if command is None else command
            self._record(self.inputs.clock(), Kind.STOP, held, self.pilot.scale.still)

    def _send(
        self, kind: Kind, command: Vector, motion: Vector, decision: Decision | None = None
    ) -> None:
        now = self.inputs.clock()  # before a mux can echo the command
        self.send_command(command)
        self._record(now, kind, command, motion, decision)

    def _record(
        self,
        now: float,
        kind: Kind,
        command: Vector,
        motion: Vector,
        decision: Decision | None = None,
    ) -> None:
        before = self.step
        episode = decision.arrival.episode if decision else before.episode if before else 0
        if decision:
            self.frame_age = time.monotonic() - decision.arrival.wall
        self.step = Step(
            episode=episode,
            number=before.number + 1 + self.skipped if before and before.episode == episode else 0,
            kind=Kind.SHADOW if decision and self.inputs.config.safety.shadow else kind,
            last=decision.arrival.last if decision else kind is Kind.STOP,
            stamp=max(time.time_ns() // 1000, before.stamp + 1 if before else 0),
            has_frame=decision is not None,
            frame_age=self.frame_age if decision else 0.0,
            camera_stamp=stamp_of(decision.arrival.message) if decision else 0,
            version=self.pilot.version,
            noise=self.pilot.noise,
            command=tuple(command.tolist()),
            motion=tuple(self.inputs.motion(self.sent[0], now, self.sent[1]).tolist()),
            readings=decision.seen.readings if decision else (),
        )
        self.sent, self.skipped = (now, motion), 0
        self.unseen.append(self.sent)
        self.ticks += 1
        self.missed += kind in (Kind.HURRIED, Kind.REPEATED)
        self.send_step(self.step, decision.seen.frame if decision else None)
