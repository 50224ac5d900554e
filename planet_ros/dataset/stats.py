"""Figures of a growing set of rows, which cost nothing to ask for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class RunningStats:
    """The least, greatest, mean and deviation of each column."""

    def __init__(self, *shape: int) -> None:
        self.count = 0
        self.low, self.high = np.full(shape, np.inf), np.full(shape, -np.inf)
        self.mean, self._squares = np.zeros(shape), np.zeros(shape)

    def add(self, rows: NDArray[Any]) -> None:
        rows = rows.astype(np.float64)
        self.low, self.high = np.minimum(self.low, rows.min(0)), np.maximum(self.high, rows.max(0))
        # About the means, or a large offset would drown the deviation.
        gap, share = rows.mean(0) - self.mean, len(rows) / (self.count + len(rows))
        self._squares += len(rows) * rows.var(0) + self.count * share * gap**2
        self.mean, self.count = self.mean + share * gap, self.count + len(rows)

    @property
    def deviation(self) -> NDArray[np.float64]:
        return np.sqrt(self._squares / self.count)
