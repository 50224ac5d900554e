"""What the report needs of the episodes.

A checkpoint keeps it, as reading the bags again needs the robot's config and its reward's code.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planet_ros.dataset.dataset import Dataset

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
    def of(cls, data: Dataset, trained: bool = True) -> "ReportSample":
        unseen = data.held_spans + ([] if trained else data.training)
        # The newest that is long enough, or else the longest.
        span = max(unseen, key=lambda s: (min(s.length, CONTEXT + AHEAD), s.first), default=None)
        rows = data.replay.rows[span.rows if span else slice(0)][: CONTEXT + AHEAD]
        clip = (rows[name].copy() for name in ("frame", "readings", "action", "reward"))
        return cls(np.array(data.returns, np.float64), np.array(data.ends, np.int64), *clip)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Finite, or one absurd reward would make the checkpoint unreadable."""
        return {f"review/{name}": np.nan_to_num(array) for name, array in self._asdict().items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "ReportSample | None":
        if any(f"review/{name}" not in arrays for name in cls._fields):
            return None
        return cls(*(arrays[f"review/{name}"] for name in cls._fields))
