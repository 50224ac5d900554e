"""Small models and a small task, for every test folder."""

import numpy as np
import torch

from planet_ros.config import build
from planet_ros.control.exploration import ExplorationPolicy
from planet_ros.files import share_folder
from planet_ros.learning.simulated import collect
from planet_ros.model.world import WorldModel
from planet_ros.robot.commands import MotionScale
from planet_ros.store.model_file import ModelFile

SHIPPED = share_folder() / "resource" / "cartpole-swingup.safetensors"
TINY = {
    "model.keypoints": 4,
    "model.belief": 24,
    "model.latent": 6,
    "model.hidden": 32,
    "planner.horizon": 4,
    "planner.iterations": 3,
    "planner.candidates": 32,
    "planner.elites": 6,
    "training.updates": 4,
    "training.batch": 6,
    "training.chunk": 8,
    "training.overshoot": 3,
    "training.overshoot_stride": 3,
    "training.imagined_starts": 16,
    "training.imagined_steps": 3,
}


def tiny_config(changes=None):
    return build(TINY | MotionScale.unit_settings(1) | (changes or {}))


def untrained_weights(config, version=1, run="test", seed=0):
    torch.manual_seed(seed)
    model = WorldModel(config)
    model.reward_scale.fill_(1)
    return ModelFile(config, model.to_arrays(), run, version)


class Slider:
    """A bright block that a command moves sideways. The reward is highest at x = 0.4."""

    def __init__(self, steps=20):
        self.steps = steps

    def reset(self, seed):
        self.x, self.step_count = np.random.default_rng(seed).uniform(-1, 1), 0
        return self.render(), {}

    def step(self, command):
        self.x = float(np.clip(self.x + 0.25 * command[0], -1, 1))
        self.step_count += 1
        reward = max(0.0, 1 - 1.5 * abs(self.x - 0.4))
        return self.render(), reward, False, self.step_count == self.steps, {}

    def render(self):
        image = np.zeros((64, 64, 3), np.uint8)
        left = round(26 + 26 * self.x)
        image[24:40, left : left + 12] = (255, 160, 40)
        return image


def random_bags(config, folder, episodes, steps=20):
    """One bag of the slider under random commands for each episode number."""
    return [
        collect(ExplorationPolicy(config), Slider(steps), config, each, folder)[0]
        for each in episodes
    ]
