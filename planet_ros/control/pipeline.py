"""From a camera message to a command and its step record."""

import math
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from planet_ros.control.exploration import ExplorationPolicy
from planet_ros.control.sensors import Snapshot
from planet_ros.control.state_machine import State, StateMachine
from planet_ros.robot.commands import Vector
from planet_ros.robot.limiter import Limits
from planet_ros.robot.observation import Observation
from planet_ros.robot.records import CommandSource, Step, stamp_of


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
    source: CommandSource


class ControlPipeline:
    """`think` belongs to the thread that plans. The other methods need the loop's lock."""

    def __init__(
        self,
        policy: ExplorationPolicy,
        machine: StateMachine,
        send_step: Callable[[Step, Observation | None], None],
    ) -> None:
        self.policy, self.machine, self.send_step = policy, machine, send_step
        self.sensors = machine.sensors
        # A tick's time, and the motion that it sent: None if it left the robot to someone else.
        self.sent: tuple[float, Vector | None] = (self.sensors.clock(), None)
        self.unseen: deque[tuple[float, Vector | None]] = deque(maxlen=100)  # since the last frame
        self.believed: int | None = None  # the episode that the policy's belief is about
        self.step: Step | None = None
        self.plan_seconds = self.frame_age = 0.0
        self.ticks = self.missed = self.skipped = 0

    @property
    def in_episode(self) -> bool:
        return self.step is not None and not self.step.last

    def think(
        self, arrival: Arrival, limits: Limits | None = None, deadline: float = math.inf
    ) -> Decision:
        """`deadline` is on `time.monotonic`. A frame that cannot be used is a `PlanetError`."""
        began = time.monotonic()
        config = (self.policy.agent or self.sensors).config
        seen = self.sensors.observe(arrival.message, arrival.others, config)
        ticks = [self.unseen.popleft() for _ in range(len(self.unseen))]
        if arrival.episode != self.believed or not self.in_episode:
            self.policy.begin(arrival.episode)
            self.believed, ticks = arrival.episode, []
        ends = [*(start for start, _ in ticks[1:]), self.sensors.clock()]
        got = [
            np.nan_to_num(self.sensors.motion(start, end, motion), posinf=0, neginf=0)
            for (start, motion), end in zip(ticks, ends, strict=False)
        ]
        motion, source = self.policy.decide(seen, got, deadline, limits)
        self.plan_seconds = time.monotonic() - began
        return Decision(arrival, seen, motion, source)

    def act(self, decision: Decision | None) -> None:
        """One tick. With no new plan it holds the last command, unless its episode is over."""
        if not decision and not self.in_episode:
            return
        now = self.sensors.clock()  # before a mux can echo the command
        source = decision.source if decision else CommandSource.REPEATED
        if sent := self.machine.drive(decision.motion if decision else None):
            shadow = decision and self.sensors.config.safety.shadow
            self._record(now, CommandSource.SHADOW if shadow else source, *sent, decision)
        elif self.machine.state is State.YIELDING:
            theirs = self.sensors.last_command()
            self._record(now, CommandSource.SHADOW, theirs, None, decision)
        else:
            return
        self.missed += source in (CommandSource.HURRIED, CommandSource.REPEATED)

    def skip(self, ticks: int) -> None:
        """Ticks that a stall swallowed. They leave a gap in the step numbers."""
        self.missed, self.skipped = self.missed + ticks, self.skipped + ticks

    def end_episode(self) -> None:
        if self.step and not self.step.last:
            held = self.machine.limiter.last
            command = np.array(self.step.command) if held is None else held
            self._record(self.sensors.clock(), CommandSource.STOP, command, self.policy.scale.still)

    def _record(
        self,
        now: float,
        source: CommandSource,
        command: Vector,
        motion: Vector | None,
        decision: Decision | None = None,
    ) -> None:
        before = self.step
        episode = decision.arrival.episode if decision else before.episode if before else 0
        if decision:
            self.frame_age = time.monotonic() - decision.arrival.wall
        self.step = Step(
            episode=episode,
            number=before.number + 1 + self.skipped if before and before.episode == episode else 0,
            source=source,
            last=decision.arrival.last if decision else source is CommandSource.STOP,
            stamp=max(time.time_ns() // 1000, before.stamp + 1 if before else 0),
            has_frame=decision is not None,
            frame_age=self.frame_age if decision else 0.0,
            camera_stamp=stamp_of(decision.arrival.message) if decision else 0,
            version=self.policy.version,
            noise=self.policy.noise,
            command=tuple(command.tolist()),
            motion=tuple(self._motion_until(now).tolist()),
            readings=decision.seen.readings if decision else (),
        )
        self.sent, self.skipped = (now, motion), 0
        self.unseen.append(self.sent)
        self.ticks += 1
        self.send_step(self.step, decision.seen if decision else None)

    def _motion_until(self, now: float) -> Vector:
        if not self.in_episode:
            return self.policy.scale.still
        return self.sensors.motion(self.sent[0], now, self.sent[1])
