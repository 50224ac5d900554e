"""Numbers over time, and whether one of them follows another, as a joint does its command."""

from array import array
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

BAG_SECONDS = 1e6  # each bag's times begin at its own multiple of this
LAGS = (-0.2, -0.1, -0.05, -0.02, 0.0, 0.02, 0.05, 0.1, 0.15, 0.25, 0.4)  # seconds
SAMPLES = 3000  # that two traces are compared at


@dataclass
class Trace:
    """One field of one topic. The range covers every value, and the samples only the first."""

    low: float = np.inf
    high: float = -np.inf
    levels: set[float] = field(default_factory=set)  # its values, up to three
    stored: "array[float]" = field(default_factory=lambda: array("d"))

    def add(self, time: float, value: float, sample: bool) -> None:
        if -np.inf < value < np.inf:
            self.low, self.high = min(self.low, value), max(self.high, value)
            if len(self.levels) < 3:
                self.levels.add(value)
            if sample and (not self.stored or time > self.stored[-2]):
                self.stored.extend((time, value))

    @property
    def times(self) -> NDArray[np.float64]:
        return np.array(self.stored[::2])

    @property
    def values(self) -> NDArray[np.float64]:
        return np.array(self.stored[1::2])

    @property
    def varies(self) -> bool:
        return self.high - self.low > 1e-6

    def held(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """The newest value at each time, or NaN if that bag has had none."""
        own, values = np.append(-np.inf, self.times), np.append(np.nan, self.values)
        newest = own.searchsorted(times, "right") - 1
        return np.where(times - own[newest] < BAG_SECONDS / 2, values[newest], np.nan)

    def speeds(self, seconds: float) -> "Trace":
        """Its change per second, over stretches of that length."""
        times, values, result = self.times, self.values, Trace()
        later = np.minimum(times.searchsorted(times + 0.99 * seconds), len(times) - 1)
        for start, end, change in zip(times, times[later], values[later] - values, strict=True):
            if 0.99 * seconds <= end - start < BAG_SECONDS / 2:
                result.add((start + end) / 2, change / (end - start), True)
        return result


class Fit(NamedTuple):
    error: float  # root mean square, over the command's deviation
    lag: float  # seconds by which the measurement is behind
    correlation: float = 0.0


def fit(command: Trace, measured: Trace, quiet: float) -> Fit:
    """At the lag where they agree best. A deviation under `quiet` counts as that."""
    stride = 1 + len(measured.stored) // (2 * SAMPLES)
    times, values = measured.times[::stride], measured.values[::stride]
    wanted = command.held(times - np.array(LAGS)[:, None])
    known = ~np.isnan(wanted).any(0)
    if known.sum() < 5:
        return Fit(np.inf, 0)
    wanted, values = wanted[:, known], values[known]
    # Without the worst twentieth, as a scene is reset now and then.
    errors: Any = np.sqrt(np.sort(np.square(wanted - values))[:, : -1 - len(values) // 20].mean(1))
    best = wanted[errors.argmin()]
    correlation = np.corrcoef(best, values)[0, 1] if min(best.std(), values.std()) > 1e-9 else 0
    return Fit(errors.min() / max(best.std(), quiet), LAGS[errors.argmin()], correlation)
