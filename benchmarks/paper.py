"""Trains the `paper` preset on random cartpole episodes, and follows it on others.

It reports whenever the number of updates has doubled.

python benchmarks/paper.py DIR [UPDATES]
"""

import sys
import time
from contextlib import closing

import numpy as np
import torch

from planet_ros.bags.find import find_bags
from planet_ros.config import build
from planet_ros.config.files import read_settings
from planet_ros.control.exploration import ExplorationPolicy
from planet_ros.dataset.dataset import Dataset
from planet_ros.dataset.replay import Replay
from planet_ros.learning import gate
from planet_ros.learning.simulated import collect
from planet_ros.learning.trainer import Trainer
from planet_ros.model.losses import world_loss
from planet_ros.model.shard import WHOLE
from planet_ros.model.world import WorldModel
from planet_ros.store.run_folder import RunFolder
from planet_sim import PixelTask, describe

EPISODES = 100
SETTINGS = {"preset": "paper", "gate.held_share": 0.1}


def main() -> None:
    folder, updates = RunFolder(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 400
    config = build(describe(read_settings("cartpole-swingup") | SETTINGS))
    recipe, random = config.training, np.random.default_rng(0)
    with PixelTask(config) as env:
        bags = [
            collect(ExplorationPolicy(config), env, config, n, folder.bags)[0]
            for n in range(EPISODES)
        ]
    data = Dataset(config, folder)
    data.take(bag for path in bags for bag in find_bags(path))
    replay = Replay(data)
    torch.manual_seed(0)
    trainer = Trainer(WorldModel(config), config)
    chunks = replay.sample(data.held, 30, recipe.chunk, random)[0]
    windows = replay.sample(data.held, 200, gate.CONTEXT + gate.AHEAD, random)[0]
    print("updates, seconds, held-out loss, open-loop error of frames and of rewards")
    began = time.monotonic()
    with closing(replay):
        while True:
            model = trainer.acting_model()
            loss = float(world_loss(model, chunks, recipe, WHOLE)[0])
            errors = (f"{each:.4g}" for each in (loss, *gate.prediction_errors(model, windows)))
            seconds = round(time.monotonic() - began)
            print(trainer.updates, seconds, *errors, sep=", ", flush=True)
            if trainer.updates >= updates:
                return
            for _ in range(min(max(trainer.updates, 100), updates - trainer.updates)):
                batch, _ = replay.sample(data.training, recipe.batch, recipe.chunk, random)
                trainer.update(batch)


if __name__ == "__main__":
    main()
