"""The model store and the manifest, under random orders of all that people do to a run."""

import os
import random
import shutil
from contextlib import suppress

import numpy as np
import pytest

from drives import base_config, slider_bag, write
from planet_ros.bags.find import find_bags
from planet_ros.learning.learner import Learner
from planet_ros.store import models
from planet_ros.store.models import ModelStore
from planet_ros.store.run_folder import RunFolder

EVENTS = {"record": 8, "train": 5, "move": 2, "copy": 2, "cut": 2, "remove": 1, "restore": 1}
EVENTS |= {
    "relabel": 1,
    "kill": 3,
    "roll_back": 1,
    "pin": 1,
    "restart": 2,
    "move_run": 1,
    "wipe": 1,
}


class Killed(BaseException):
    pass


class History:
    """An episode is known here by a pixel of its first frame, and not by the manifest's marks."""

    def __init__(self, path, monkeypatch):
        self.path, self.monkeypatch = path, monkeypatch
        self.folder, self.bags, self.away = RunFolder(path / "run"), path / "bags", path / "away"
        self.away.mkdir()
        self.recorded, self.factor, self.learner = 0, 1, None
        self.trained, self.held, self.kept = set(), set(), set()
        for _ in range(5):
            self.record()
        self.restart()

    def some_bag(self, folder):
        return random.choice(sorted(folder.iterdir()) or [None])

    def name(self):
        return f"{random.getrandbits(32):x}"

    def record(self):
        self.recorded += 1
        slider_bag(self.bags, self.recorded).rename(self.bags / self.name())

    def move(self):
        self.bags = self.bags.rename(self.path / self.name())

    def copy(self):
        shutil.copytree(self.some_bag(self.bags), self.bags / self.name())

    def cut(self):
        """A bag as it was while still being written."""
        messages = list(find_bags(self.some_bag(self.bags))[0].read(lambda *_: True))
        write(self.bags, messages[: random.randint(12, 45)]).rename(self.bags / self.name())

    def remove(self):
        if len(os.listdir(self.bags)) > 1:
            self.some_bag(self.bags).rename(self.away / self.name())

    def restore(self):
        if bag := self.some_bag(self.away):
            bag.rename(self.bags / self.name())

    def wipe(self):
        shutil.rmtree(self.folder.cache, ignore_errors=True)

    def move_run(self):
        self.folder = RunFolder(self.folder.path.rename(self.path / self.name()))
        self.restart()

    def relabel(self):
        self.factor += 1
        self.restart()

    def restart(self):
        source = f"def reward(moment): return {self.factor} * moment['/reward'].data"
        (self.path / "task.py").write_text(source)
        changes = {"reward.function": f"{self.path}/task.py:reward", "reward.inputs": ["/reward"]}
        changes |= {"command.high": [1], "training.updates": 1, "training.batch": 12}
        changes |= {
            "command.hold": random.choice([0.5, 0.09]),
            "gate.hold_every": 2,
            "gate.error_ratio": 1e9,
            "run.cache_gb": 0.004,
        }
        self.close()
        self.learner = learner = Learner(base_config(changes), self.folder)
        sample = learner.replay.sample

        def watched(spans, size, length, generator):
            side = self.trained if length == learner.config.training.chunk else self.held
            side.update(map(self.identify, spans))
            return sample(spans, size, length, generator)

        learner.replay.sample = watched

    def identify(self, span):
        return int(self.learner.dataset.read(span).frames[0, 0, 0, 0])

    def train(self):
        self.learner.take(find_bags(self.bags))
        for _ in range(3):
            if self.learner.ready:
                self.learner.train()
        data = self.learner.dataset
        data.reopen()
        at_hand = [self.identify(each.spans[0]) for each in data.episodes.values()]
        assert len(set(at_hand)) == len(at_hand) <= len(data.manifest.episodes) <= self.recorded

    def kill(self):
        """Just before one of the renames that commit a file."""
        replace, left = os.replace, iter(range(random.randrange(8)))

        def dying(*arguments):
            if next(left, None) is None:
                raise Killed
            replace(*arguments)

        with self.monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(os, "replace", dying)
            self.train()
        self.restart()

    def some_model(self, store):
        versions = [each.path.name for each in store.versions()]
        return store.find(random.choice(versions)) if versions else None

    def pin(self):
        if model := self.some_model(store := ModelStore(self.folder)):
            store.keep(model, "pinned")
            self.kept.add(model.key)

    def roll_back(self):
        if (model := self.some_model(store := ModelStore(self.folder))) and store.current():
            store.roll_back(model, store.current().model)
            self.restart()
            assert store.current().model.key == model.key
            training = self.learner.trainer.model.to_arrays() | self.learner.distiller.to_arrays()
            np.testing.assert_equal(training, model.tensors)

    def check(self):
        assert not self.trained & self.held
        store = ModelStore(self.folder)
        pointers = store.pointers()
        assert self.kept <= {each.path.stem for each in store.versions()}
        for name in filter(None, (pointers.best, pointers.driving, *pointers.start)):
            assert (self.folder.path / name).is_file()

    def close(self):
        if self.learner:
            self.learner.close()


@pytest.mark.parametrize("seed", range(int(os.environ.get("PLANET_TEST_HISTORIES", 3))))
def test_no_episode_counts_twice_or_changes_sides_and_no_kept_model_is_lost(
    seed, tmp_path, monkeypatch
):
    random.seed(seed)
    monkeypatch.setattr(models, "KEPT", 2)
    history = History(tmp_path, monkeypatch)
    for event in random.choices(list(EVENTS), EVENTS.values(), k=60):
        getattr(history, event)()
        history.check()
    history.close()
    assert min(len(history.trained), len(history.held)) >= 1
