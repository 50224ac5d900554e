"""Episodes from a bag that holds the controller's step records."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from rosbags.serde import SerdeError

from planet_ros.config import Config, flatten
from planet_ros.data.bags import Bag
from planet_ros.data.messages import ARRAY, FLOAT, IMAGE, Message
from planet_ros.data.writer import ROBOT_KEY
from planet_ros.errors import PlanetError
from planet_ros.robot import records
from planet_ros.robot.images import decode, to_frame
from planet_ros.robot.pairing import Episode, Streams, pair
from planet_ros.robot.records import Score, Step


def describe_robot(config: Config) -> dict[str, Any]:
    """The settings that give recorded frames and commands their meaning."""
    flat = flatten(config)
    return {key: flat[key] for key in ("sim.task", "rate", "camera.crop", "command.fields")}


def read_episodes(bag: Bag, config: Config) -> tuple[list[Episode], Counter[str]]:
    """The bag's episodes, and how many steps were dropped for each cause."""
    _check_robot(bag, config)
    kinds = {records.STEP: ARRAY, records.FRAME: IMAGE, records.SCORE: ARRAY}

    def wanted(topic: str, kind: str) -> bool:
        return kind == FLOAT or kinds.get(topic.rpartition("/")[2]) == kind

    topics: dict[str, list[Message]] = defaultdict(list)
    for message in bag.read(wanted):
        topics["/" + message.topic.lstrip("/")].append(message)
    namespace = _namespace(topics, config, bag)
    reward = config.reward.topic
    reward = f"{namespace}/{reward.lstrip('/')}" if config.sim.task or reward[0] != "/" else reward

    streams = Streams()
    dropped: Counter[str] = Counter()
    try:
        for time, parsed in _timed(topics[f"{namespace}/{records.STEP}"]):
            streams.steps.append((time, Step.unpack(parsed.data.tolist())))
        for _, parsed in _timed(topics[f"{namespace}/{records.FRAME}"]):
            streams.frames[records.stamp_of(parsed)] = to_frame(decode(parsed))
        for _, parsed in _timed(topics[f"{namespace}/{records.SCORE}"]):
            score = Score(*parsed.data.tolist())
            streams.scores[score.camera_stamp] = score
        streams.rewards = [(time, parsed.data) for time, parsed in _timed(topics[reward])]
    except (SerdeError, TypeError) as error:
        raise PlanetError(f"a message does not fit its type ({error}); record it again") from None

    if sizes := {len(step.command) for _, step in streams.steps} - {config.action_size}:
        raise PlanetError(
            f"its commands have {min(sizes)} values, and the config's {config.action_size}; use "
            "the config that it was recorded with"
        )
    if not streams.rewards and not streams.scores:
        raise PlanetError(
            f"it has no reward on {reward}; publish std_msgs/Float64 there, zeros included, or set "
            "reward.topic"
        )
    return list(pair(streams, dropped)), dropped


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


def _namespace(topics: Iterable[str], config: Config, bag: Bag) -> str:
    """Where the bag's controller ran: in the config's namespace, or in the only one there is."""
    found = [name.rpartition("/")[0] for name in topics if name.endswith(f"/{records.STEP}")]
    if config.namespace in found:
        return config.namespace
    if len(found) == 1:
        return found[0]
    if found:
        raise PlanetError(f"it holds several controllers ({', '.join(found)}); set run.namespace")
    raise PlanetError(
        f"{bag.problems[0]}; record it again"
        if bag.problems
        else f"it has no '{records.STEP}' topic; record the controller's '{records.STEP}' and "
        f"'{records.FRAME}' topics with the reward"
    )


def _timed(messages: list[Message]) -> list[tuple[float, Any]]:
    """Parsed messages, with the time of sending moved onto the recorder's clock.

    The quickest delivery gives the offset, so neither a late recorder nor a publisher's wrong
    clock shifts a reward into another step.
    """
    offset = min((message.received - message.sent for message in messages), default=0)
    return [((message.sent + offset) / 1e9, message.parse()) for message in messages]
