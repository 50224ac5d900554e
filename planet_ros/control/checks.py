"""Every reason not to move, in one list. Activation, the tick and the diagnostics all read it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from planet_ros.control.estop import EStop
from planet_ros.control.sensors import SensorCache
from planet_ros.robot.limiter import Limiter


class Response(IntEnum):
    """What an active controller does about a failed check. Each of them refuses activation."""

    CARRY_ON = 0
    WAIT = 1  # stop, and go on if it is over soon
    YIELD = 2  # leave the robot to whoever else is commanding it
    LATCH = 3  # stop until a person activates again
    ESTOP = 4  # the same, and also while someone else is driving


class Check(NamedTuple):
    name: str
    response: Response
    problem: Callable[[], str]  # the cause and the fix, or empty. The tick calls it, so it is quick


class Failure(NamedTuple):
    name: str
    response: Response
    text: str


@dataclass
class Reports:
    """Findings that take too long for a tick. Each is written by one thread, and empty if fine."""

    # By the node, from ROS's graph and its topics.
    twin: str = ""
    links: str = ""
    estop_link: str = ""
    watchdog_trip: str = ""
    # By the thread that watches the cameras.
    picture: str = ""
    picture_size: str = ""
    unfamiliar: str = ""
    # By the thread that plans.
    model: str = ""
    # By the thread that publishes.
    plan: str = ""
    clock: str = ""
    stall: str = ""
    # By a thread as it dies.
    crash: str = ""


def safety_checks(
    sensors: SensorCache, estop: EStop, limiter: Limiter, reports: Reports
) -> list[Check]:
    """Within one response, a cause comes before the failures that it brings about."""

    def strayed() -> str:
        if not (joint := limiter.strayed(sensors.measured(), sensors.applied_command())):
            return ""
        return (
            f"{joint} is far from its command; check for a blocked or moved joint, or set "
            "command.applied_topic"
        )

    return [
        Check("estop", Response.ESTOP, estop.problem),
        Check("estop_link", Response.LATCH, lambda: reports.estop_link or estop.silence()),
        Check("crash", Response.LATCH, lambda: reports.crash),
        Check("stall", Response.LATCH, lambda: reports.stall),
        Check("watchdog_trip", Response.LATCH, lambda: reports.watchdog_trip),
        Check("joint_readings", Response.LATCH, sensors.implausible_joints),
        Check("joint_tracking", Response.LATCH, strayed),
        Check("picture_size", Response.LATCH, lambda: reports.picture_size),
        Check("applied_echo", Response.LATCH, sensors.unechoed),
        Check("other_driver", Response.YIELD, sensors.other_driver),
        Check("model", Response.WAIT, lambda: reports.model),
        Check("links", Response.WAIT, lambda: reports.links),
        Check("clock", Response.WAIT, lambda: reports.clock),
        Check("delay", Response.WAIT, sensors.delayed),
        Check("freshness", Response.WAIT, sensors.stale),
        Check("applied_commands", Response.WAIT, sensors.unreadable),
        Check("picture", Response.WAIT, lambda: reports.picture),
        Check("unfamiliar", Response.WAIT, lambda: reports.unfamiliar),
        Check("plan", Response.WAIT, lambda: reports.plan),
        Check("twin", Response.CARRY_ON, lambda: reports.twin),
    ]


def worst_failure(checks: list[Check]) -> Failure | None:
    """The first failure of those with the strongest response."""
    worst = None
    for name, response, problem in checks:
        if (worst is None or response > worst.response) and (text := problem()):
            worst = Failure(name, response, text)
    return worst
