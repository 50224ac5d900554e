"""The controller's ticks, from the step records in a run's bags."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planet_ros.bags.find import Bag
from planet_ros.config.interfaces import ARRAY, STEP, is_named
from planet_ros.errors import PlanetError
from planet_ros.robot.records import CommandSource, Step


class Swap(NamedTuple):
    bag: str
    tick: int  # of its episode
    old: int  # 0 is no model
    new: int


class Ticks:
    def __init__(self, bags: Iterable[Bag]) -> None:
        self.topics: Counter[tuple[str, str]] = Counter()  # the bags with each name and type
        self.problems: list[str] = []
        self.swaps: list[Swap] = []
        self.noise: dict[int, float] = {}  # by the stamp of a step; infinite with no model
        self.kinds: Counter[CommandSource] = Counter()  # of the ticks that the nodes made
        self.skipped = 0
        self._intervals: list[int] = []
        self._ages: list[float] = []
        self._version: int | None = None
        for bag in bags:
            try:
                self._add(bag)
            except PlanetError as error:
                self.problems.append(f"{bag.path.name}: {error}")
            self.problems += bag.problems

    def _add(self, bag: Bag) -> None:
        topics = set()

        def wanted(topic: str, kind: str) -> bool:
            topics.add((topic, kind))
            return kind == ARRAY and is_named(topic, STEP)

        records = (Step.unpack(each.parse().data.tolist()) for each in bag.read(wanted))
        steps = sorted(records, key=lambda step: step.stamp)
        self.topics.update(topics)
        for step in steps:
            self.noise[step.stamp] = step.noise if step.version else np.inf
            if self._version not in (None, step.version):
                self.swaps.append(
                    Swap(bag.path.name, step.number, self._version or 0, step.version)
                )
            self._version = step.version
        # `planet train` has no clock: its frames have no age, and its stamps are made up.
        if not any(step.frame_age for step in steps):
            return
        self.kinds.update(step.source for step in steps)
        self._ages += [step.frame_age for step in steps if step.has_frame]
        for before, step in pairwise(steps):
            if step.episode == before.episode and step.source is not CommandSource.STOP:
                self._intervals.append(step.stamp - before.stamp)
                self.skipped += max(0, step.number - before.number - 1)

    @property
    def missed(self) -> int:
        return self.kinds[CommandSource.HURRIED] + self.kinds[CommandSource.REPEATED] + self.skipped

    @property
    def milliseconds(self) -> dict[str, NDArray[np.float64]]:
        """Empty if the nodes made no ticks."""
        if not self._intervals:
            return {}
        return {
            "Between ticks": np.array(self._intervals) / 1e3,
            "From frame to command": np.array(self._ages) * 1e3,
        }
