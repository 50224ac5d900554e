"""The one owner of a run's data: which bags are at hand, and what to train on or hold out."""

import errno
import logging
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planet_ros.bags.find import Bag, find_bags
from planet_ros.config import Config
from planet_ros.config.robot import DEPTH_RANGE
from planet_ros.dataset.cache import Cache, DecodedBag, Episode, stretches
from planet_ros.dataset.rewards import plausible_range
from planet_ros.dataset.stats import ColumnStats
from planet_ros.errors import PlanetError
from planet_ros.progress import Progress
from planet_ros.store.manifest import BagEntry, Manifest
from planet_ros.store.run_folder import RunFolder

log = logging.getLogger(__name__)

Spans = NDArray[np.int64]  # (n, 3): a bag's number in `Dataset.decoded`, a first row and a length
ANY_REWARD = (-math.inf, math.inf)


class Summary(NamedTuple):
    """The usable steps of an episode in one bag."""

    spans: Spans
    stats: ColumnStats  # of each step's reward, motion and readings, in the robot's units
    end: int  # the stamp of its last step, in microseconds
    external_steps: int  # that someone other than the controller drove

    @property
    def steps(self) -> int:
        return self.stats.rows

    @property
    def total_reward(self) -> float:
        return float(np.nan_to_num(float(self.stats.mean[0]) * self.steps))


class Dataset:
    """Memory holds a summary of each episode. The rows stay in the cache."""

    def __init__(self, config: Config, folder: RunFolder, manifest: Manifest | None = None) -> None:
        self.folder = folder
        self.manifest = manifest or Manifest(config.gate)
        self.cache = Cache(config, folder.cache)
        self.found: dict[str, Bag] = {}  # by digest
        self.decoded: list[DecodedBag] = []
        self.loaded: dict[str, dict[int, Summary]] = {}  # by digest, then index in the manifest
        self.newest = 0  # the stamp of the latest step
        self.postponed: list[Bag] = []  # for want of disk space
        self.problem = ""  # with the last bag, if it was skipped
        self.outliers = 0  # steps that are left out for their reward
        self.wants_held = False  # out of turn, as none is at hand or the gate has doubts
        self._select()

    @property
    def config(self) -> Config:
        """With the frame of the first bag, if it had none."""
        return self.cache.config

    @property
    def depth_views(self) -> set[int]:
        stated = (n for n, e in enumerate(self.config.cameras) if e.depth_range != DEPTH_RANGE)
        return {*stated, *(view for each in self.decoded for view in each.framing.depth)}

    def restore(self) -> None:
        """Take the manifest's bags again, from wherever they now are."""
        places = [each for each in self.manifest.places(self.folder.path) if each.exists()]
        wanted, inside = set(places), self.folder.bags
        folders = {each if each.is_dir() else each.parent for each in places}
        folders = {each for each in folders if not each.is_relative_to(inside)}
        bags = [bag for each in sorted(folders) for bag in find_bags(each, deep=False)]
        bags = [bag for bag in bags if bag.path in wanted]
        known = self.manifest.bags
        bags += [bag for bag in find_bags(inside) if self._digest(bag) in known]
        order = {digest: place for place, digest in enumerate(known)}
        bags.sort(key=lambda bag: order.get(self._digest(bag), len(order)))
        self._check_labels(bags)
        self.take(bags)

    def take(self, bags: Iterable[Bag]) -> bool:
        """Add the new bags, and say if there were any. A bad one is reported and skipped."""
        bags, new = list(bags), dict[str, Bag]()
        with Progress("finding bags", len(bags), "bag") as progress:
            for bag in bags:
                if (digest := self._digest(bag)) and digest not in self.found:
                    new.setdefault(digest, bag)
                progress.advance()
        if not new:
            return False
        self.found |= new
        task, kept = self.manifest.contents.task, self._within_cap()
        room = self.config.run.cache_gb * 1e9 - sum(kept.values())
        with Progress("reading bags", len(new), "bag") as progress:
            for digest, bag in new.items():
                if digest in kept or digest not in self.manifest.bags:
                    with self._skipping(bag, digest):
                        room -= self._load(bag, digest, task) - kept.get(digest, 0)
                if room < 0:
                    room = self._evict()
                progress.advance()
        self._evict()
        self._select()
        with suppress(PlanetError):  # the learner insists before it trains
            self.manifest.save()
        return True

    def has(self, bag: Bag) -> bool:
        """Whether it was taken, and has a usable step."""
        digest = self._digest(bag)
        return digest in self.found and bool(self.loaded.get(digest, True))

    def reopen(self) -> None:
        """Decode the bags again if someone has deleted the cache meanwhile."""
        numbers = np.unique(np.concatenate([self.training, self.held])[:, 0])
        if not all(self.decoded[number].frames_file.exists() for number in numbers):
            bags, self.found, self.loaded = list(self.found.values()), {}, {}
            self.take(bags)

    def _digest(self, bag: Bag) -> str:
        """Empty if it cannot be read. Files that have not changed are not read again."""
        digests = self.manifest.contents.digests
        with self._skipping(bag):
            if (signature := bag.signature) not in digests:
                digests[signature] = bag.digest
            return digests[signature]
        return ""

    @contextmanager
    def _skipping(self, bag: Bag, digest: str = "") -> Iterator[None]:
        try:
            yield
        except (PlanetError, OSError) as error:
            self.found.pop(digest, None)
            self.problem = f"skipped the bag {bag.path}: {error}"
            log.warning(self.problem)
            cause = error if isinstance(error, OSError) else error.__cause__
            if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
                self.postponed.append(bag)

    def _check_labels(self, bags: list[Bag]) -> None:
        """A reward function may read other files, so one bag shows whether it still agrees."""
        if not self.cache.function or not bags:
            return
        with suppress(PlanetError, OSError):  # each bag will then say why
            for bag in sorted(bags, key=lambda bag: sum(f.stat().st_size for f in bag.files)):
                if not (decoded := self.cache.labelled(digest := self._digest(bag))):
                    continue
                before = decoded.rows()["reward"]
                if len(np.unique(before)) > 2:  # beside NaN; a constant would show little
                    after = self.cache.load(bag, digest, relabel=True).rows()["reward"]
                    if np.array_equal(before, after, equal_nan=True):
                        return
                    break
        self.cache.forget_labels()

    def _load(self, bag: Bag, digest: str, task: int) -> int:
        """Returns the bytes that it takes in the cache."""
        decoded, manifest = self.cache.load(bag, digest), self.manifest
        rows, episodes = decoded.rows(), decoded.header["episodes"]
        self.decoded.append(decoded)
        summaries, indices, returns = {}, [], []
        numbers = [number for number, _ in episodes]
        known = manifest.known_indices(digest, numbers)
        for (number, marks), hint in zip(episodes, known, strict=True):
            first, end = rows["episode"].searchsorted([number, number + 1])
            summary = _summarise(rows[first:end], len(self.decoded) - 1, first, ANY_REWARD)
            steps = summary.steps if summary else 0
            indices.append(index := manifest.place(marks, steps, self.wants_held, hint))
            returns.append((steps, summary.total_reward if summary else 0.0))
            if summary:
                summaries[index] = summary
                self.wants_held &= not manifest.episodes[index].held
        self.loaded[digest], self.problem = summaries, ""
        self.newest = max(self.newest, int(rows["stamp"].max(initial=0)))

        entry = BagEntry(
            str(bag.path),
            indices,
            returns,
            self.cache.reward_source,
            task,
            numbers,
            os.path.relpath(bag.path, self.folder.path),
            decoded.size,
            externally_driven=any(each.external_steps for each in summaries.values()),
        )
        before, manifest.bags[digest] = manifest.bags.get(digest), entry
        if before and before.task == task and before.has_other_rewards(entry):
            manifest.contents.task = task + 1
        if not before or before.returns != returns:
            _report(bag, decoded.dropped, sum(steps for steps, _ in returns))
        return decoded.size

    def _within_cap(self) -> dict[str, int]:
        """The bags that the cache has room for, with their sizes.

        The first to leave are absent ones, then the controller's oldest, and last a person's.
        """
        entries, kept, total = list(self.manifest.bags.items()), dict[str, int](), 0
        entries.sort(key=lambda entry: (entry[0] in self.found, entry[1].externally_driven))
        for digest, entry in reversed(entries):
            if (total := total + entry.cache_bytes) > self.config.run.cache_gb * 1e9 and kept:
                break
            kept[digest] = entry.cache_bytes
        return kept

    def _evict(self) -> float:
        """Returns the bytes that are left under the cap."""
        kept = self._within_cap()
        self.loaded = {digest: each for digest, each in self.loaded.items() if digest in kept}
        self.cache.keep_only(kept)
        return max(0, self.config.run.cache_gb * 1e9 - sum(kept.values()))

    def _select(self) -> None:
        """Each episode once, from the bag that has most of it, and without its outliers."""
        manifest, chosen = self.manifest, dict[int, Summary]()
        for digest, summaries in self.loaded.items():
            manifest.bags[digest].task = manifest.contents.task
            for index, summary in summaries.items():
                if index not in chosen or summary.steps > chosen[index].steps:
                    chosen[index] = summary
        self.missing_steps = sum(
            e.steps for i, e in enumerate(manifest.episodes) if i not in chosen
        )
        self.episodes = dict(sorted(self._without_outliers(chosen).items()))
        held = [each for i, each in self.episodes.items() if manifest.episodes[i].held]
        rest = [each for i, each in self.episodes.items() if not manifest.episodes[i].held]
        gate = self.config.gate
        self.held_episodes = held[-max(gate.held, math.ceil(gate.held_share * len(chosen))) :]
        self.training, self.held = (_spans(each) for each in (rest, self.held_episodes))
        self.wants_held |= not held
        self.steps = sum(each.steps for each in self.episodes.values())
        self.external_steps = sum(each.external_steps for each in self.episodes.values())
        if self.episodes:
            stats = ColumnStats.merged([each.stats for each in held + rest])
            size = self.config.action_size
            self.rewards, self.motions = stats.columns(0), stats.columns(slice(1, 1 + size))
            self.readings = stats.columns(slice(1 + size, None))

    def _without_outliers(self, episodes: dict[int, Summary]) -> dict[int, Summary]:
        ranges = np.array([each.stats.table[:2, 0] for each in episodes.values()]).reshape(-1, 2)
        low, high = plausible_range(ranges, self.config.reward.peak)
        kept, count = {}, 0
        for index, summary in episodes.items():
            clean: Summary | None = summary
            if not low <= summary.stats.low[0] <= summary.stats.high[0] <= high:
                (number, first, _), (_, last, length) = summary.spans[[0, -1]]
                rows = self.decoded[number].rows(first, last + length - first)
                clean = _summarise(rows, number, first, (low, high))
                count += summary.steps - (clean.steps if clean else 0)
            if clean:
                kept[index] = clean
        if count != self.outliers and count:
            log.warning(
                "dropped %d steps whose rewards, of up to %.3g, are far outside all others; if "
                "they are meant, set reward.peak",
                count,
                np.abs(ranges).max(),
            )
        self.outliers = count
        return kept

    @property
    def absent(self) -> list[Path]:
        """The bags that were taken once, and have episodes that no bag at hand has."""
        here = {i for digest in self.found for i in self.manifest.bags[digest].episodes}
        entries = self.manifest.bags.values()
        return [Path(each.path) for each in entries if not here.issuperset(each.episodes)]

    def some_frames(self, count: int) -> NDArray[np.uint8]:
        """At most that many, evenly spaced over all episodes."""
        spans = _spans(list(self.episodes.values()))
        total = spans[:, 2].sum()
        return self.frames_at(spans, np.arange(0, total, 1 + total // count))

    def frames_at(self, spans: Spans, rows: NDArray[np.int64]) -> NDArray[np.uint8]:
        """`rows` count through the spans, one after the other."""
        ends = spans[:, 2].cumsum()
        places = ends.searchsorted(rows, side="right")
        return np.concatenate(
            [
                self.decoded[number].frames(first + length - (end - row), 1)
                for (number, first, length), end, row in zip(
                    spans[places], ends[places], rows, strict=True
                )
            ]
        )

    def read(self, span: Iterable[int]) -> Episode:
        number, first, length = map(int, span)
        return Episode.read(self.decoded[number], first, length)


def _spans(episodes: list[Summary]) -> Spans:
    return np.concatenate([np.zeros((0, 3), np.int64), *(each.spans for each in episodes)])


def _summarise(
    rows: NDArray[np.void], number: int, first: int, plausible: tuple[float, float]
) -> Summary | None:
    rewards = rows["reward"]
    usable = (plausible[0] <= rewards) & (rewards <= plausible[1])
    if not len(steps := rows[usable]):
        return None
    spans = stretches(np.where(usable, rewards, np.nan)) + np.array([first, 0])
    stats = ColumnStats.of(np.column_stack([steps["reward"], steps["motion"], steps["readings"]]))
    external = int(steps["externally_driven"].sum())
    return Summary(np.insert(spans, 0, number, 1), stats, int(steps["stamp"][-1]), external)


def _report(bag: Bag, dropped: Counter[str], steps: int) -> None:
    for problem in bag.problems:
        log.warning("%s: %s; using the rest", bag.path, problem)
    if dropped:
        causes = ", ".join(f"{count} for {cause}" for cause, count in dropped.most_common(5))
        level = logging.WARNING if 10 * dropped.total() > steps else logging.INFO
        log.log(level, "%s: %d steps used; dropped %s", bag.path.name, steps, causes)
