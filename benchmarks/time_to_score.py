"""Runs a training command, and finds when its model first scored 800 in `planet eval`.

    python benchmarks/time_to_score.py RUN_DIR train cartpole-swingup --episodes 60

Every model is kept with its time, and scored once the command has ended, from the last backwards in
steps of five versions. The result is the earliest from which the scores stay at 800 or more.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from planet_ros import Agent
from planet_ros.learning.simulated import evaluate
from planet_ros.store.run_folder import RunFolder
from planet_sim import PixelTask

TARGET = 800


def train(folder: RunFolder, arguments: list[str]) -> list[tuple[float, int, Path]]:
    """Seconds, episodes and a link to the file, for each accepted model."""
    command = [sys.executable, "-m", "planet_ros", *arguments, f"--run-dir={folder.path}"]
    began, models = time.monotonic(), []
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(FileNotFoundError):
            if not models or not models[-1][2].samefile(folder.model):
                os.link(folder.model, kept := folder.path / f"kept-{len(models)}.safetensors")
                models.append(
                    (time.monotonic() - began, len(list(folder.bags.glob("[!.]*"))), kept)
                )
        time.sleep(0.1)
    if process.returncode:
        sys.exit(process.returncode)
    return models


def main() -> None:
    torch.set_num_threads(1)
    models = train(RunFolder(sys.argv[1]), sys.argv[2:])
    for seconds, episodes, path in models[::-5]:
        agent = Agent.load(path)
        with PixelTask(agent.config) as env:
            score = np.mean([evaluate(agent, env, 0, episode) for episode in range(10)])
        print(json.dumps({"seconds": round(seconds), "episodes": episodes, "score": round(score)}))
        if score < TARGET:
            break


if __name__ == "__main__":
    main()
