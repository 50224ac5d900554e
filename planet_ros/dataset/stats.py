"""Figures of each column of many rows, from the figures of their parts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class ColumnStats(NamedTuple):
    rows: int
    table: NDArray[np.float64]  # (4, columns): the least, the greatest, the mean and the variance

    @classmethod
    def of(cls, rows: NDArray[Any]) -> "ColumnStats":
        with np.errstate(over="ignore", invalid="ignore"):
            return cls(len(rows), np.array([rows.min(0), rows.max(0), rows.mean(0), rows.var(0)]))

    @classmethod
    def merged(cls, parts: Sequence["ColumnStats"]) -> "ColumnStats":
        counts = np.array([each.rows for each in parts])
        low, high, means, variances = np.stack([each.table for each in parts], 1)
        with np.errstate(over="ignore", invalid="ignore"):
            mean = np.average(means, 0, counts)
            # About the means, or a large offset would drown the deviation.
            variance = np.average(variances + (means - mean) ** 2, 0, counts)
        return cls(int(counts.sum()), np.array([low.min(0), high.max(0), mean, variance]))

    def columns(self, which: int | slice) -> "ColumnStats":
        return ColumnStats(self.rows, self.table[:, which])

    @property
    def low(self) -> Any:
        return self.table[0]

    @property
    def high(self) -> Any:
        return self.table[1]

    @property
    def mean(self) -> Any:
        return self.table[2]

    @property
    def deviation(self) -> Any:
        return np.sqrt(self.table[3])
