"""reacher-hard with its target drawn as large as reacher-easy's: is seeing what it lacks?

    PYTHONPATH=benchmarks planet train plain_reacher:PlainReacher-v0 --run-dir DIR \\
        --set sim.action_repeat=4 --set reward.peak=4
    python benchmarks/plain_reacher.py DIR/model.safetensors

The second prints the score, and how well the model's state tells the way from finger to target.
"""

import json
import sys

import gymnasium
import numpy as np
import torch

import planet_sim
from planet_ros import Agent
from planet_ros.config.schema import Sim
from planet_ros.learning.simulated import evaluate
from planet_sim.suite import SuiteTask

DRAWN_RADIUS = 0.05  # metres; the reward keeps to the true 0.015


class PlainReacher(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012 (Gymnasium's own attribute)

    def __init__(self, render_mode: str) -> None:
        self.task = SuiteTask(Sim(task="reacher-hard"), (64, 64))
        self.dt, self.action_space = self.task.timestep, gymnasium.spaces.Box(-1, 1, (2,))
        self.observation_space = gymnasium.spaces.Discrete(1)

    def reset(self, *, seed: int | None = None, options: None = None) -> tuple:
        self.task.reset(seed)
        return 0, {}

    def step(self, action: np.ndarray) -> tuple:
        return 0, self.task.step(action)[0], False, False, {}

    def render(self) -> np.ndarray:
        size = self.task.env.physics.named.model.geom_size["target"]
        true, size[0] = size[0], DRAWN_RADIUS
        picture, size[0] = self.task.render(), true
        return picture

    def close(self) -> None:
        self.task.close()


def main(model: str) -> None:
    torch.set_num_threads(1)
    agent, random, rows = Agent.load(model), np.random.default_rng(0), []
    with planet_sim.PixelTask(agent.config) as env:
        score = np.mean([evaluate(agent, env, agent.config.seed, each) for each in range(10)])
        physics = env.simulator.env.unwrapped.task.env.physics
        for seed in range(200):
            image, command = env.reset(seed=seed)[0], None
            agent.reset()
            for _ in range(6):
                agent.act(image, command)
                way = physics.finger_to_target()
                image = env.step(command := random.uniform(-1, 1, 2))[0]
            rows.append([*way, 1, *agent.state.features[0].tolist()])
    ways, states = np.hsplit(np.array(rows), [2])
    known = states[:150]
    weights = np.linalg.solve(known.T @ known + np.eye(known.shape[1]), known.T @ ways[:150])
    error = np.median(np.linalg.norm(states[150:] @ weights - ways[150:], axis=1))
    print(json.dumps({"score": round(score), "median_error_mm": round(1000 * error)}))


gymnasium.register("PlainReacher-v0", PlainReacher, max_episode_steps=1000)
if __name__ == "__main__":
    main(*sys.argv[1:])
