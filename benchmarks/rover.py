"""How often the rover reaches its marker, from starts that its bags never had.

    PYTHONPATH=test python benchmarks/rover.py MODEL [--in-process] [--messy]

The controller node drives `planet rover` in real time. Random commands and the scripted driver get
the same starts in this process, and with `--in-process` so does the model.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import closing

import numpy as np
import torch

from planet_ros import Agent
from planet_sim.rover import NAMESPACE
from planet_sim.rover.teleop import Joystick
from planet_sim.rover.world import EPISODE_SECONDS, FRAME_RATE, HIGH, LOW, REACH, Rover
from rig import Probe

STARTS, RATE = 30, 5
PLANET = [sys.executable, "-m", "planet_ros"]


def in_process(make_driver, seed: int, every: int, messy: bool) -> list[bool]:
    """`make_driver` gives a new driver for each start, which is asked every so many frames."""
    outcomes = []
    with closing(Rover(messy)) as rover:
        for episode in range(STARTS):
            rover.reset(seed, episode)
            driver = make_driver(episode)
            for frame in range(EPISODE_SECONDS * FRAME_RATE):
                if frame % every == 0 and (command := driver(rover)) is not None:
                    rover.drive(*command)
                rover.advance()
                if rover.to_marker[0] < REACH:
                    break
            outcomes.append(rover.to_marker[0] < REACH)
    return outcomes


def through_the_nodes(model: str, seed: int, messy: bool) -> list[bool]:
    outcomes, probe = [], Probe()
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["run", "rover", f"--model={model}", f"--run-dir={folder}", "--no-learn"]
        nodes = subprocess.Popen([*PLANET, *arguments], stdout=subprocess.DEVNULL)
        room = ["--messy"] if messy else []
        rover = subprocess.Popen(
            [*PLANET, "rover", f"--seed={seed}", *room], stderr=subprocess.PIPE
        )
        try:
            probe.activate(f"{NAMESPACE}/controller")
            while len(outcomes) < STARTS and (line := rover.stderr.readline()):
                if b"the marker after" in line:
                    outcomes.append(b"reached" in line)
        finally:
            for process in (nodes, rover):
                process.terminate()
                process.wait()
            probe.close()
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--in-process", action="store_true")
    parser.add_argument("--messy", action="store_true")
    parser.add_argument("--seed", type=int, default=1000)
    args = parser.parse_args()
    torch.set_num_threads(1)
    agent, random = Agent.load(args.model), np.random.default_rng(args.seed)

    def model(_):
        agent.reset()
        return lambda rover: agent.act(rover.render()[..., ::-1])

    every = FRAME_RATE // RATE
    results = {
        "model": in_process(model, args.seed, every, args.messy)
        if args.in_process
        else through_the_nodes(args.model, args.seed, args.messy),
        "random": in_process(
            lambda _: lambda _: random.uniform(LOW, HIGH), args.seed, every, args.messy
        ),
        "scripted": in_process(Joystick, args.seed, 1, args.messy),
    }
    for driver, outcomes in results.items():
        figures = {"reached": sum(outcomes), "starts": len(outcomes)}
        print(json.dumps({"driver": driver, **figures, "out_of_view": sum(outcomes[2::3])}))


if __name__ == "__main__":
    main()
