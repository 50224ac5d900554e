"""The controller's diagnostics: its figures, and the likeliest cause of any trouble."""

import time
from typing import TYPE_CHECKING, Any

from planet_ros.nodes.graph import unconnected

if TYPE_CHECKING:
    from planet_ros.nodes.controller import Controller


class Health:
    def __init__(self, node: "Controller") -> None:
        self.node = node
        self.counted = (time.monotonic(), 0, 0)  # ticks and missed ones, at the last call

    def status(self) -> tuple[str, dict[str, Any]]:
        node = self.node
        driver, swapper, agent = node.driver, node.swapper, node.pilot.agent
        before, self.counted = self.counted, (time.monotonic(), driver.ticks, driver.missed)
        seconds, ticks, missed = (new - old for old, new in zip(before, self.counted, strict=True))
        figures = {
            "active": bool(node.activation),
            "rate_hz": round(ticks / seconds, 1),
            "model_version": node.pilot.version,
            "swaps": swapper.swaps,
            "swaps_paused": swapper.paused,
            "refused_weights": swapper.refused,
            "ticks": driver.ticks,
            "missed_ticks": driver.missed,
            "refused_frames": driver.bad_frames,
            "plan_ms": round(1e3 * driver.plan_seconds, 2),
            "frame_age_ms": round(1e3 * driver.frame_age, 2),
            "surprise_nats": round(agent.surprise, 2) if agent else 0,
        }
        problems = (self._problem(bool(missed)), swapper.problem, node.viewer.problem)
        return ". ".join(filter(None, problems)), figures

    def _problem(self, missing_ticks: bool) -> str:
        node = self.node
        loop, driver = node.loop, node.driver
        # Before its first episode and after its last, the bridge is meant to be silent.
        if node.simulated and not (loop and driver.step and not driver.step.last):
            return driver.problem
        if problem := node.senses.problem() or (driver.problem if loop else ""):
            return problem
        if loop and loop.clock_upset:
            return "/clock stands still, so the robot is stopped; check use_sim_time"
        if missing_ticks or (loop and loop.stops and not loop.moving):
            return (
                "missing ticks: frames are late, or plans overrun control.budget; check the "
                "camera's rate, raise the budget or lower planner.candidates"
            )
        if node.config.safety.shadow:
            return ""
        topic, kind = node.port.publisher.topic_name, node.config.command.type
        return node.unguarded() or unconnected(node, topic, [kind], "command.topic", True)
