"""Where a step's reward comes from: a topic, the bridge's score, or the user's function."""

import hashlib
import math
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
from planet_ros.robot.fields import read_field
from planet_ros.robot.frames import Frame
from planet_ros.robot.observation import Observation
from planet_ros.robot.records import Score

SILENCE = 5  # intervals without a message, after which a periodic topic has dropped out
# A reward is an outlier if it lies this many ranges beyond those that this share of the episodes,
# and at least three of them, reach. So a rare bonus is believed sooner than an absurd value.
FENCES, LEAST_EPISODES = ((20, 0.0), (1000, 0.25)), 3
SMALLEST, LARGEST, FINEST = 1e-18, 1e18, 1e-5  # what fp32 can square, and tell apart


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


def fingerprint(settings: Settings) -> str:
    """Changes when the reward's settings or its function's file do."""
    path, _, name = settings.function.rpartition(":")
    source = (
        Path(path).expanduser().read_bytes()
        if path
        else (settings.button or settings.topic).encode()
    )
    return hashlib.sha256(repr((source, name, settings.inputs)).encode()).hexdigest()[:16]


def plausible_range(ranges: NDArray[np.float64], peak: float) -> tuple[float, float]:
    """The rewards to believe, from each episode's least and greatest in `(episodes, 2)`."""
    if peak:
        return -FENCES[0][0] * peak, FENCES[0][0] * peak
    lows, highs = np.sort(ranges[:, 0]), np.sort(ranges[:, 1])[::-1]
    least, most = -math.inf, math.inf
    for factor, share in FENCES:
        count = min(max(LEAST_EPISODES, math.ceil(share * len(ranges))), len(ranges) // 2 + 1)
        # A sparse reward has no range until the few episodes that earned it are counted.
        for low, high in reversed(list(zip(lows[:count], highs[:count], strict=True))):
            if (span := float(high) - float(low)) > 0:
                least, most = max(least, low - factor * span), min(most, high + factor * span)
                break
    return least, most


def unlearnable(low: float, high: float) -> str:
    """Why rewards of that range state no task, if they do not."""
    size, found = max(abs(low), abs(high)), f"the rewards lie from {low:.10g} to {high:.10g}"
    if low == high:
        return f"every reward is {low:g}, so there is no task to learn; record some successes"
    if size > LARGEST or high - low < SMALLEST:
        return f"{found}, which fp32 cannot learn; scale them to about 1"
    if high - low < FINEST * size:
        return f"{found}, which fp32 cannot tell apart; subtract their offset"
    return ""


def _where(error: Exception) -> str:
    outside = [
        f" at {Path(call.filename).name}:{call.lineno}"
        for call in traceback.extract_tb(error.__traceback__)
        if call.filename != __file__ and "runpy" not in call.filename
    ]
    return f"{type(error).__name__}{''.join(outside[:1])}: {one_line(error)}"


def _patience(series: TopicSeries) -> float:
    return max(SILENCE * series.interval, 0.5)


def computed(function: Function, inputs: Mapping[str, TopicSeries]) -> Reward:
    def reward(_: Row, row: Row) -> float | str:
        assert isinstance(row.seen, Observation)
        messages = {}
        for topic, series in inputs.items():
            if not (recent := series.recent(row.time, _patience(series))):
                return f"no fresh message on {topic}"
            messages[topic] = series[recent[0]]
        try:
            return float(function(Moment(messages, row.seen.frame, np.array(row.motion))))
        except Exception as error:
            raise PlanetError(
                f"the reward function failed ({_where(error)}); make it return a number"
            ) from None

    return reward


def summed(series: TopicSeries) -> Reward:
    """Where a periodic topic has dropped out, the reward is unknown, and not zero."""
    values = np.array([message.data for _, message in series.items()], np.float64)
    edges = np.concatenate([[-np.inf], series.times, [np.inf]])

    def reward(before: Row, row: Row) -> float | str:
        first, end = series.times.searchsorted([before.time, row.time], side="right")
        if first == end and edges[end + 1] - edges[end] > _patience(series):
            return "no reward message"
        return float(values[first:end].sum())

    return reward


def pressed(series: TopicSeries | None, number: str) -> Reward:
    """1 for a step with a press. `number` is that of a Joy's button. No message is no press."""
    presses = np.zeros(0)
    if series:
        messages = [message for _, message in series.items()]
        if hasattr(messages[0], "buttons") != bool(number):
            raise PlanetError(
                f"{series.example.topic} is a {series.example.type}; reward.button is a Bool or "
                "Empty topic, or a Joy topic with the button's number, as in /joy:1"
            )
        field = f"buttons.{number}" if number else "data"
        empty = series.example.type.endswith("/Empty")
        down = np.array([empty or read_field(each, field) > 0 for each in messages])
        # A topic that also says when the button is up repeats itself while it is held.
        new = down if down.all() else down & ~np.append(False, down[:-1])
        presses = series.times[new]
    return lambda before, row: float(
        np.ptp(presses.searchsorted([before.time, row.time], "right")) > 0
    )


def scored(series: TopicSeries) -> Reward:
    """The bridge's running return, matched to frames by their stamps."""
    scores = {message.data[0]: Score(*message.data[:3].tolist()) for _, message in series.items()}

    def reward(before: Row, row: Row) -> float | str:
        earlier, later = scores.get(before.camera_stamp), scores.get(row.camera_stamp)
        if earlier is None or later is None:
            return "reward lost"
        return later.total - earlier.total if later.index == earlier.index + 1 else "frame skipped"

    return reward
