"""Scores a trained model under other planners, changing one setting at a time.

python benchmarks/planner.py MODEL
"""

import sys
import time

import numpy as np
import torch

from planet_ros import Agent
from planet_ros.config import build, flatten
from planet_ros.learning.simulated import evaluate
from planet_ros.store.model_file import ModelFile
from planet_sim import PixelTask

SWEEP = {"horizon": (2, 12), "candidates": (16, 256), "iterations": (1, 6), "elites": (2, 24)}
EPISODES = 10


def main() -> None:
    torch.set_num_threads(1)
    weights = ModelFile.read(sys.argv[1])
    changes = [{f"planner.{key}": value} for key, values in SWEEP.items() for value in values]
    with PixelTask(weights.config) as env:
        for change in ({}, *changes):
            agent = Agent.from_weights(weights, build(flatten(weights.config) | change))
            began = time.process_time()
            score = np.mean([evaluate(agent, env, 0, episode) for episode in range(EPISODES)])
            seconds = (time.process_time() - began) / EPISODES
            print(change or "as trained", f"{score:.0f}, {seconds:.1f} s an episode", flush=True)


if __name__ == "__main__":
    main()
