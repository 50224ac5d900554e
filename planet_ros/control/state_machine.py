"""Decides whether the robot may move, and sends every command. It knows no ROS and no threads."""

import math
import secrets
import time
from collections.abc import Callable
from enum import StrEnum

import numpy as np

from planet_ros.config import Config
from planet_ros.control.checks import Check, Failure, Response, worst_failure
from planet_ros.control.sensors import SensorCache
from planet_ros.robot.commands import Vector
from planet_ros.robot.limiter import Limiter, Limits
from planet_ros.robot.records import BEAT_SECONDS

RESUME_SECONDS = 3.0  # after a longer wait, nobody expects the robot to start by itself


class State(StrEnum):
    INACTIVE = "inactive"
    WAITING = "waiting"  # active, and at rest until the checks pass and there is a plan
    DRIVING = "driving"
    YIELDING = "yielding"  # someone else commands the robot, and what it gets is recorded
    STOPPING = "stopping"  # the stop command is being repeated, on the way to another state
    LATCHED = "latched"  # inactive because of a fault


ACTIVE = (State.WAITING, State.DRIVING, State.YIELDING)


class StateMachine:
    """The one owner of the control state and the limiter. Call `update` many times a second."""

    def __init__(
        self,
        config: Config,
        sensors: SensorCache,
        limiter: Limiter,
        checks: list[Check],
        send: Callable[[Vector], None],
        listen: Callable[[], None] = lambda: None,
        wall: Callable[[], float] = time.monotonic,
    ) -> None:
        """`listen` brings the `sensors` up to date with what others have commanded."""
        self.sensors, self.limiter, self.checks = sensors, limiter, checks
        self.send, self.listen, self.wall = send, listen, wall
        self.stop_seconds = config.safety.stop_seconds
        harmless = config.sim.task or config.safety.shadow  # so it may go on after any wait
        self.patience = math.inf if harmless else max(RESUME_SECONDS, 3 / config.rate)
        self.destination = State.INACTIVE  # the state, or the one that follows the stop
        self.since = wall()  # when that was entered, or someone else last drove
        self.stop_until = self.stopped_at = -math.inf
        self.failure: Failure | None = None  # at the last update
        self.cause = ""  # of the last departure from driving
        self.activation = 0  # a new number each time
        self.stops = 0

    @property
    def state(self) -> State:
        return State.STOPPING if self.stop_until > -math.inf else self.destination

    @property
    def active(self) -> bool:
        return self.destination in ACTIVE

    @property
    def guarded(self) -> bool:
        """Whether the robot would need a stop if this process died now."""
        return self.state in (State.WAITING, State.DRIVING, State.STOPPING)

    def activate(self) -> str:
        """A person's wish to start. Returns why not, or nothing."""
        if self.active:
            return "it is active already"
        self.failure = worst_failure(self.checks)
        if self.failure:
            return self.failure.text
        self.activation, self.cause = 1 + secrets.randbits(31), ""
        if not self.guarded:
            self.limiter.start_from(None)
        self._enter(State.WAITING)
        return ""

    def deactivate(self) -> None:
        """A person's wish to stop. It also acknowledges a fault."""
        self._halt(State.INACTIVE, "")

    def update(self) -> None:
        """Run the checks, act on the worst failure, and repeat the stop command while it is due."""
        self.listen()
        now, self.failure = self.wall(), worst_failure(self.checks)
        response, text = self.failure[1:] if self.failure else (Response.CARRY_ON, "")
        if self.sensors.other_driver() and response is not Response.ESTOP:
            self._let_go()
        if self.active and response >= Response.LATCH:
            self._halt(State.LATCHED, text, always=response is Response.ESTOP)
        elif self.active and response is Response.YIELD:
            self.cause = text
            self._enter(State.YIELDING)
        elif self.destination is State.DRIVING and response is Response.WAIT:
            self._halt(State.WAITING, text)
        elif self.active and self.destination is not State.DRIVING:
            self._keep_waiting(now, text if response is Response.WAIT else "")
        if self.state is State.STOPPING and now >= self.stop_until:
            self.stop_until = -math.inf  # and no more stops, so that a mux lets teleop through
        elif self.state is State.STOPPING and now - self.stopped_at >= BEAT_SECONDS / 2:
            self._send_stop()  # again, in case one is lost
        if not self.guarded:
            self.limiter.start_from(None)  # a person may move the arm now
        self.sensors.commanding = self.limiter.last is not None

    def limits(self) -> Limits | None:
        """What the limiter will allow at the next tick."""
        return self.limiter.limits(self.sensors.measured(), self.sensors.applied_command())

    def drive(self, motion: Vector | None) -> tuple[Vector, Vector] | None:
        """Send a motion, or with None hold the last command, if the checks allow it now.

        Returns the command, and the motion that it amounts to.
        """
        self.update()
        blocked = self.failure is not None and self.failure.response is not Response.CARRY_ON
        if blocked or self.destination not in (State.WAITING, State.DRIVING):
            return None
        if motion is None and self.destination is State.DRIVING:
            motion = self.limiter.holding()
        if motion is None:
            return None
        sent = self.limiter.move(motion, self.sensors.measured(), self.sensors.applied_command())
        if sent is None:
            self._halt(State.WAITING, "no command is safe to send; check the joints' positions")
            return None
        self.stop_until, self.sensors.commanding = -math.inf, True
        if self.destination is not State.DRIVING:
            self._enter(State.DRIVING)
        self._send(sent[0])
        return sent

    def _keep_waiting(self, now: float, problem: str) -> None:
        if self.destination is State.WAITING:
            self.cause = problem or self.cause
        if now - self.since > self.patience:
            self._halt(State.LATCHED, self.cause or "no plan came; check the camera")

    def _let_go(self) -> None:
        """Send nothing more. But the robot must not be left with a motion of ours."""
        if self.guarded:
            self._send(self.sensors.parting_stop())
        self.stop_until = -math.inf
        self.limiter.start_from(None)
        if self.destination is State.DRIVING:
            self._enter(State.YIELDING)

    def _enter(self, state: State) -> None:
        self.destination, self.since = state, self.wall()

    def _halt(self, state: State, cause: str, always: bool = False) -> None:
        moving, self.cause = self.destination is State.DRIVING, cause
        if state is not self.destination:
            self._enter(state)
        if moving or always:
            self.stops += 1
            self.stop_until, self.stopped_at = self.wall() + self.stop_seconds, -math.inf
            self._send_stop()

    def _send_stop(self) -> None:
        now = self.wall()
        command = self.limiter.stop(self.sensors.measured(), now - self.stopped_at)
        self.stopped_at = now
        if command is not None:
            self._send(command)

    def _send(self, command: Vector) -> None:
        self.sensors.add_own(command, self.state is State.DRIVING)
        if not np.isnan(command).all():
            self.send(command)
