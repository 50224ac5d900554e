"""What a released version stored must open whole in every later one.

`fixtures/format1` is the run folder of six short cartpole episodes through the nodes, with a tiny
model. Never write it again: a new format gets a new folder, and this one a migration.
"""

import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open

from planet_ros import Agent
from planet_ros.bags.find import find_bags
from planet_ros.cli.main import main
from planet_ros.config import build, flatten
from planet_ros.config.settings import is_local
from planet_ros.control.model_loader import ModelLoader
from planet_ros.learning.learner import Learner
from planet_ros.learning.metrics import read_rounds
from planet_ros.report.page import predict
from planet_ros.report.run import read_run
from planet_ros.store.manifest import BagEntry
from planet_ros.store.migrations import FORMAT_1_SETTINGS
from planet_ros.store.model_file import ModelFile
from planet_ros.store.models import ModelStore
from planet_ros.store.run_folder import RunFolder

RETURNS = [0.3253, 0.1891, 0.2227, 0.9411, 1.3033, 3.8421]


@pytest.fixture
def folder(tmp_path):
    return RunFolder(
        shutil.copytree(Path(__file__).parent / "fixtures" / "format1", tmp_path / "a")
    )


def test_the_model_predicts_what_it_did(folder):
    frames, rewards = predict(Agent.load(folder.model).model, read_run(folder).review)
    assert rewards == pytest.approx([3.5286, 0.5951, 0.2154, 0.1985], abs=2e-3)
    assert frames.mean() == pytest.approx(77.425, abs=0.01)


def test_the_learner_takes_up_every_tensor_and_bag(folder, caplog):
    stored = ModelFile.read(folder.checkpoint)
    learner = Learner(stored.config, folder)
    learner.take([])
    learner.save()
    learner.close()
    again = ModelFile.read(folder.checkpoint)
    assert (again.run, again.version, again.extra["updates"]) == (stored.run, 2, 6)
    assert [each.held for each in learner.dataset.manifest.episodes] == [i == 3 for i in range(6)]
    assert [each.total_reward for each in learner.dataset.episodes.values()] == pytest.approx(
        RETURNS, abs=1e-4
    )
    for name, array in stored.tensors.items():
        np.testing.assert_array_equal(again.tensors[name], array, name)
    assert not caplog.records


def test_training_goes_on(folder):
    arguments = ["cartpole-swingup", f"--run-dir={folder.path}", "--set=sim.steps=64"]
    assert main(["train", *arguments, "--episodes=7"]) == 0
    assert [each["updates"] for each in read_rounds(folder)] == [3, 6, 9]


def test_the_controllers_store_rolls_back(folder):
    loader = ModelLoader(ModelFile.read(folder.model).config, folder)
    loader.start_from(None)
    assert loader.current.version == 2
    assert "back at version 1" in loader.roll_back()


def test_the_report_has_it_all(folder):
    run = read_run(folder)
    assert run.review.returns == pytest.approx(RETURNS, abs=1e-4)
    assert (run.ticks.kinds.total(), len(run.ticks.swaps), run.problems) == (6 * 9, 1, [])
    assert main(["report", str(folder.path)]) == 0


def test_no_old_file_is_changed_or_pruned_and_each_model_is_listed(folder, capsys):
    old = {path: path.read_bytes() for path in folder.path.glob("controller/*")}
    assert main(["models", str(folder.path), "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["models"]
    assert [(row["version"], "driving" in row["labels"]) for row in rows] == [(1, False), (2, True)]
    assert not folder.models.exists()
    test_training_goes_on(folder)
    assert {path: path.read_bytes() for path in old} == old
    assert main(["models", str(folder.path), "--roll-back=1"]) == 0
    assert ModelStore(folder).current().model.version == 1


def test_a_pause_and_a_bag_that_is_absent_carry_over(folder, tmp_path):
    (folder.path / "controller" / "paused").touch()
    away = sorted(folder.bags.iterdir())[3].rename(tmp_path / "away")
    config = ModelFile.read(folder.checkpoint).config
    with closing(Learner(config, folder)) as learner:
        learner.take([])
        learner.save()
        assert (learner.dataset.missing_steps, len(learner.dataset.held)) == (8, 0)
    with closing(Learner(config, folder)) as learner:
        learner.take(find_bags(away))
        assert (len(learner.dataset.episodes), len(learner.dataset.held)) == (6, 1)
        assert (learner.counters.pending_updates, learner.counters.task) == (0, 0)
    assert ModelStore(folder).pointers().paused


def test_no_setting_of_an_old_model_comes_from_todays_defaults(folder):
    """A new stored setting needs its format 1 value in the migrations."""
    with safe_open(folder.model, "np") as file:
        stored = json.loads(file.metadata()["config"])
    portable = {key for key in flatten(build({})) if not is_local(key)}
    assert portable == stored.keys() | FORMAT_1_SETTINGS.keys()


@pytest.mark.parametrize(("factor", "tasks"), [(1, 0), (2, 1)])
def test_an_edited_reward_is_a_new_task_and_a_dropped_step_is_none(factor, tasks):
    old = BagEntry("", [0, 1, 2], [(-1, 5.0), (-1, 7.0), (-1, 2.0)])
    new = [(8, factor * 5.0), (7, factor * 6.5), (8, factor * 2.0)]
    assert old.has_other_rewards(BagEntry("", [0, 1, 2], new, "source")) == tasks
