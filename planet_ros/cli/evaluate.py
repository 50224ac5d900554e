"""`planet eval`: score a model on the simulated task that it was trained for."""

import argparse
import json
import statistics

import torch

from planet_ros.agent import Agent
from planet_ros.config import build, flatten
from planet_ros.errors import PlanetError
from planet_ros.learning.simulated import evaluate
from planet_ros.model.hardware import planning_threads
from planet_ros.progress import Progress


def main(args: argparse.Namespace) -> int:
    from planet_sim import PixelTask

    agent = Agent.load(args.model)
    if not agent.config.sim.task:
        raise PlanetError(f"{args.model} is a real robot's model; try it there with `planet run`")
    torch.set_num_threads(planning_threads(agent.config))
    torch.manual_seed(args.seed)
    with PixelTask(build(flatten(agent.config) | {"sim.module": args.module})) as env:
        returns = []
        with Progress(agent.config.sim.task, args.episodes, "episode") as progress:
            for episode in range(args.episodes):
                returns.append(evaluate(agent, env, args.seed, episode))
                progress.advance()
    if args.json:
        print(json.dumps({"returns": returns}))
    else:
        print("Returns:", *(f"{value:.0f}" for value in returns))
        print(f"Mean {statistics.mean(returns):.1f}, deviation {statistics.pstdev(returns):.1f}")
    return 0
