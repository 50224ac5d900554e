"""What the report needs of the episodes.

A checkpoint keeps it, as reading the bags again needs the robot's config and its reward's code.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planet_ros.dataset.replay import Replay
from planet_ros.model.losses import Batch

CONTEXT, AHEAD = 5, 45  # as in the paper's open-loop figure


class ReportSample(NamedTuple):
    returns: NDArray[np.float64]  # (episode,)
    ends: NDArray[np.int64]  # (episode,): the stamp of its last step
    # The first rows of one episode that no model has trained on, if there is one.
    frames: NDArray[np.uint8]
    readings: NDArray[np.float32]
    actions: NDArray[np.float32]
    rewards: NDArray[np.float32]

    @classmethod
    def of(cls, replay: Replay, trained: bool = True) -> "ReportSample":
        data, config, rows = replay.dataset, replay.dataset.config, CONTEXT + AHEAD
        unseen = data.held if trained else np.concatenate([data.held, data.training])
        # The newest that is long enough, or else the longest.
        span = max(unseen.tolist(), key=lambda s: (min(s[2], rows), *s[:2]), default=None)
        clip: Any = (each[:0, 0].numpy() for each in Batch.blank(config, 1)[:4])
        if span:
            clip = replay.read(np.array([*span[:2], min(span[2], rows)]))
        returns = np.array([each.total_reward for each in data.episodes.values()], np.float64)
        return cls(
            returns, np.array([each.end for each in data.episodes.values()], np.int64), *clip
        )

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Finite, or one absurd reward would make the checkpoint unreadable."""
        return {f"review/{name}": np.nan_to_num(array) for name, array in self._asdict().items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "ReportSample | None":
        if any(f"review/{name}" not in arrays for name in cls._fields):
            return None
        return cls(*(arrays[f"review/{name}"] for name in cls._fields))
