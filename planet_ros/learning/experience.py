"""The learner's data: which bags it has taken, and which episodes it trains on or holds out."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

from planet_ros.config import Config
from planet_ros.data.bags import Bag, find_bags
from planet_ros.data.episodes import read_episodes
from planet_ros.data.replay import Replay, Span
from planet_ros.errors import PlanetError
from planet_ros.run_folder import RunFolder

log = logging.getLogger(__name__)


class Taken(TypedDict):
    path: str
    first: int  # index of its first episode, which settles what is held out


class Experience:
    def __init__(self, config: Config, folder: RunFolder) -> None:
        self.config = config
        self.folder = folder
        self.replay = Replay(config, folder.path)
        self.taken: dict[str, Taken] = {}  # by digest
        self.training: list[Span] = []
        self.held: list[list[Span]] = []
        self.episodes = 0
        self.steps = 0
        self.newest = 0  # stamp of the latest step
        self.problem = ""

    def take(self, bags: Iterable[Bag]) -> list[int]:
        """Add the bags that are new. Returns the steps of each new episode."""
        lengths = []
        for bag in bags:
            try:
                if bag.digest not in self.taken:
                    entry = Taken(path=str(bag.path), first=self.episodes)
                    lengths += self._load(bag, self.episodes)
                    self.taken[bag.digest], self.problem = entry, ""
            except (PlanetError, OSError) as error:
                self.problem = f"skipped the bag {bag.path}: {error}"
                log.warning(self.problem)
        return lengths

    def restore(self, taken: dict[str, Taken], episodes: int) -> None:
        """Read a checkpoint's bags again, wherever in the run folder they now are."""
        places = [self.folder.bags, *(Path(entry["path"]) for entry in taken.values())]
        bags = {bag.signature: bag for place in places for bag in find_bags(place)}
        by_digest = {bag.digest: bag for bag in bags.values()}
        for digest, entry in taken.items():
            if digest in by_digest:
                self._load(by_digest[digest], entry["first"])
                self.taken[digest] = entry
            else:
                log.warning("the bag %s is gone; put it back to train on it", entry["path"])
        self.episodes = episodes

    def _load(self, bag: Bag, index: int) -> list[int]:
        stretches, dropped = read_episodes(bag, self.config)
        for problem in bag.problems:
            log.warning("%s: %s; using what precedes it", bag.path, problem)
        if dropped:
            causes = ", ".join(f"{count} for {cause}" for cause, count in dropped.items())
            log.info("%s: steps dropped: %s", bag.path.name, causes)
        episodes: dict[int, list[Span]] = defaultdict(list)
        for stretch in stretches:
            episodes[stretch.number].append(self.replay.add(stretch))
            self.newest = max(self.newest, stretch.end)
        for spans in episodes.values():
            index += 1
            if index % self.config.gate.hold_every:
                self.training += spans
            else:
                # The oldest then joins the training data, and never judges a model again.
                self.held.append(spans)
                if len(self.held) > self.config.gate.held:
                    self.training += self.held.pop(0)
        lengths = [sum(span.length - 1 for span in spans) for spans in episodes.values()]
        self.episodes, self.steps = index, self.steps + sum(lengths)
        return lengths

    @property
    def held_spans(self) -> list[Span]:
        return [span for spans in self.held for span in spans]
