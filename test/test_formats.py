"""What a released version stored must open whole in every later one.

`fixtures/format1` is the run folder of six short cartpole episodes through the nodes, with a tiny
model. Never write it again: a new format gets a new folder, and this one a migration.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from planet_ros import Agent
from planet_ros.cli.main import main
from planet_ros.control.model_loader import ModelLoader
from planet_ros.learning.learner import Learner
from planet_ros.learning.metrics import read_rounds
from planet_ros.report.page import predict
from planet_ros.report.run import read_run
from planet_ros.store.model_file import ModelFile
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
    learner.save()
    learner.close()
    again = ModelFile.read(folder.checkpoint)
    assert (again.run, again.version, again.extra["updates"]) == (stored.run, 2, 6)
    assert learner.dataset.returns == pytest.approx(RETURNS, abs=1e-4)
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
