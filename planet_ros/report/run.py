"""Reads what a run folder holds. It changes nothing, so the run may be going on."""

import tempfile
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from planet_ros.bags.find import Bag, find_bags
from planet_ros.config import Config, Settings, build, check_match, flatten, inherit
from planet_ros.dataset.dataset import Dataset
from planet_ros.dataset.replay import Replay
from planet_ros.errors import PlanetError
from planet_ros.learning.metrics import read_rounds
from planet_ros.learning.report_sample import ReportSample
from planet_ros.report.ticks import Ticks
from planet_ros.store.manifest import Manifest
from planet_ros.store.model_file import ModelFile
from planet_ros.store.models import ModelStore
from planet_ros.store.run_folder import RunFolder


@dataclass(frozen=True)
class Run:
    folder: RunFolder
    model: ModelFile | None
    config: Config
    rounds: list[dict[str, Any]]
    ticks: Ticks
    review: ReportSample
    problems: list[str]


def read_run(
    folder: RunFolder, settings: Settings | None = None, model: ModelFile | None = None
) -> Run:
    """`settings` describe the robot, for bags that no learner has read."""
    # Until the learner accepts a model, its best is the one that the run started from.
    store = ModelStore(folder)
    if not model and (stored := store.latest() or store.driving() or store.best()):
        model = stored.model
    checkpoint = ModelFile.read(folder.checkpoint) if folder.checkpoint.exists() else None
    bags = find_bags(folder.bags)
    if model and checkpoint:
        check_match(checkpoint.config, model.config)
    config = _config(folder, model or checkpoint, settings, bags)
    ticks = Ticks(bags)
    learned = ReportSample.from_arrays(checkpoint.tensors) if checkpoint else None
    manifest = Manifest.of_run(config.gate, folder, checkpoint)
    counted = checkpoint.extra["episodes"] if checkpoint and learned else 0
    taken = {key for key, bag in manifest.bags.items() if max(bag.episodes, default=-1) < counted}
    new = [bag for bag in bags if bag.digest not in taken]
    with tempfile.TemporaryDirectory() as scratch:
        data = Dataset(config, RunFolder(scratch))
        data.take(new)
        with closing(Replay(data)) as replay:
            review = ReportSample.of(replay, trained=bool(checkpoint) and not learned)
    problems = ticks.problems
    if unread := sum(bag.digest not in data.found for bag in new):
        problems = [
            *problems,
            f"The returns leave out {unread} of {len(bags)} bags. The log of `planet report` says "
            "why; it may need the robot's --config.",
        ]
    if learned:
        review = max(learned, review, key=lambda each: len(each.frames))._replace(
            returns=np.concatenate([learned.returns, review.returns]),
            ends=np.concatenate([learned.ends, review.ends]),
        )
    return Run(folder, model, config, read_rounds(folder), ticks, review, problems)


def _config(
    folder: RunFolder, weights: ModelFile | None, settings: Settings | None, bags: list[Bag]
) -> Config:
    if weights and settings:
        check_match(config := build(inherit(settings, weights.config)), weights.config)
        return config
    if weights:
        return build(flatten(weights.config) | ({} if weights.rewarded else {"reward.topic": ""}))
    if not bags:
        raise PlanetError(f"{folder.path} holds no model and no bag; give a run folder")
    if not settings:
        raise PlanetError(f"{folder.path} holds no model yet; give --model or --config")
    return build(settings)
