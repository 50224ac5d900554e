"""Episodes from a bag: which of its topics are what, and which pairing applies."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path

from planet_ros.bags.find import Bag
from planet_ros.bags.messages import COMMANDS, FLOATS, IMAGES, Message
from planet_ros.bags.writer import ROBOT_KEY
from planet_ros.config import Config, describe_robot
from planet_ros.config.interfaces import ARRAY, COUNT, EPISODE, FRAME, IMAGE, SCORE, STEP
from planet_ros.dataset import rewards
from planet_ros.dataset.controller_bag import controller_rows
from planet_ros.dataset.pairing import Episode, Reward, Row, pair
from planet_ros.dataset.series import Spool, TopicSeries, steady
from planet_ros.dataset.teleop_bag import TeleopBag
from planet_ros.errors import PlanetError

RECORDS = {STEP: ARRAY, FRAME: IMAGE, SCORE: ARRAY}
REWARD_FIX = (
    "publish std_msgs/Float64 there, zeros included, or set reward.function; "
    "with reward.topic set to '' a world model trains alone"
)


class EpisodeReader:
    """Loads the reward's code once, so that every bag of a run is labelled alike."""

    def __init__(self, config: Config, scratch: Path | None = None) -> None:
        self.config, self.scratch = config, scratch
        self.function = rewards.load_function(config.reward)

    def read(self, bag: Bag, dropped: Counter[str]) -> Iterator[Episode]:
        """The bag's episodes. `dropped` counts the steps that are left out, by cause."""
        _check_robot(bag, self.config)
        with closing(Spool(self.scratch)) as spool:
            contents = _Contents(bag, self.config, spool)
            rows = contents.rows()
            yield from pair(rows, contents.reward(self.function), dropped)


def read_episodes(bag: Bag, config: Config) -> tuple[list[Episode], Counter[str]]:
    """All episodes of a short bag, and the steps dropped for each cause."""
    dropped: Counter[str] = Counter()
    return list(EpisodeReader(config).read(bag, dropped)), dropped


class _Contents:
    """What one pass over a bag finds."""

    def __init__(self, bag: Bag, config: Config, spool: Spool) -> None:
        self.bag, self.config = bag, config
        self.namespace = config.namespace
        self.teleop = TeleopBag(config, spool)
        self.types: dict[str, str] = {}  # of every topic
        self.tracks: dict[str, TopicSeries] = {}
        self.controllers: set[str] = set()  # their namespaces
        main, *extras = (config.topic(camera.topic) for camera in config.cameras)
        for message in steady(bag.read(self._wanted)):
            topic = _rooted(message.topic)
            if topic == main and message.type in IMAGES and not self.controllers:
                self.teleop.see(message)
            if topic in (main, *extras) and not self._is_input(topic):
                message = message._replace(data=b"")  # too large to keep, so only its time is
            if topic not in self.tracks:
                self.tracks[topic] = TopicSeries(spool, message)
                space = topic.rpartition("/")[0]
                if {f"{space}/{STEP}", f"{space}/{FRAME}"} <= self.tracks.keys():
                    self.controllers.add(space)
            self.tracks[topic].add(message)
        self.teleop.see(None)

    def _wanted(self, topic: str, kind: str) -> bool:
        topic, config = _rooted(topic), self.config
        self.types[topic] = kind
        names = [config.command.topic, config.command.applied_topic or EPISODE, EPISODE]
        names += [each.topic for each in config.cameras] + [
            each.topic for each in config.state_inputs
        ]
        is_record = RECORDS.get(topic.rpartition("/")[2]) == kind
        return is_record or topic in map(config.topic, names) or self._is_input(topic)

    def _is_input(self, topic: str) -> bool:
        """Of the reward, in whichever namespace the bag's controller turns out to be."""
        return any(topic.endswith(_rooted(name)) for name in self.config.reward.topics)

    def rows(self) -> Iterator[Row]:
        if self.controllers:
            self.namespace = self._controller()
            for track in self.tracks.values():
                track.by_sending = True
            steps, frames = (self._track(name, "run.namespace") for name in (STEP, FRAME))
            return controller_rows(steps, frames, self.config)
        config = self.config
        self._track(config.camera.topic, "camera.topic", IMAGES)
        for camera in config.cameras[1:]:
            track = self._track(camera.topic, "the extra camera's topic", IMAGES)
            self.teleop.add_camera(camera, track, self._again(track.example.topic))
        driven = config.command.applied_topic or config.command.topic
        commands = self._track(driven, "command.topic or command.applied_topic", COMMANDS)
        state = {
            each.topic: self._track(each.topic, "the state input's topic")
            for each in config.state_inputs
        }
        resets = self.tracks.get(self._full(EPISODE))
        return self.teleop.rows(
            commands, resets if resets and resets.example.type == COUNT else None, state
        )

    def reward(self, function: rewards.Function | None) -> Reward:
        settings = self.config.reward
        if function:
            inputs = {name: self._track(name, "reward.inputs") for name in settings.inputs}
            return rewards.computed(function, inputs)
        if not settings.topic:
            return lambda *_: 0.0
        if self.controllers and (scores := self.tracks.get(self._full(SCORE))):
            return rewards.scored(scores)
        track = self.tracks.get(self._full(settings.topic))
        if not track or track.example.type not in FLOATS:
            raise PlanetError(f"it has no reward on {self._full(settings.topic)}; {REWARD_FIX}")
        return rewards.summed(track)

    def _again(self, wanted: str) -> Iterator[Message]:
        return self.bag.read(lambda topic, _: topic == wanted)

    def _full(self, name: str) -> str:
        relative = self.config.sim.task or name[0] != "/"
        return self.namespace + _rooted(name) if relative else name

    def _track(self, name: str, setting: str, kinds: Collection[str] = ()) -> TopicSeries:
        track = self.tracks.get(self._full(name))
        if track and (not kinds or track.example.type in kinds):
            return track
        if self.bag.problems:
            raise PlanetError(f"{self.bag.problems[0]}; record it again")
        likely = [topic for topic, kind in self.types.items() if not kinds or kind in kinds]
        raise PlanetError(
            f"it has no usable messages on {self._full(name)}; check {setting} (the bag has "
            f"{', '.join(sorted(likely)[:12]) or 'nothing of that kind'})"
        )

    def _controller(self) -> str:
        """Where the bag's controller ran: in the config's namespace, or the only one there is."""
        if self.namespace in self.controllers:
            return self.namespace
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
