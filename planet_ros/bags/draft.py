"""A first config for the robot in a bag."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from planet_ros.bags.draft_commands import DraftedCommand, find_commands
from planet_ros.bags.messages import FLOATS, IMAGES, JOINT_STATE
from planet_ros.bags.topic_stats import JOY, TopicStats
from planet_ros.config import Settings
from planet_ros.config.message_types import short_type
from planet_ros.config.section import NAME
from planet_ros.config.settings import CHOOSE

RATE = 10.0  # commands per second, if the camera can keep up
MOST_INPUTS = 8  # cameras, and commands
TRANSPORT = r"/(compressed|compressedDepth|ffmpeg|foxglove|h264|h265|theora|zstd)$"
NOT_SUCCESS = r"stop|emergency|bump|fault|error|lock|enable"


@dataclass
class Draft:
    settings: Settings = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)  # by setting
    remarks: list[str] = field(default_factory=list)

    def for_counting(self) -> Settings:
        """Settings that can be built, with each open choice at a value that moves no robot."""
        settings = {key: value for key, value in self.settings.items() if value != CHOOSE}
        for key in self.settings.keys() - settings.keys():
            section, _, name = key.rpartition(".")
            if name == "mode":
                for of_positions in ("speed", "gripping"):
                    settings.pop(f"{section}.{of_positions}", None)
                settings[key] = "velocity"
                settings[f"{section}.low"] = [min(x, 0) for x in settings[f"{section}.low"]]
                settings[f"{section}.high"] = [max(x, 0) for x in settings[f"{section}.high"]]
        return settings

    def as_text(self) -> str:
        """A config file. What a bag cannot tell, and a guess would make unsafe, is left open."""
        lines = ["# Drafted by `planet inspect`. Check it before you drive."]
        for key, value in self.settings.items():
            if value != "":
                note = f"  # {self.notes[key]}" if key in self.notes else ""
                lines.append(f"{key}: {_flow(value)}{note}")
        return "\n".join([*lines, *(f"# {each}" for each in self.remarks)]) + "\n"


def draft(topics: Mapping[str, TopicStats]) -> Draft | None:
    """None unless the bag has a camera and commands."""
    usable = (
        n for n, e in topics.items() if e.count and not e.ours and re.fullmatch(f"/?{NAME}", n)
    )
    topics, result = {name: topics[name] for name in usable}, Draft()
    if not (cameras := _cameras(topics)):
        return None
    result.settings["rate"] = rate = min(RATE, round(topics[cameras[0]].rate, 1) or RATE)
    commands, others = find_commands(topics, rate)
    if not commands:
        return None
    _add_cameras(result, cameras, topics, rate)
    _add_commands(result, commands[:MOST_INPUTS], topics)
    for name in [*others, *(each.name for each in commands[MOST_INPUTS:])]:
        result.remarks.append(f"{name} may be a command too, or a mux's input; it is left out.")
    driven = {each.name for each in commands}
    _add_task(result, {name: each for name, each in topics.items() if name not in driven})
    return result


def _cameras(topics: Mapping[str, TopicStats]) -> list[str]:
    """The main one first. image_transport may offer one camera on several topics."""

    def rank(name: str) -> tuple[Any, ...]:
        each, colour = topics[name], "color" in name or "rgb" in name
        depth = re.search("depth|16UC|32FC", name + each.picture, re.IGNORECASE)
        return each.stream is None, not depth, not re.search("wrist|hand", name), colour, each.count

    found = sorted((name for name, each in topics.items() if each.type in IMAGES), key=rank)
    return sorted({re.sub(TRANSPORT, "", name): name for name in found}.values(), key=rank)[::-1]


def _add_cameras(
    result: Draft, cameras: list[str], topics: Mapping[str, TopicStats], rate: float
) -> None:
    for index, name in enumerate(cameras):
        each = topics[name]
        if index and (each.stream or each.rate < rate / 2 or index >= MOST_INPUTS):
            result.remarks.append(
                f"The camera {name} is left out: it is unreadable, slow or one too many."
            )
            continue
        section = _section("extra_cameras", name, result.settings) if index else "camera"
        result.settings |= {
            f"{section}.topic": _rooted(name),
            f"{section}.type": short_type(each.type),
        }
        if "mono16" in each.picture and "depth" in name.lower():
            result.settings[f"{section}.encoding"] = "16UC1"
            result.notes[f"{section}.encoding"] = "taken for depth in millimetres, by its name"


def _add_commands(
    result: Draft, commands: list[DraftedCommand], topics: Mapping[str, TopicStats]
) -> None:
    joints: dict[str, list[str]] = {}
    for index, command in enumerate(commands):
        section = _section("extra_commands", command.name, result.settings) if index else "command"
        result.settings |= {f"{section}.{key}": value for key, value in command.settings.items()}
        result.notes |= {f"{section}.{key}": note for key, note in command.notes.items()}
        for topic, joint in sorted(command.drives) if "joints_topic" in command.settings else ():
            joints.setdefault(topic, []).append(f"position.{joint}")
    for name, each in topics.items():  # a LeRobot dataset says what its policy should get
        if name == "/observation/state":
            joints[name] = [key for key in each.traces if key.startswith("position.")]
    for topic, fields in joints.items():
        if fields := [name for name in fields if name in topics[topic].traces]:
            section = _section("state", topic, result.settings)
            result.settings[f"{section}.topic"] = _rooted(topic)
            if topics[topic].type != JOINT_STATE:
                result.settings[f"{section}.type"] = short_type(topics[topic].type)
            result.settings[f"{section}.fields"] = fields


def _add_task(result: Draft, topics: Mapping[str, TopicStats]) -> None:
    rewards = [name for name, each in topics.items() if each.type in FLOATS and "reward" in name]
    buttons = []
    for name, each in topics.items():
        pressed = [key for key, trace in each.traces.items() if trace.high > 0]
        if each.type == JOY:
            numbers = (re.fullmatch(r"buttons\[(\d+)\]", key) for key in pressed)
            buttons += [f"{_rooted(name)}:{found[1]}" for found in numbers if found]
        elif each.type.endswith("/Empty") or (each.type.endswith("/Bool") and pressed):
            buttons += [] if re.search(NOT_SUCCESS, name) else [_rooted(name)]
    # Any other button may be a dead man's switch, which only its user can know.
    meant = [name for name in buttons if "success" in name][: not rewards]
    result.settings["reward.topic"] = _rooted(rewards[0]) if rewards else ""
    if meant:
        result.settings["reward.button"] = meant[0]
        result.notes["reward.button"] = "each press earns a reward"
    if offered := [name for name in buttons if name not in meant]:
        result.remarks.append("If presses of a button mark success, name it:")
        result.remarks += [f"reward.button: {name}" for name in offered]
    if not rewards and not meant:
        result.remarks += [
            "The bag has no reward topic. State the task with a function of recorded topics:",
            "reward.function: reward.py:reward",
            "reward.inputs: [/odom]",
        ]


def _section(group: str, topic: str, settings: Settings) -> str:
    """Named after the topic's first word that says something."""
    plain = r"observation|images?|image_raw|compressed|cmd|commands?|video"
    words = [word for word in topic.split("/") if word and not re.fullmatch(plain, word)]
    options = [
        *("_".join(words[:count]) for count in range(1, len(words) + 1)),
        f"n{len(settings)}",
    ]
    return next(f"{group}.{each}" for each in options if f"{group}.{each}.topic" not in settings)


def _rooted(topic: str) -> str:
    return "/" + topic.lstrip("/")


def _flow(value: Any) -> str:
    return yaml.safe_dump([value], default_flow_style=True, width=2**30).strip()[1:-1]
