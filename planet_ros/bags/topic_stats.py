"""What a bag holds, topic by topic, found by reading every message."""

from array import array
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from planet_ros.bags.find import Bag
from planet_ros.bags.messages import ARRAYS, COMMANDS, IMAGES, JOINT_STATE, TWISTS, Message
from planet_ros.config.interfaces import TOPICS, is_named
from planet_ros.config.robot import TWIST_FIELDS
from planet_ros.errors import PlanetError
from planet_ros.robot import commands
from planet_ros.robot.images import decode

ARRAY_BYTES = 1024  # a longer array is no command
JOINT_STATES = 200
GAP = 3  # usual intervals without a message


@dataclass
class TopicStats:
    type: str
    ours: bool  # one of the nodes' own, so its arrays are records, not commands
    count: int = 0
    intervals: "array[float]" = field(default_factory=lambda: array("f"))  # in seconds
    picture: str = ""  # size and encoding of the first image, or why it cannot be used
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)  # of each command field
    joint_states: list[tuple[float, Any]] = field(default_factory=list)  # the first, with times

    def add(self, message: Message) -> None:
        self.count += 1
        with suppress(PlanetError):
            if self.type in IMAGES and not self.picture:
                self.picture = _describe_image(message)
            elif self.type == JOINT_STATE and len(self.joint_states) < JOINT_STATES:
                self.joint_states.append((message.received / 1e9, message.parse()))
            elif self.type in COMMANDS and (
                self.type not in ARRAYS or (not self.ours and len(message.data) < ARRAY_BYTES)
            ):
                self._add_command(message.parse())

    def _add_command(self, message: Any) -> None:
        names = TWIST_FIELDS if self.type in TWISTS else getattr(message, "joint_names", None)
        names = names or [f"value{index}" for index in range(len(getattr(message, "data", ())))]
        for point in commands.read(message, names):
            for name, value in zip(names, point.values, strict=True):
                if -np.inf < value < np.inf:
                    low, high = self.ranges.get(name, (value, value))
                    self.ranges[name] = float(min(low, value)), float(max(high, value))

    @property
    def rate(self) -> float:
        """Messages per second outside the gaps, or 0 if that cannot be said."""
        usual = self._split()[0]
        return float(1 / usual.mean()) if usual.any() else 0.0

    @property
    def gaps(self) -> list[float]:
        return [float(each) for each in self._split()[1]]

    def _split(self) -> tuple[Any, Any]:
        intervals = np.array(self.intervals)
        # Messages that come in bunches have a median of about zero, so go by a long interval.
        long = intervals > GAP * np.percentile(intervals, 80) if len(intervals) else intervals > 0
        return intervals[~long], intervals[long]


def topic_stats(bags: Iterable[Bag]) -> dict[str, TopicStats]:
    topics: dict[str, TopicStats] = {}

    def note(name: str, kind: str) -> bool:
        if name not in topics:
            topics[name] = TopicStats(kind, any(is_named(name, each.name) for each in TOPICS))
        return True

    for bag in bags:
        last: dict[str, int] = {}
        for message in bag.read(note):
            topic = topics[message.topic]
            topic.add(message)
            if message.received >= last.get(message.topic, np.inf):
                topic.intervals.append((message.received - last[message.topic]) / 1e9)
            last[message.topic] = message.received
    return topics


def _describe_image(message: Message) -> str:
    image = message.parse()
    try:
        height, width, _ = decode(image).shape
    except PlanetError as error:
        return str(error)
    return (
        f"{width}x{height} {image.encoding if hasattr(image, 'encoding') else image.format}".strip()
    )
