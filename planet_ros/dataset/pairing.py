"""The pairing rule: row t is a frame, the motion that caused it, and the reward since t - 1."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planet_ros.robot.observation import Observation

LONGEST = 1024  # rows of an episode that are held in memory at once


@dataclass(frozen=True)
class Episode:
    """An unbroken stretch of steps. Row 0 has no known motion or reward, and holds zeros."""

    frames: NDArray[np.uint8]  # (time, cameras x 64, 64, 3)
    readings: NDArray[np.float64]  # (time, state)
    motions: NDArray[np.float64]  # (time, command)
    rewards: NDArray[np.float64]  # (time,)
    number: int
    end: int  # stamp of its last step, in microseconds
    externally_driven: bool = False  # someone other than the controller drove

    @property
    def steps(self) -> int:
        return len(self.frames) - 1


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


# The reward earned from one row to the next, or why it is not known.
Reward = Callable[[Row, Row], float | str]


def pair(rows: Iterable[Row], reward: Reward, dropped: Counter[str]) -> Iterator[Episode]:
    """Cut rows into episodes, wherever a step cannot be trusted. Count why in `dropped`."""
    kept: list[tuple[Row, float]] = []
    for row in rows:
        outcome: float | str = ""  # a new episode, which is no loss
        if isinstance(row.seen, str):
            outcome = row.seen
        elif kept and kept[-1][0].episode == row.episode:
            outcome = _step(kept[-1][0], row, reward)
        if isinstance(outcome, str):
            dropped.update([outcome] if outcome else [])
        else:
            kept.append((row, outcome))
        if isinstance(outcome, str) or len(kept) == LONGEST:
            yield from _episode(kept)
            kept = [] if isinstance(row.seen, str) else [(row, 0.0)]
    yield from _episode(kept)


def _step(before: Row, row: Row, reward: Reward) -> float | str:
    if row.index != before.index + 1:
        return "gap in the frames"
    if isinstance(row.motion, str):
        return row.motion
    if isinstance(value := reward(before, row), str) or np.isfinite([value, *row.motion]).all():
        return value
    return "NaN in a reward or command"


def _episode(kept: list[tuple[Row, float]]) -> Iterator[Episode]:
    if len(kept) > 1:
        rows, rewards = zip(*kept, strict=True)
        motions = np.array([row.motion for row in rows[1:]])
        yield Episode(
            np.stack([row.seen.frame for row in rows]),
            np.array([row.seen.readings for row in rows]),
            np.concatenate([np.zeros_like(motions[:1]), motions]),
            np.array(rewards),
            rows[0].episode,
            rows[-1].stamp,
            rows[0].externally_driven,
        )
