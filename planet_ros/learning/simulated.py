"""Episodes in a Gymnasium environment of this process: to train on, or to score."""

import time
from pathlib import Path
from typing import Any

from planet_ros.agent import Agent
from planet_ros.bags.messages import Message, build_array, build_image, build_message
from planet_ros.bags.writer import BagWriter
from planet_ros.config import Config, describe_robot, interfaces
from planet_ros.config.interfaces import FLOAT
from planet_ros.control.exploration import ExplorationPolicy
from planet_ros.robot.commands import Vector
from planet_ros.robot.frames import to_frame
from planet_ros.robot.images import Picture
from planet_ros.robot.observation import Observation
from planet_ros.robot.records import Step, episode_seed


def evaluate(agent: Agent, env: Any, seed: int, episode: int) -> float:
    """The return of one noise-free episode, from a start that no training run has."""
    start = episode_seed(seed, episode, evaluation=True)
    image, _ = env.reset(seed=start)
    agent.reset()
    agent.generator.manual_seed(start)
    total, ended = 0.0, False
    while not ended:
        image, reward, _, ended, _ = env.step(agent.act(image))
        total += reward
    return total


def collect(
    policy: ExplorationPolicy, env: Any, config: Config, episode: int, folder: Path
) -> tuple[Path, float]:
    """Run one episode into a bag like the recorder's. Returns the bag and the episode's return."""
    writer = BagWriter(folder, describe_robot(config))
    began, period = time.time_ns() // 1000, round(1e6 / config.rate)

    def write(topic: str, stamp: int, message: Any) -> None:
        writer.write(Message.of(config.topic(topic), stamp * 1000, message))

    image, _ = env.reset(seed=episode_seed(config.seed, episode))
    policy.begin(episode)
    got: list[Vector] = []
    number, total, ended = 0, 0.0, False
    while True:
        (frame, framing, _), stamp = to_frame([Picture(image)], config), began + number * period
        command, source = policy.decide(Observation(frame), got)
        step = Step(
            episode=episode,
            number=number,
            source=source,
            last=ended,
            stamp=stamp,
            has_frame=True,
            frame_age=0,
            camera_stamp=stamp,
            version=policy.version,
            noise=policy.noise,
            command=tuple(command),
            motion=tuple(got[0] if got else policy.scale.still),
        )
        write(interfaces.FRAME, stamp, build_image(frame, stamp, frame_id=framing.pack()))
        write(interfaces.STEP, stamp, build_array(step.pack()))
        if ended:
            return writer.close(), total
        image, reward, _, ended, _ = env.step(command)
        write(config.reward.topic, stamp + period // 2, build_message(FLOAT, reward))
        got, number, total = [command], number + 1, total + reward
