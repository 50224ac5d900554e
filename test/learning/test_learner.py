import shutil
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch

from planet_ros import Agent
from planet_ros.bags.find import find_bags
from planet_ros.learning import gate
from planet_ros.learning.learner import Learner
from planet_ros.learning.scaling import normalise
from planet_ros.learning.simulated import evaluate
from planet_ros.model.world import WorldModel
from planet_ros.store.model_file import ModelFile
from planet_ros.store.run_folder import RunFolder
from support import Slider, random_bags, tiny_config


def learn(config, folder, episodes, start=None, steps=20):
    random_bags(config, folder.bags, episodes, steps)
    learner = Learner(config, folder, start)
    learner.take(find_bags(folder.bags))
    while learner.ready:
        learner.train()
    return learner


@pytest.fixture
def folder(tmp_path):
    return RunFolder(tmp_path)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    changes = {"training.updates": 100, "training.learning_rate": 3e-3, "model.discount": 0.8}
    config = tiny_config(changes | {"training.behaviour_rate": 1e-3, "training.average": 0.1})
    with closing(learn(config, RunFolder(tmp_path_factory.mktemp("run")), range(24))) as learner:
        yield learner


def held_out(learner):
    return learner.replay.sample(learner.dataset.held, 48, 13, np.random.default_rng(0))[0]


def test_a_small_model_learns_a_small_task_from_pixels(trained):
    agent = Agent.load(trained.folder.model)
    returns = [evaluate(agent, Slider(), 0, episode) for episode in range(6)]
    random = np.mean([each.total_reward for each in trained.dataset.episodes.values()])
    assert random < 8
    assert np.mean(returns) > 15  # of about 18.5 that can be had


def test_the_gate_passes_an_equal_and_stops_the_broken(trained):
    def verdict(change):
        candidate = WorldModel.from_arrays(trained.config, trained.best.to_arrays())
        change(candidate)
        return gate.judge(candidate, trained.best, held_out(trained), trained.config)

    def collapse(model):
        model.critic.net[-1].weight.mul_(-200)
        model.actor.net[-1].bias.fill_(-9)

    ruined = WorldModel.from_arrays(trained.config, trained.best.to_arrays())
    ruined.reward[-1].bias.add_(50)
    first = [
        gate.judge(each, None, held_out(trained), trained.config) for each in (trained.best, ruined)
    ]
    assert [bool(each.refusal) for each in first] == [False, True]  # even a first model can lose
    assert verdict(lambda model: None).refusal == ""
    assert "not finite" in verdict(lambda model: model.critic.net[0].bias.fill_(np.nan)).refusal
    assert "held-out error" in verdict(lambda model: model.reward[-1].bias.add_(0.5)).refusal
    collapsed = verdict(collapse)
    assert collapsed.error_ratio == 1  # prediction error sees nothing
    assert "its plans score" in collapsed.refusal


def test_going_on_from_a_model(trained, folder):
    start = trained.accepted
    with closing(learn(trained.config, folder, range(50, 54), start)) as learner:
        assert (learner.trainer.updates, learner.accepted) == (0, None)
    with closing(learn(trained.config, folder, [54], start, steps=7)) as learner:
        assert learner.trainer.updates == 7  # one per new step
    result = ModelFile.read(folder.model)
    assert (result.parent, result.version) == (start.run, start.version + 1)
    assert result.succeeds(start)
    for name in ("frame_mean", "frame_scale", "reward_scale"):
        np.testing.assert_array_equal(result.tensors[name], start.tensors[name])


def test_a_start_that_trained_nothing_leaves_no_judge_behind(config, weights, folder):
    learn(config, folder, [0], start=weights).close()
    with closing(learn(config, folder, [])) as learner:
        assert learner.best is None


def test_a_restart_has_the_same_weights_optimiser_counters_and_data(folder):
    config = tiny_config({"training.device": "cpu"})  # whose arithmetic repeats exactly
    with closing(learn(config, folder, range(9))) as first:
        next(iter(sorted(folder.bags.iterdir()))).rename(folder.bags / "moved")
        shutil.copytree(folder.bags / "moved", folder.bags / "copied")
        with closing(learn(config, folder, [])) as second:
            assert (second.trainer.updates, len(second.dataset.episodes)) == (20, 9)
            assert second.identity == first.identity
            np.testing.assert_equal(second.dataset.held, first.dataset.held)
            np.testing.assert_equal(second.trainer.to_arrays(), first.trainer.to_arrays())
            batch = held_out(first)
            for learner in (first, second):
                normalise(learner.trainer, learner.replay, config, first=False)
                torch.manual_seed(0)
                learner.trainer.update(batch)
            np.testing.assert_equal(second.trainer.to_arrays(), first.trainer.to_arrays())


def test_held_out_episodes_are_not_trained_on(config, folder):
    random_bags(config, folder.bags, range(17))
    with closing(Learner(config, folder)) as learner:
        learner.take(find_bags(folder.bags))
    data = learner.dataset
    assert data.held[:, 0].tolist() == [3, 15]
    assert sorted([*data.training[:, 0], *data.held[:, 0]]) == [*range(17)]


def test_a_bad_bag_is_skipped_and_short_rewardless_episodes_train(config, folder, monkeypatch):
    step = Slider.step
    monkeypatch.setattr(Slider, "step", lambda *args: ((out := step(*args))[0], 0.0, *out[2:]))
    (folder.bags / "zzz").mkdir(parents=True)
    (folder.bags / "zzz" / "junk.mcap").write_bytes(b"junk")
    with closing(learn(config, folder, range(5), steps=2)) as learner:
        assert "junk.mcap is damaged" in learner.dataset.problem
        assert learner.accepted.version == 1


def test_the_paper_preset_trains(folder):
    changes = {"training.batch": 2, "training.chunk": 4, "training.updates": 15}
    config = tiny_config({"preset": "paper"} | changes | {"training.overshoot": 1})
    with closing(learn(config, folder, range(5))) as learner:
        untrained = gate.prediction_errors(WorldModel(config), held_out(learner))
        assert gate.prediction_errors(learner.best, held_out(learner))[0] < 0.7 * untrained[0]


def test_a_rollback_returns_the_learner_to_that_version_once(config, folder):
    with closing(learn(config, folder, range(5))) as learner:
        good = replace(learner.accepted, rollbacks=1)
    with closing(learn(config, folder, range(5, 8))) as learner:
        newest = learner.accepted.version
        assert learner.return_to(good)
        learner.save()
    with closing(learn(config, folder, [])) as learner:
        assert not learner.return_to(good)
        training = learner.trainer.model.to_arrays() | learner.distiller.to_arrays()
        for arrays in (training, ModelFile.read(folder.model).tensors):
            np.testing.assert_equal(arrays, good.tensors)
    with closing(learn(config, folder, [8])) as learner:
        assert (learner.accepted.version, learner.accepted.rollbacks) == (newest + 1, 1)


@pytest.mark.parametrize(("plans_from", "version"), [(2000, 4), (0, 1)])
def test_a_young_model_cannot_keep_its_successors_out(plans_from, version, folder, monkeypatch):
    monkeypatch.setattr(gate, "plan_quality", lambda *_: 0.0)
    monkeypatch.setattr(gate, "CLEARLY_BETTER", 0.0)
    config = tiny_config({"gate.plans_from": plans_from, "gate.error_ratio": 100})
    with closing(learn(config, folder, range(8))) as learner:
        assert learner.accepted.version == version


def test_a_refusal_has_a_new_episode_held_out_and_none_ever_changes_sides(folder, monkeypatch):
    def sides(episodes):
        with closing(learn(tiny_config({"training.updates": 1}), folder, episodes)) as learner:
            for path in random_bags(learner.config, folder.bags, range(90, 94)):
                learner.take(find_bags(path))
            return [i + 1 for i, each in enumerate(learner.dataset.manifest.episodes) if each.held]

    monkeypatch.setattr(gate, "judge", lambda *_: gate.Verdict("", 0.0, 0.0))
    assert sides(range(5)) == [4]
    monkeypatch.setattr(gate, "judge", lambda *_: gate.Verdict("worse", 0.0, 0.0))
    assert sides([]) == [4, 12]
