"""What the controller says of itself: its state, its figures, and the cause of any trouble."""

import time
from collections.abc import Callable
from typing import Any

from planet_ros.control.checks import Response
from planet_ros.control.loop import OVERDUE, ControlLoop
from planet_ros.control.model_loader import ModelLoader
from planet_ros.control.state_machine import State

WINDOW_SECONDS = 0.9  # the least that a rate is measured over


class ControllerDiagnostics:
    def __init__(
        self,
        loop: ControlLoop,
        loader: ModelLoader,
        frame_loss: Callable[[], str],
        activate_command: str,
    ) -> None:
        self.loop, self.loader = loop, loader
        self.frame_loss, self.activate_command = frame_loss, activate_command
        self.counted = (time.monotonic(), 0, 0)  # ticks and missed ones, as the window began
        self.rate, self.slowness = 0.0, ""

    def fault(self) -> str:
        """What has stopped the robot, until a person acts."""
        machine = self.loop.machine
        failure = machine.failure
        if failure and failure.response is Response.ESTOP:
            return failure.text
        if machine.destination is not State.LATCHED:
            return ""
        now = f". Now {failure.text}" if failure and failure.text != machine.cause else ""
        return f"{machine.cause}, then run {self.activate_command}{now}"

    def status(self) -> tuple[str, dict[str, Any]]:
        loop, loader = self.loop, self.loader
        machine, pipeline, agent = loop.machine, loop.pipeline, loop.pipeline.policy.agent
        self._measure()
        failure = machine.failure
        figures = {
            "state": machine.state,
            "failed_check": failure.name if failure else "",
            "active": machine.active,
            "stops": machine.stops,
            "rate_hz": round(self.rate, 1),
            "model_version": pipeline.policy.version,
            "swaps": loader.swaps,
            "swaps_paused": loader.paused,
            "refused_weights": loader.refused,
            "ticks": pipeline.ticks,
            "missed_ticks": pipeline.missed,
            "refused_frames": loop.refused_frames,
            "plan_ms": round(1e3 * pipeline.plan_seconds, 2),
            "frame_age_ms": round(1e3 * pipeline.frame_age, 2),
            "surprise_nats": round(agent.surprise, 2) if agent else 0,
        }
        problem = failure.text if failure else self.slowness
        if machine.state is State.YIELDING:
            problem = f"yielding: {machine.cause}"
        elif problem == OVERDUE and loop.sensors.config.sim.task and not pipeline.in_episode:
            problem = ""  # between episodes, the bridge is meant to be silent
        return ". ".join(filter(None, (problem, loader.problem))), figures

    def _measure(self) -> None:
        now = (time.monotonic(), self.loop.pipeline.ticks, self.loop.pipeline.missed)
        seconds, ticks, missed = (new - old for old, new in zip(self.counted, now, strict=True))
        if seconds < WINDOW_SECONDS:
            return
        self.counted, self.rate, self.slowness = now, ticks / seconds, self.frame_loss()
        if missed and not self.slowness:
            self.slowness = self.loop.refusal or (
                "missing ticks: frames are late, or plans overrun control.budget; check the "
                "camera's rate, raise the budget or lower planner.candidates"
            )
