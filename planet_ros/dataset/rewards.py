"""Where a step's reward comes from: a topic, the bridge's score, or the user's function."""

import runpy
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planet_ros.config.robot import Reward as Settings
from planet_ros.dataset.pairing import Reward, Row
from planet_ros.dataset.series import TopicSeries
from planet_ros.errors import PlanetError, one_line
from planet_ros.robot.observation import Frame, Observation
from planet_ros.robot.records import Score

SILENCE = 5  # intervals without a message, after which a periodic topic has dropped out


@dataclass(frozen=True)
class Moment:
    """What a user's reward function gets. `moment["/odom"]` is that input's newest message."""

    messages: Mapping[str, Any]
    frame: Frame  # what the model sees
    command: NDArray[np.float64]  # that led here; for positions, their change per second

    def __getitem__(self, topic: str) -> Any:
        if topic not in self.messages:
            raise LookupError(f"'{topic}' is not in reward.inputs")
        return self.messages[topic]


Function = Callable[[Moment], Any]


def load_function(settings: Settings) -> Function | None:
    """Run the file that the local config names."""
    if not settings.function:
        return None
    path, _, name = settings.function.rpartition(":")
    try:
        function = runpy.run_path(str(Path(path).expanduser())).get(name)
    except Exception as error:
        raise PlanetError(f"cannot load the reward from {path} ({_where(error)}); fix it") from None
    if not callable(function):
        raise PlanetError(f"{path} has no function '{name}'; check reward.function")
    return function


def _where(error: Exception) -> str:
    outside = [
        f" at {Path(call.filename).name}:{call.lineno}"
        for call in traceback.extract_tb(error.__traceback__)
        if call.filename != __file__ and "runpy" not in call.filename
    ]
    return f"{type(error).__name__}{''.join(outside[:1])}: {one_line(error)}"


def _patience(track: TopicSeries) -> float:
    return max(SILENCE * track.interval, 0.5)


def computed(function: Function, inputs: Mapping[str, TopicSeries]) -> Reward:
    def reward(_: Row, row: Row) -> float | str:
        assert isinstance(row.seen, Observation)
        messages = {}
        for topic, track in inputs.items():
            if not (recent := track.recent(row.time, _patience(track))):
                return f"no fresh message on {topic}"
            messages[topic] = track[recent[0]]
        try:
            return float(function(Moment(messages, row.seen.frame, np.array(row.motion))))
        except Exception as error:
            raise PlanetError(
                f"the reward function failed ({_where(error)}); make it return a number"
            ) from None

    return reward


def summed(track: TopicSeries) -> Reward:
    """Where a periodic topic has dropped out, the reward is unknown, and not zero."""
    values = np.array([message.data for _, message in track.items()], np.float64)
    edges = np.concatenate([[-np.inf], track.times, [np.inf]])

    def reward(before: Row, row: Row) -> float | str:
        first, end = track.times.searchsorted([before.time, row.time], side="right")
        if first == end and edges[end + 1] - edges[end] > _patience(track):
            return "no reward message"
        return float(values[first:end].sum())

    return reward


def scored(track: TopicSeries) -> Reward:
    """The bridge's running return, matched to frames by their stamps."""
    scores = {message.data[0]: Score(*message.data[:3].tolist()) for _, message in track.items()}

    def reward(before: Row, row: Row) -> float | str:
        earlier, later = scores.get(before.camera_stamp), scores.get(row.camera_stamp)
        if earlier is None or later is None:
            return "reward lost"
        return later.total - earlier.total if later.index == earlier.index + 1 else "frame skipped"

    return reward
