"""One small run on a slider, and what its published model makes of other pictures."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch

from drives import at, base_config, in_order, twist, write
from planet_ros.agent import Agent
from planet_ros.bags.find import find_bags
from planet_ros.bags.messages import build_image, build_message
from planet_ros.config.interfaces import FLOAT
from planet_ros.learning.augmentation import Augmenter
from planet_ros.learning.learner import Learner
from planet_ros.model.mess import MessFilter
from planet_ros.model.world import WorldModel
from planet_ros.store.model_file import ModelFile
from planet_ros.store.run_folder import RunFolder
from planet_sim.camera_changes import TRAINED_KINDS
from support import Slider

SETTINGS = {"command.high": [1], "model.frame_size": 32, "training.updates": 150}


def scene(x):
    """A 16:9 room with a floor. The slider reaches both sides, which a square would lose."""
    image = np.zeros((36, 64, 3), np.uint8)
    image[:24], image[24:], image[10:12] = (70, 100, 130), (40, 50, 60), 160
    left = round(28 + 28 * x)
    image[14:22, left : left + 8] = (255, 160, 40)
    return image


def record(folder, seed):
    slider, random, messages = Slider(), np.random.default_rng(seed), []
    slider.reset(seed)
    for step in range(160):
        messages.append(at(step / 10, "/camera", build_image(scene(slider.x), 0)))
        reward = slider.step([command := random.uniform(-1, 1)])[1]
        messages.append(at(step / 10 + 0.02, "/cmd_vel", twist(command)))
        messages.append(at(step / 10 + 0.05, "/reward", build_message(FLOAT, reward)))
    write(folder, in_order(messages))


@pytest.fixture(scope="module")
def bags(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bags")
    for seed in range(5):
        record(folder, seed)
    return folder


def first_model(bags, folder, start=None, changes=None):
    config = base_config(SETTINGS | (changes or {}))
    with closing(Learner(config, RunFolder(folder), start)) as learner:
        learner.take(find_bags(bags))
        learner.train()
        return learner.accepted


@pytest.fixture(scope="module")
def model(bags, tmp_path_factory):
    return first_model(bags, tmp_path_factory.mktemp("run"))


def test_the_first_bag_gives_the_model_the_cameras_shape(model):
    assert model.config.frame_shape == model.tensors["frame_mean"].shape == (32, 56, 3)


def test_the_first_published_model_sees_the_same_under_changes_that_fool_its_teacher(model):
    agent = Agent.from_weights(model)
    frames = np.stack([agent._frame(scene(x)) for x in np.linspace(-1, 1, 29)])
    teacher = WorldModel.from_arrays(model.config, model.tensors, robust=False)
    wanted = teacher.see(torch.from_numpy(frames))

    def error(world, change):
        changed = np.stack([change(frame, n) for n, frame in enumerate(frames)])
        seen = world.see(torch.from_numpy(changed.clip(0, 255).astype(np.uint8)))
        return float((seen - wanted).square().mean() / wanted.var(0).mean())

    fooled, robust = (
        max(error(world, change) for change in TRAINED_KINDS.values())
        for world in (teacher, agent.model)
    )
    assert robust < fooled / 3


def test_it_knows_its_room_in_other_light_and_no_other_view(model):
    agent, random = Agent.from_weights(model), np.random.default_rng(0)
    for change in TRAINED_KINDS.values():
        assert agent.recognises(change(scene(0.3), 0).clip(0, 255).astype(np.uint8))
    for colour in [(12, 12, 12), (150, 40, 30), (200, 195, 180)]:  # the dark, a finger and a wall
        assert not agent.recognises(random.normal(colour, 3, (36, 64, 3)).astype(np.uint8))


def test_a_model_without_the_robust_encoder_gains_one_when_it_is_trained_on(model, bags, tmp_path):
    bare = {k: v for k, v in model.tensors.items() if not k.startswith("robust.")}
    start = replace(model, tensors=bare, steps=0)
    assert Agent.from_weights(start).recognises(np.zeros((36, 64, 3), np.uint8))
    later = first_model(
        bags,
        tmp_path,
        start,
        {"training.updates": 4, "gate.error_ratio": 1e6, "gate.plan_quality": -9},
    )
    assert later.tensors.keys() == model.tensors.keys()


def test_a_polish_changes_only_the_robust_encoder_and_is_done_once(
    model, bags, tmp_path, monkeypatch
):
    monkeypatch.setattr("planet_ros.learning.learner.POLISHED_FROM", 0)
    config = base_config(SETTINGS | {"gate.plan_quality": -9, "gate.error_ratio": 99})
    with closing(Learner(config, RunFolder(tmp_path), model)) as learner:
        learner.take(find_bags(bags))
        learner.accepted = model
        for _ in range(2):
            learner.polish()
    polished = ModelFile.read(learner.folder.model)
    changed = {k for k, v in model.tensors.items() if not np.array_equal(v, polished.tensors[k])}
    assert polished.version == model.version + 1
    assert {name.partition(".")[0] for name in changed} == {"robust"}


def test_changes_keep_depth_and_never_turn_red_into_green():
    augmenter = Augmenter((32, 48), 0)
    wall, red = np.full((32, 48, 3), 90, np.uint8), np.full((32, 48, 3), (200, 30, 30), np.uint8)
    for _ in range(300):
        depth, colour = augmenter.change(wall, depth=True), augmenter.change(red)
        assert abs(np.median(depth) - 90) <= 2
        assert (depth[..., :1] == depth).all()
        assert np.median(colour[..., 0].astype(int) - colour[..., 1]) > 0


def test_the_mess_filter_keeps_the_robot_and_little_else_and_leaves_tidy_footage_alone():
    random = np.random.default_rng(0)
    tidy = torch.tensor(np.stack([scene(x) for x in random.uniform(-1, 1, 200)])).float()
    tidy[:, 24:, ::3] = 160  # floorboards
    assert MessFilter.fit(tidy.byte(), tidy - tidy.mean(0)) is None
    lit = (tidy * torch.tensor(random.uniform(0.5, 1, (200, 1, 1, 1)))).byte()
    lit[:30, 26:34, 8:16] = torch.tensor([20, 240, 60])  # something passes
    images = lit - lit.float().mean(0)
    energy = MessFilter.fit(lit, images)(lit, images).square().sum(-1)
    slider = tidy[..., 0] == 255
    assert images.square().sum(-1)[slider].sum() < 0.5 * images.square().sum()
    assert energy[slider].sum() > 0.8 * energy.sum()
    panning = torch.stack([frame.roll(7 * n, 1) for n, frame in enumerate(lit)])
    assert MessFilter.fit(panning, panning - panning.float().mean(0)) is None
