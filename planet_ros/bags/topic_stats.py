"""What a bag holds, topic by topic, found by reading every message."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from planet_ros.bags.find import Bag
from planet_ros.bags.messages import IMAGES, JOINT_STATE, ODOMETRY, Message
from planet_ros.bags.pictures import PictureStream
from planet_ros.bags.traces import BAG_SECONDS, Trace
from planet_ros.config.interfaces import TOPICS, is_named
from planet_ros.config.robot import QUANTITIES, Camera, is_array
from planet_ros.errors import PlanetError
from planet_ros.robot.fields import field_names, leaves
from planet_ros.robot.images import read_picture
from planet_ros.robot.video import VideoFrame

MOST_BYTES = 2048  # a longer message is no command, unless it is a trajectory
TRACED_SECONDS = 300.0  # of the recordings, in which commands are compared with measurements
LEAST_INTERVAL = 0.015  # seconds between the measurements that are looked at
JOINT_STATES = 200
GAP = 3  # usual intervals without a message
# Packages that hold no command and no button, apart from these types.
IGNORED = (
    "sensor_msgs",
    "nav_msgs",
    "tf2_msgs",
    "rcl_interfaces",
    "rosgraph_msgs",
    "rosbag2_",
    "diagnostic_msgs",
    "visualization_msgs",
    "statistics_msgs",
    "lifecycle_msgs",
)
JOY = "sensor_msgs/msg/Joy"
TRACED = (JOINT_STATE, ODOMETRY, JOY)


@dataclass
class TopicStats:
    type: str
    ours: bool  # one of the nodes' own, so its arrays are records, not commands
    count: int = 0
    intervals: "array[float]" = field(default_factory=lambda: array("f"))  # in seconds
    picture: str = ""  # size and encoding of the first image, or why there is none
    stream: PictureStream | None = field(default_factory=PictureStream)  # until there is one
    problem: str = ""  # why its messages cannot be read
    traces: dict[str, Trace] = field(default_factory=dict)  # of each number, by its field
    texts: dict[str, str] = field(default_factory=dict)  # each string's first value
    frame_id: str = ""
    joint_states: list[tuple[float, Any]] = field(default_factory=list)  # the first, with times
    looked: dict[int, float] = field(default_factory=dict)  # by size, which tells sources apart

    def add(self, time: float, message: Message, sample: bool) -> None:
        self.count += 1
        if self.type in IMAGES:
            self._look(message)
        elif self._wanted(time, message):
            try:
                self._trace(time, message.parse(), sample)
            except PlanetError as error:
                self.problem = str(error)

    def _wanted(self, time: float, message: Message) -> bool:
        size, trajectory = len(message.data), self.type.endswith("/JointTrajectory")
        if self.type not in TRACED:
            small = size < MOST_BYTES or trajectory
            return small and not self.ours and not self.type.startswith(IGNORED)
        if self.type == JOINT_STATE and len(self.joint_states) < JOINT_STATES:
            return True
        if self.type != JOY and abs(time - self.looked.get(size, -1)) < LEAST_INTERVAL:
            return False
        self.looked[size] = time
        return True

    def _trace(self, time: float, content: Any, sample: bool) -> None:
        if self.type == JOINT_STATE and len(self.joint_states) < JOINT_STATES:
            self.joint_states.append((time, content))
        if self.type == JOINT_STATE and len(content.position) > 1 and not content.position.any():
            return  # from a publisher that knows nothing, which would hide what the joints did
        self.frame_id = getattr(getattr(content, "header", None), "frame_id", "")
        for delay, name, value in _values(self.type, content):
            if isinstance(value, str):
                self.texts.setdefault(name, value)
            elif name in self.traces or len(self.traces) < MOST_BYTES // 8:
                self.traces.setdefault(name, Trace()).add(time + delay, float(value), sample)

    def _look(self, message: Message) -> None:
        if self.stream and (pending := self.stream.add(message)):
            try:
                image = pending()
                height, width, _ = read_picture(image, Camera()).pixels.shape
            except PlanetError as error:
                self.picture = self.picture or str(error)
                return
            if isinstance(image, VideoFrame):
                form = self.stream.video.codec.name if self.stream.video else ""
            else:
                form = image.encoding if hasattr(image, "encoding") else image.format
            self.picture, self.stream = f"{width}x{height} {form}".strip(), None

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return {name: (each.low, each.high) for name, each in self.traces.items() if each.levels}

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

    traced = 0.0
    for number, bag in enumerate(bags):
        last: dict[str, int] = {}
        first, seconds = None, 0.0
        for message in bag.read(note):
            first = message.received if first is None else first
            topic, seconds = topics[message.topic], (message.received - first) / 1e9
            topic.add(number * BAG_SECONDS + seconds, message, traced + seconds < TRACED_SECONDS)
            if message.received >= last.get(message.topic, np.inf):
                topic.intervals.append((message.received - last[message.topic]) / 1e9)
            last[message.topic] = message.received
        traced += seconds
    return topics


def _values(kind: str, message: Any) -> Iterator[tuple[float, str, Any]]:
    """Each value, with the seconds until it is due and its name in a config's `fields`."""
    if kind == JOINT_STATE:
        for quantity in QUANTITIES:
            for joint, value in zip(message.name, getattr(message, quantity), strict=False):
                yield 0, f"{quantity}.{joint}", value
    elif kind.endswith("/JointTrajectory"):
        for point in message.points:
            due = point.time_from_start.sec + point.time_from_start.nanosec / 1e9
            for joint, value in zip(message.joint_names, point.positions, strict=False):
                yield due, joint, value
    elif is_array(kind):
        yield from ((0, f"value{index}", value) for index, value in enumerate(message.data))
    else:
        names = field_names(message)
        if kind == ODOMETRY:
            message = message.twist.twist
        elif len(names) == 2 and names[0] == "header":  # as `locate` lets a path leave that out
            inner = getattr(message, names[1])
            message = inner if hasattr(inner, "__msgtype__") else message
        yield from ((0, path, value) for path, value in leaves(message))
