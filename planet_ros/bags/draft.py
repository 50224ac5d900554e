"""A first config for the robot in a bag."""

from collections.abc import Collection, Mapping
from typing import Any

import yaml

from planet_ros.bags.messages import ARRAYS, COMMANDS, FLOATS, IMAGES
from planet_ros.bags.topic_stats import TopicStats
from planet_ros.config import Settings

RATE = 10.0  # commands per second, if the camera can keep up
SPEED = 0.25  # of a joint's recorded range, per second


def draft(topics: Mapping[str, TopicStats]) -> Settings:
    """Empty unless the bag has a camera and commands."""

    def best(kinds: Collection[str], *hints: str) -> str:
        found = [
            (any(hint in name for hint in hints), "16UC" not in each.picture, each.count, name)
            for name, each in topics.items()
            if each.type in kinds and each.count and not each.ours
        ]
        return max(found)[-1] if found else ""

    camera, driven = best(IMAGES, "color", "rgb"), best(COMMANDS, "cmd", "command", "trajectory")
    if not camera or not driven:
        return {}
    kind, ranges = topics[driven].type, topics[driven].ranges
    if "Twist" in kind:
        ranges = {name: ends for name, ends in ranges.items() if any(ends)}
    positions = kind.endswith("JointTrajectory")
    if "Twist" in kind:  # an array may hold positions, whose limits must stay as recorded
        ranges = {name: (min(low, 0.0), max(high, 0.0)) for name, (low, high) in ranges.items()}
    ranges = {name: (low, max(high, low + 1e-3)) for name, (low, high) in ranges.items()}
    reward = best(FLOATS, "reward")
    settings = {
        "rate": min(RATE, round(topics[camera].rate, 1) or RATE),
        "camera.topic": "/" + camera.lstrip("/"),
        "camera.type": topics[camera].type.rpartition("/")[2],
        "command.topic": "/" + driven.lstrip("/"),
        "command.type": kind.rpartition("/")[2],
        "command.fields": list(ranges),
        "command.low": [round(low, 4) for low, _ in ranges.values()],
        "command.high": [round(high, 4) for _, high in ranges.values()],
        "reward.topic": "/" + reward.lstrip("/") if "reward" in reward else "",
    }
    if positions:
        settings["command.speed"] = [round(SPEED * (b - a), 4) for a, b in ranges.values()]
    return settings if ranges else {}


def for_counting(settings: Settings) -> Settings:
    """A draft that can be built. An array's mode is not known, so its values pass as velocities."""
    if f"std_msgs/msg/{settings['command.type']}" not in ARRAYS:
        return settings
    return settings | {
        "command.mode": "velocity",
        "command.low": [min(low, 0) for low in settings["command.low"]],
        "command.high": [max(high, 0) for high in settings["command.high"]],
    }


def as_text(settings: Settings) -> str:
    """A config file. What a bag cannot tell, and a wrong guess would make unsafe, is left open."""
    recorded = "as recorded, with zero" if "Twist" in settings["command.type"] else "as recorded"
    notes = {"command.high": f"{recorded}; these are also the limits on what is sent"}
    settings = dict(settings)
    if f"std_msgs/msg/{settings['command.type']}" in ARRAYS:
        settings["command.mode"] = "CHOOSE"
        notes["command.mode"] = (
            "velocity with zero in range, or position with joint names and command.speed"
        )
    if not settings["reward.topic"]:
        del settings["reward.topic"]
    lines = ["# Drafted by `planet inspect`. Check it before you drive."]
    for key, value in settings.items():
        lines.append(f"{key}: {_flow(value)}" + (f"  # {notes[key]}" if key in notes else ""))
    if "reward.topic" not in settings:
        lines += [
            "# The bag has no reward topic. State the task with a function of recorded topics:",
            "# reward.function: reward.py:reward",
            "# reward.inputs: [/odom]",
        ]
    return "\n".join(lines) + "\n"


def _flow(value: Any) -> str:
    return yaml.safe_dump([value], default_flow_style=True, width=2**30).strip()[1:-1]
