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
    from planet_sim.camera_changes import NO_CHANGE, change_names, changed_task

    agent = Agent.load(args.model)
    if not agent.config.sim.task:
        raise PlanetError(f"{args.model} is a real robot's model; try it there with `planet run`")
    torch.set_num_threads(planning_threads(agent.config))
    torch.manual_seed(args.seed)
    config = build(flatten(agent.config) | {"sim.module": args.module})
    names = change_names(config) if args.camera_changes else [NO_CHANGE]
    returns: dict[str, list[float]] = {name: [] for name in names}
    with Progress(config.sim.task, len(names) * args.episodes, "episode") as progress:
        for name in names:
            with changed_task(config, name) as env:
                for episode in range(args.episodes):
                    returns[name].append(evaluate(agent, env, args.seed, episode))
                    progress.advance()
    clean = returns.pop(NO_CHANGE)
    if args.json:
        print(json.dumps({"returns": clean} | ({"camera_changes": returns} if returns else {})))
        return 0
    print("Returns:", *(f"{value:.0f}" for value in clean))
    print(f"Mean {statistics.mean(clean):.1f}, deviation {statistics.pstdev(clean):.1f}")
    if means := {name: statistics.mean(each) for name, each in returns.items()}:
        for name, mean in (
            means | {"Mean of the changes": statistics.mean(means.values())}
        ).items():
            print(f"{name:24}{mean:8.1f}")
    return 0
