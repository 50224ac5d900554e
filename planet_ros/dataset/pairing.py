"""The pairing rule: row t is a frame, the motion that caused it, and the reward since t - 1."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from planet_ros.config import Config
from planet_ros.robot.commands import MotionScale
from planet_ros.robot.observation import Observation

BEYOND_LIMITS = "a command far beyond command.low, command.high or command.speed"
# In half ranges from the middle. A stream of positions jitters, so its speeds get more room.
FAR_RANGE, FAR_SPEED = 1.5, 4.0


class Row(NamedTuple):
    """One moment of a recording."""

    episode: int
    index: int  # type: ignore[assignment]  # the next moment's is one more
    time: float  # of the frame's arrival, in seconds on the recorder's clock
    stamp: int  # in microseconds
    seen: Observation | str  # or why there is none
    motion: Sequence[float] | str  # since the previous moment, or why it is not known
    externally_driven: bool
    camera_stamp: int = 0
    last_command: Sequence[float] = ()  # tells apart simulated runs that share stamps and frames


# The reward earned from one row to the next, or why it is not known.
Reward = Callable[[Row, Row], float | str]


def link(rows: Iterable[Row], config: Config, dropped: Counter[str]) -> Iterator[tuple[Row, bool]]:
    """The rows that have a frame, each with whether it is a step on from the one before.

    `dropped` counts the steps that cannot be trusted, by cause.
    """
    scale, before = MotionScale(config), None
    reach = scale.half * np.where(scale.positions, FAR_SPEED, FAR_RANGE)
    for row in rows:
        follows, cause = before is not None and before.episode == row.episode, ""
        if isinstance(row.seen, str):
            cause = row.seen
        elif before is not None and follows:
            if row.index != before.index + 1:
                cause = "gap in the frames"
            elif isinstance(row.motion, str):
                cause = row.motion
            elif not np.isfinite(row.motion).all():
                cause = "a command that is NaN or not known"
            elif (abs(row.motion - scale.middle) > reach).any():
                cause = BEYOND_LIMITS
        dropped.update([cause] if cause else [])
        before = None if isinstance(row.seen, str) else row
        if before is not None:
            yield row, follows and not cause


def label(rows: Iterable[tuple[Row, bool]], reward: Reward, dropped: Counter[str]) -> list[float]:
    """Each row's reward. It is NaN for a row that is no step, or whose reward is not known."""
    rewards, before = [], None
    for row, linked in rows:
        value = reward(before, row) if before is not None and linked else ""
        if not isinstance(value, str) and not math.isfinite(value):
            value = "a reward that is NaN or infinite"
        dropped.update([value] if value and isinstance(value, str) else [])
        rewards.append(math.nan if isinstance(value, str) else value)
        before = row
    return rewards
