"""The learner's data: which bags it has taken, and which episodes it trains on or holds out."""

import errno
import logging
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

from planet_ros.bags.find import Bag, find_bags
from planet_ros.config import Config
from planet_ros.dataset.bag_contents import EpisodeReader
from planet_ros.dataset.replay import Replay, Span
from planet_ros.dataset.stats import RunningStats
from planet_ros.errors import PlanetError
from planet_ros.store.run_folder import RunFolder

log = logging.getLogger(__name__)


class Taken(TypedDict):
    path: str
    first: int  # index of its first episode, which settles what is held out
    rewards: int  # their checksum, which shows a change of task


class Dataset:
    def __init__(self, config: Config, folder: RunFolder) -> None:
        self.config = config
        self.folder = folder
        self.reader = EpisodeReader(config, folder.path)
        self.replay = Replay(config, folder.path)
        self.taken: dict[str, Taken] = {}  # by digest
        self.training: list[Span] = []
        self.held: list[list[Span]] = []
        self.episodes = 0
        self.lengths: list[int] = []  # in steps, of each episode
        self.returns: list[float] = []
        self.ends: list[int] = []  # stamps of their last steps
        self.newest = 0  # of those
        self.rewards, self.actions = RunningStats(), RunningStats(config.action_size)
        self.readings = RunningStats(config.state_size)
        self.externally_driven = 0  # steps that someone else drove
        self.postponed: list[Bag] = []  # for want of disk space
        self.problem = ""

    def take(self, bags: Iterable[Bag]) -> None:
        """Add the bags that are new."""
        for bag in bags:
            self._try(bag, self.episodes)

    def restore(self, taken: dict[str, Taken], episodes: int) -> bool:
        """Read a checkpoint's bags again, wherever in the run folder they now are.

        Returns whether their rewards have changed.
        """
        places = [self.folder.bags, *(Path(entry["path"]) for entry in taken.values())]
        bags = {bag.signature: bag for place in places for bag in find_bags(place)}
        by_digest = {bag.digest: bag for bag in bags.values()}
        for digest, entry in taken.items():
            if digest in by_digest:
                self._try(by_digest[digest], entry["first"])
            else:
                log.warning("the bag %s is gone; put it back to train on it", entry["path"])
        self.episodes = max(self.episodes, episodes)
        return any(entry["rewards"] != taken[key]["rewards"] for key, entry in self.taken.items())

    def _try(self, bag: Bag, first: int) -> None:
        try:
            if bag.digest not in self.taken:
                checksum = self._load(bag, first)
                self.taken[bag.digest] = Taken(path=str(bag.path), first=first, rewards=checksum)
                self.problem = ""
        except (PlanetError, OSError) as error:
            self.problem = f"skipped the bag {bag.path}: {error}"
            log.warning(self.problem)
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                self.postponed.append(bag)

    def _load(self, bag: Bag, index: int) -> int:
        """All of a bag's episodes, or none. Returns the checksum of their rewards."""
        episodes: dict[int, list[Span]] = defaultdict(list)
        dropped: Counter[str] = Counter()
        returns: dict[int, float] = defaultdict(float)
        ends: dict[int, int] = {}
        checksum = externally_driven = 0
        for stretch in self.reader.read(bag, dropped):
            episodes[stretch.number].append(self.replay.add(stretch))
            externally_driven += stretch.externally_driven * stretch.steps
            returns[stretch.number] += float(stretch.rewards.sum())
            ends[stretch.number] = stretch.end
            checksum = zlib.crc32(stretch.rewards.astype("<f4").tobytes(), checksum)
        for problem in bag.problems:
            log.warning("%s: %s; using the rest", bag.path, problem)
        if dropped:
            causes = ", ".join(f"{count} for {cause}" for cause, count in dropped.most_common(5))
            steps = sum(span.length - 1 for spans in episodes.values() for span in spans)
            level = logging.WARNING if 10 * dropped.total() > steps else logging.INFO
            log.log(level, "%s: %d steps used; dropped %s", bag.path.name, steps, causes)
        gate = self.config.gate
        for spans in episodes.values():
            for span in spans:
                rows = self.replay.rows[span.rows][1:]  # the first has no action or reward
                self.rewards.add(rows["reward"])
                self.actions.add(rows["action"])
                self.readings.add(rows["readings"])
            index += 1
            if index % gate.hold_every:
                self.training += spans
            else:
                # The oldest then joins the training data, and never judges a model again.
                self.held.append(spans)
                if len(self.held) > max(gate.held, gate.held_share * index):
                    self.training += self.held.pop(0)
            self.lengths.append(sum(span.length - 1 for span in spans))
        self.episodes, self.externally_driven = index, self.externally_driven + externally_driven
        self.returns += returns.values()
        self.ends += ends.values()
        self.newest = max([self.newest, *ends.values()])
        return checksum

    @property
    def steps(self) -> int:
        return sum(self.lengths)

    @property
    def held_spans(self) -> list[Span]:
        return [span for spans in self.held for span in spans]
