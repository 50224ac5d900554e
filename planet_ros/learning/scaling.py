"""The constants that a model takes from its data."""

import numpy as np
import torch

from planet_ros.config import Config
from planet_ros.dataset.dataset import Dataset
from planet_ros.dataset.replay import Replay
from planet_ros.learning.trainer import Trainer
from planet_ros.model.mess import MessFilter
from planet_ros.model.world import WorldModel

FRAMES = 1000  # that the mean frame is taken from
LEAST_SPREAD = 0.055
OUTGROWN = 20  # scaled rewards are about 0 to 1, and one this large is of another task or unit
SHRUNK = 1e-3


def new_model(data: Dataset) -> WorldModel:
    """Untrained, and fitted to the look of the first frames."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(data.config.seed)
        model = WorldModel(data.config)
        if model.config.normalise:
            frames = torch.from_numpy(data.some_frames(FRAMES))
            images = frames - model.frame_mean.copy_(frames.float().mean(0).round())
            model.mess = MessFilter.fit(frames, images, len(data.config.cameras))
            deviation = (model.mess(frames, images) if model.mess else images).std().clamp(min=1)
            model.frame_scale.copy_((1 / deviation).bfloat16())  # as the fast copies will have it
    return model


def normalise(trainer: Trainer, replay: Replay, config: Config, first: bool) -> None:
    """Scales are fixed by the `first` data and kept. Only the spread and the range follow it."""
    model, data, rewards = trainer.model, replay.dataset, replay.dataset.rewards
    if first and config.state:
        trainer.normalise("reading_mean", data.readings.mean)
        trainer.normalise("reading_scale", 1 / data.readings.deviation.clip(min=1e-3))
    if not model.reward_scale:
        low, high = (0, config.reward.peak) if config.reward.peak else (rewards.low, rewards.high)
        trainer.normalise("reward_offset", float(low))
        trainer.normalise("reward_scale", 1 / float(high - low) if high > low else 0.0)
    if config.model.normalise:
        trainer.spread = max(float(rewards.deviation) * float(model.reward_scale), LEAST_SPREAD)
    known = replay.scale.to_action([replay.scale.still]) if first else model.action_range.cpu()
    actions = np.concatenate([known, replay.scale.to_action(data.motions.table[:2])]).clip(-1, 1)
    trainer.normalise("action_range", np.stack([actions.min(0), actions.max(0)]))


def outgrown(trainer: Trainer, data: Dataset, config: Config, inherited: int) -> bool:
    """Whether the rewards are far from those that the model was scaled for."""
    scale = float(trainer.model.reward_scale)
    if config.reward.peak or not config.model.normalise or not config.reward.given or not scale:
        return False
    low, high = (data.rewards.table[:2] - float(trainer.model.reward_offset)) * scale
    # A narrow range says nothing while some of the model's data is elsewhere.
    shrunk = 0 < high - low < SHRUNK and not inherited and not data.missing_steps
    return bool(max(-low, high) > OUTGROWN or shrunk)
