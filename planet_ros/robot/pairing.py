"""The pairing rule: row t is a frame, the command that caused it, and the reward since t - 1."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from planet_ros.robot.records import Score, Step


@dataclass(frozen=True)
class Episode:
    """An unbroken stretch of steps. Row 0 has no known command or reward, and holds zeros."""

    frames: NDArray[np.uint8]  # (time, 64, 64, 3)
    commands: NDArray[np.float64]  # (time, command)
    rewards: NDArray[np.float64]  # (time,)
    number: int
    end: int  # stamp of its last step

    @property
    def steps(self) -> int:
        return len(self.frames) - 1


@dataclass
class Streams:
    """What a bag holds. Times are seconds on the recorder's clock."""

    steps: list[tuple[float, Step]] = field(default_factory=list)
    frames: dict[int, NDArray[np.uint8]] = field(default_factory=dict)  # by stamp
    scores: dict[float, Score] = field(default_factory=dict)  # by camera stamp
    rewards: list[tuple[float, float]] = field(default_factory=list)


def pair(streams: Streams, dropped: Counter[str]) -> Iterator[Episode]:
    """Cut the streams into episodes, wherever a step cannot be trusted. Count why in `dropped`.

    Frames and scores are found by stamp, so the order in which they were recorded is irrelevant.
    """
    steps = sorted(streams.steps, key=lambda entry: entry[1].stamp)
    times, values = np.array(sorted(streams.rewards)).reshape(-1, 2).T
    seen = np.searchsorted(times, [time - step.frame_age for time, step in steps], side="right")
    rows: list[tuple[Step, float]] = []
    for position, (_, step) in enumerate(steps):
        reward, cause = 0.0, ""
        if not step.has_frame or step.stamp not in streams.frames:
            dropped["no frame"] += 1
            yield from _episode(rows, streams)
            rows = []
            continue
        before = rows[-1][0] if rows else None
        if before and not before.last and before.episode == step.episode:
            if step.number != before.number + 1:
                cause = "step record lost"
            elif streams.scores:
                reward, cause = _scored(streams, before, step)
            else:
                reward = float(values[seen[position - 1] : seen[position]].sum())
            if not cause and not np.isfinite([reward, *before.command]).all():
                cause = "NaN in a reward or command"
            if not cause:
                rows.append((step, reward))
                continue
            dropped[cause] += 1
        yield from _episode(rows, streams)
        rows = [(step, 0.0)]
    yield from _episode(rows, streams)


def _scored(streams: Streams, before: Step, step: Step) -> tuple[float, str]:
    earlier, later = (streams.scores.get(each.camera_stamp) for each in (before, step))
    if earlier is None or later is None:
        return 0.0, "reward lost"
    if later.index != earlier.index + 1:
        return 0.0, "frame skipped"
    return later.total - earlier.total, ""


def _episode(rows: list[tuple[Step, float]], streams: Streams) -> Iterator[Episode]:
    if len(rows) > 1:
        sent = np.array([step.command for step, _ in rows[:-1]])
        yield Episode(
            np.stack([streams.frames[step.stamp] for step, _ in rows]),
            np.concatenate([np.zeros_like(sent[:1]), sent]),
            np.array([reward for _, reward in rows]),
            rows[0][0].episode,
            rows[-1][0].stamp,
        )
