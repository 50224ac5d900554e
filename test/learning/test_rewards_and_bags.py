"""`planet train` on rewards that are wrong or edited, and on bags that move."""

import json
import shutil

import numpy as np
import pytest

from drives import BASE, slider_bag, write
from planet_ros import progress
from planet_ros.bags.find import find_bags
from planet_ros.cli.main import main
from planet_ros.dataset import teleop_bag
from planet_ros.dataset.rewards import plausible_range
from planet_ros.learning.learner import Learner
from planet_ros.learning.metrics import read_rounds
from planet_ros.learning.trainer import Trainer
from planet_ros.store.model_file import ModelFile
from planet_ros.store.models import ModelStore
from planet_ros.store.run_folder import RunFolder
from support import TINY


class Run:
    def __init__(self, path):
        self.path, self.folder, self.bags = path, RunFolder(path / "run"), path / "teleop"
        for seed in range(1, 9):
            slider_bag(self.bags, seed)

    def train(self, *options, reward="value", bags=None):
        source = f"def reward(moment):\n    value = moment['/reward'].data\n    return {reward}\n"
        (self.path / "task.py").write_text(source)
        settings = BASE | {"command.high": [1], "reward.function": "task.py:reward"}
        settings |= {"reward.inputs": ["/reward"], "gate.error_ratio": 3}
        (self.path / "robot.yaml").write_text(json.dumps(TINY | settings))
        arguments = [f"--bags={bags or self.bags}", f"--run-dir={self.folder.path}", *options]
        return main(["train", str(self.path / "robot.yaml"), *arguments])

    @property
    def model(self):
        return ModelFile.read(self.folder.model)

    @property
    def last_round(self):
        return read_rounds(self.folder)[-1]


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path)


@pytest.mark.parametrize("stray", [1e6, -1e6, 50, 1e300])
@pytest.mark.parametrize("first", [False, True])
def test_a_stray_reward_is_dropped_and_reported_and_harms_no_model(run, caplog, stray, first):
    if not first:
        assert run.train() == 0
    slider_bag(run.bags, 99, stray)
    assert run.train() == 0
    assert "dropped 1 steps whose rewards" in caplog.text
    assert "anew" not in caplog.text
    assert run.model.tensors["reward_scale"] == pytest.approx(1, rel=0.1)
    assert run.last_round["reward"] < 1
    assert ModelStore(run.folder).best()


@pytest.mark.parametrize(
    ("highs", "believed"),
    [
        ([0] * 30 + [1], 1),  # the first success of a sparse task
        ([0] * 30 + [1, 1e6], 1),
        ([1] * 30 + [100] * 2, 1),
        ([1] * 30 + [100] * 3, 100),  # a bonus, once it has recurred
        ([1] * 30 + [1e6] * 5, 1),  # a glitch that recurs
        ([1] * 10 + [1e6] * 10, 1e6),  # another unit
    ],
)
def test_which_rewards_are_believed(highs, believed):
    _, most = plausible_range(np.array([[0, high] for high in highs], float), peak=0)
    assert max(high for high in highs if high <= most) == believed


@pytest.mark.parametrize("existing", [False, True])
@pytest.mark.parametrize(
    ("reward", "words"),
    [
        ("1e39 * (1 + value)", "scale them to about 1"),
        ("1e-42 * value", "scale them to about 1"),
        ("1e9 + value", "subtract their offset"),
        ("3", "every reward is 3"),
        ("1 / 0", "ZeroDivisionError"),
    ],
)
def test_rewards_that_cannot_be_learned_are_refused_by_name(run, capsys, reward, words, existing):
    if existing:
        assert run.train() == 0
    before = existing and run.folder.model.read_bytes()
    assert run.train(reward=reward) == 2
    assert words in capsys.readouterr().err.splitlines()[-1]
    assert before == (run.folder.model.exists() and run.folder.model.read_bytes())
    assert run.train() == 0


def test_an_edited_reward_is_trained_also_across_a_restart_with_no_image_decoded(run, monkeypatch):
    assert run.train("--updates=12") == 0
    old, train = run.model, Learner.train
    monkeypatch.setattr(teleop_bag, "read_picture", None)

    def interrupted(*arguments):
        train(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Learner, "train", interrupted)
        assert run.train("--updates=12", reward="5 - 2 * value") == 130
    assert (run.last_round["updates"], run.model.version) == (16, old.version)
    for _ in range(2):
        assert run.train("--updates=12", reward="5 - 2 * value") == 0
        assert (run.last_round["updates"], run.model.version) == (24, old.version + 1)
    assert run.model.tensors["reward_offset"] == pytest.approx(3, abs=0.1)
    assert run.last_round["error_ratio"] < 1  # so it was compared with the old task's best
    assert ModelStore(run.folder).find(str(old.version)).key == old.key


def test_a_reward_that_changes_through_another_file_is_noticed(run, monkeypatch):
    for factor in (1, 4):
        monkeypatch.setenv("FACTOR", str(factor))
        assert run.train(reward="value * int(__import__('os').environ['FACTOR'])") == 0
        assert run.model.tensors["reward_scale"] == pytest.approx(1 / factor, rel=0.1)


def test_settings_that_pair_the_same_bags_otherwise_bring_no_new_episode_or_task(run, caplog):
    assert run.train() == 0
    before = run.last_round
    assert run.train("--set=control.budget=0.001", "--set=command.hold=0.09") == 0
    assert ("anew" in caplog.text, run.last_round) == (False, before)
    assert len(json.loads(run.folder.manifest.read_text())["episodes"]) == 8


def test_renamed_copied_and_half_written_bags_count_once(run, capsys):
    whole = slider_bag(run.path / "elsewhere", 50)
    (file,) = whole.glob("*.mcap")
    half = list(find_bags(whole)[0].read(lambda *_: True))[:30]
    write(run.bags, half)
    assert run.train() == 0
    before = json.loads(run.folder.manifest.read_text())["episodes"]
    run.bags = run.bags.rename(run.path / "renamed")
    shutil.copytree(run.bags, run.bags / "copy")
    shutil.copy(file, run.bags)
    assert run.train() == 0
    after = json.loads(run.folder.manifest.read_text())["episodes"]
    assert [each["held"] for each in after] == [each["held"] for each in before]
    assert (before[8]["steps"], after[8]["steps"], run.last_round["episodes"]) == (9, 15, 9)
    capsys.readouterr()
    assert main(["inspect", str(run.bags), f"--config={run.path}/robot.yaml", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["steps"]["usable"] == 9 * 15


def test_absent_bags_are_known_slow_the_learning_and_come_back(run, caplog, monkeypatch):
    assert run.train() == 0
    away, shares, update = run.bags.rename(run.path / "away"), [], Trainer.update
    monkeypatch.setattr(Trainer, "update", lambda *each: shares.append(each[2]) or update(*each))
    for seed in range(20, 24):
        slider_bag(run.path / "new", seed)
    assert run.train(bags=run.path / "new") == 0
    assert "8 bags of this run are absent" in caplog.text
    assert (set(shares), run.model.steps) == ({4 / 12}, 12 * 15)
    away.rename(run.bags)
    slider_bag(run.path / "new", 24)
    assert run.train(bags=run.path / "new") == 0
    assert (shares[-1], run.last_round["episodes"]) == (1, 13)


def test_the_cache_can_be_deleted_or_damaged_and_keeps_to_its_cap(run, monkeypatch):
    assert run.train("--updates=4") == 0
    shutil.rmtree(run.folder.cache)
    assert run.train("--updates=8") == 0
    for pattern in ("*.frames", "*.rows"):
        (file := max(run.folder.cache.rglob(pattern))).write_bytes(file.read_bytes()[:-9])
        assert run.train("--updates=8") == 0
    monkeypatch.setattr(
        teleop_bag, "read_picture", None
    )  # so no bag that has left is decoded again
    for updates in (12, 16):
        assert run.train(f"--updates={updates}", "--set=run.cache_gb=0.0013") == 0
        assert len(list(run.folder.cache.rglob("*.frames"))) == 6
    assert (run.last_round["updates"], len(find_bags(run.bags))) == (16, 8)


def test_a_redirected_log_has_lines_of_progress_and_no_bars(run, capsys, caplog, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    assert run.train() == 0
    assert "reading bags: 1 of 8 bags" in caplog.text
    assert "\r" not in capsys.readouterr().err
