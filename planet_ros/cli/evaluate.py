"""`planet eval`: score a model on the simulated task that it was trained for."""

import argparse
import json
import statistics

import torch
from tqdm import trange

from planet_ros.agent import Agent
from planet_ros.config import build, flatten
from planet_ros.errors import PlanetError
from planet_ros.learning.simulated import evaluate
from planet_ros.model.hardware import planning_threads


def main(args: argparse.Namespace) -> int:
    from planet_sim import PixelTask

    agent = Agent.load(args.model)
    if not agent.config.sim.task:
        raise PlanetError(f"{args.model} is a real robot's model; try it there with `planet run`")
    torch.set_num_threads(planning_threads(agent.config))
    torch.manual_seed(args.seed)
    with PixelTask(build(flatten(agent.config) | {"sim.module": args.module})) as env:
        episodes = trange(args.episodes, desc=agent.config.sim.task, unit="episode")
        returns = [evaluate(agent, env, args.seed, episode) for episode in episodes]
    if args.json:
        print(json.dumps({"returns": returns}))
    else:
        print("Returns:", *(f"{value:.0f}" for value in returns))
        print(f"Mean {statistics.mean(returns):.1f}, deviation {statistics.pstdev(returns):.1f}")
    return 0
