"""One pass over a bag: which of its topics are what, and which pairing applies."""

import json
from collections.abc import Collection, Iterator

from planet_ros.bags.find import Bag
from planet_ros.bags.messages import FLOATS, IMAGES, JOINT_STATE, ODOMETRY, Message
from planet_ros.bags.writer import ROBOT_KEY
from planet_ros.config import Config, describe_robot
from planet_ros.config.interfaces import (
    ARRAY,
    CLOCK,
    COMPRESSED,
    COUNT,
    EPISODE,
    FRAME,
    IMAGE,
    LARGE_FRAME,
    SCORE,
    STEP,
    is_named,
)
from planet_ros.dataset import rewards
from planet_ros.dataset.clock import SimClock, steady
from planet_ros.dataset.controller_bag import RecordedFrames, controller_rows
from planet_ros.dataset.pairing import Reward, Row
from planet_ros.dataset.recorded_commands import RecordedCommands
from planet_ros.dataset.series import Spool, TopicSeries
from planet_ros.dataset.teleop_bag import TeleopBag
from planet_ros.errors import PlanetError

RECORDS = {STEP: ARRAY, FRAME: IMAGE, LARGE_FRAME: COMPRESSED, SCORE: ARRAY}
REWARD_FIX = (
    "publish std_msgs/Float64 there, zeros included, or set reward.function; "
    "with reward.topic set to '' a world model trains alone"
)


class BagContents:
    """Every topic that the config needs, in a spool. Without `decode` it gives rewards only."""

    def __init__(self, bag: Bag, config: Config, spool: Spool, decode: bool = True) -> None:
        _check_robot(bag, config)
        self.bag, self.config, self.spool, self.decode = bag, config, spool, decode
        self.types: dict[str, str] = {}  # of every topic
        self.clock_topic = config.topic(CLOCK)
        self.clock: SimClock | None = None
        if not self._read():
            self.clock = SimClock(bag.read(self._is_clock))
            self._read()
        self.namespace = self._controller() if self.controllers else config.namespace
        for series in self.series.values():
            series.by_sending = bool(self.controllers)

    def _read(self) -> bool:
        """False if it must begin again, once the bag's `/clock` has been read."""
        self.teleop = TeleopBag(self.config, self.spool)
        self.series: dict[str, TopicSeries] = {}
        self.controllers: set[str] = set()  # their namespaces
        main, *extras = (self.config.topic(camera.topic) for camera in self.config.cameras)
        retime = self.clock and self.clock.runs and not self._has_steps and self.clock.retime
        for message in steady(self.bag.read(self._wanted)):
            topic = _rooted(message.topic)
            if topic == self.clock_topic and not self.clock and not self._has_steps:
                return False
            if retime:
                message = retime(message)
            if self.decode and topic == main and message.type in IMAGES and not self.controllers:
                self.teleop.see(message)
            if topic in (main, *extras) and not self._is_input(topic):
                message = message._replace(data=b"")  # too large to keep, so only its time is
            if topic not in self.series:
                self.series[topic] = TopicSeries(self.spool, message)
                space = topic.rpartition("/")[0]
                if {f"{space}/{STEP}", f"{space}/{FRAME}"} <= self.series.keys():
                    self.controllers.add(space)
            self.series[topic].add(message)
        self.teleop.see(None)
        return True

    @property
    def _has_steps(self) -> bool:
        """A controller has ticked by the right clock already."""
        return any(kind == ARRAY and is_named(topic, STEP) for topic, kind in self.types.items())

    def _is_clock(self, topic: str, kind: str) -> bool:
        self.types[_rooted(topic)] = kind
        return (_rooted(topic), kind) == (self.clock_topic, "rosgraph_msgs/msg/Clock")

    def _wanted(self, topic: str, kind: str) -> bool:
        if self._is_clock(topic, kind) and not self.clock:
            return True
        topic, config = _rooted(topic), self.config
        if self.decode and kind in (JOINT_STATE, ODOMETRY):  # as evidence
            return True
        names = [EPISODE, *(each.topic for each in config.cameras)]
        names += [each.topic for each in config.state_inputs]
        for command in config.commands:
            names += [command.applied_topic or command.topic, command.joints_topic]
        is_record = RECORDS.get(topic.rpartition("/")[2]) == kind
        return is_record or topic in map(config.topic, names) or self._is_input(topic)

    def _is_input(self, topic: str) -> bool:
        """Of the reward, in whichever namespace the bag's controller turns out to be."""
        return any(topic.endswith(_rooted(name)) for name in self.config.reward.topics)

    def rows(self) -> Iterator[Row]:
        if self.controllers:
            steps, frames = (self._series(name, "run.namespace") for name in (STEP, FRAME))
            large = self.series.get(self._full(LARGE_FRAME))
            return controller_rows(steps, RecordedFrames(frames, large, self.config), self.config)
        config = self.config
        self._series(config.camera.topic, "camera.topic", IMAGES)
        for camera in config.cameras[1:]:
            series = self._series(camera.topic, "the extra camera's topic", IMAGES)
            self.teleop.add_camera(camera, series, self._again(series.example.topic))
        state = {
            each.topic: self._series(each.topic, "the state input's topic")
            for each in config.state_inputs
        }
        resets = self.series.get(self._full(EPISODE))
        reports = [e for e in self.series.values() if e.example.type in (JOINT_STATE, ODOMETRY)]
        joints = [each for each in state.values() if each.example.type == JOINT_STATE]
        commands = []
        for channel in config.channels:
            section, command, _ = channel
            measured = self.series.get(self._full(command.joints_topic))
            if command.positions and measured and measured.example.type == JOINT_STATE:
                joints.append(measured)
            driven = command.applied_topic or command.topic
            # A gripper may have been left alone for a whole bag.
            idle = command.grips and command.joints and self._full(driven) not in self.series
            setting = f"{section}.topic or {section}.applied_topic"
            messages = None if idle else self._series(driven, setting)
            commands.append(RecordedCommands(channel, config.rate, messages, reports, measured))
        resets = resets if resets and resets.example.type == COUNT else None
        return self.teleop.rows(commands, resets, state, joints)

    def reward(self, function: rewards.Function | None) -> Reward:
        settings = self.config.reward
        if function:
            inputs = {name: self._series(name, "reward.inputs") for name in settings.inputs}
            return rewards.computed(function, inputs)
        if settings.button:
            topic, _, number = settings.button.partition(":")
            return rewards.pressed(self.series.get(self._full(topic)), number)
        if not settings.topic:
            return lambda *_: 0.0
        if self.controllers and (scores := self.series.get(self._full(SCORE))):
            return rewards.scored(scores)
        series = self.series.get(self._full(settings.topic))
        if not series or series.example.type not in FLOATS:
            raise PlanetError(f"it has no reward on {self._full(settings.topic)}; {REWARD_FIX}")
        return rewards.summed(series)

    def _again(self, wanted: str) -> Iterator[Message]:
        return self.bag.read(lambda topic, _: topic == wanted)

    def _full(self, name: str) -> str:
        relative = self.config.sim.task or name[0] != "/"
        return self.namespace + _rooted(name) if relative else name

    def _series(self, name: str, setting: str, kinds: Collection[str] = ()) -> TopicSeries:
        series = self.series.get(self._full(name))
        if series and (not kinds or series.example.type in kinds):
            return series
        if self.bag.problems:
            raise PlanetError(f"{self.bag.problems[0]}; record it again")
        likely = [
            topic
            for topic, kind in self.types.items()
            if kind in kinds or not (kinds or kind in (*IMAGES, *FLOATS))
        ]
        raise PlanetError(
            f"it has no usable messages on {self._full(name)}; check {setting} (the bag has "
            f"{', '.join(sorted(likely)[:12]) or 'nothing of that kind'})"
        )

    def _controller(self) -> str:
        """Where the bag's controller ran: in the config's namespace, or the only one there is."""
        if self.config.namespace in self.controllers:
            return self.config.namespace
        if len(self.controllers) > 1:
            names = ", ".join(sorted(self.controllers))
            raise PlanetError(f"it holds several controllers ({names}); set run.namespace")
        return min(self.controllers)


def _rooted(topic: str) -> str:
    return "/" + topic.lstrip("/")


def _check_robot(bag: Bag, config: Config) -> None:
    try:
        stored = dict(json.loads(bag.metadata["custom_data"][ROBOT_KEY]))
    except (KeyError, TypeError, ValueError):
        return  # another tool's bag
    for key, value in describe_robot(config).items():
        if stored.get(key, value) != value:
            raise PlanetError(
                f"it was recorded with {key} = {stored[key]!r}, but the config has {value!r}; use "
                "the config that it was recorded with"
            )
