"""Episodes in a Gymnasium environment of this process: to train on, or to score."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from planet_ros.agent import Agent
from planet_ros.config import Config
from planet_ros.control.pilot import Command, Pilot
from planet_ros.data.episodes import describe_robot
from planet_ros.data.messages import ARRAY, FLOAT, IMAGE, Message, typestore
from planet_ros.data.writer import BagWriter
from planet_ros.robot import records
from planet_ros.robot.images import to_frame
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
    pilot: Pilot, env: Any, config: Config, episode: int, folder: Path
) -> tuple[Path, float]:
    """Run one episode into a bag like the recorder's. Returns the bag and the episode's return."""
    writer = BagWriter(folder, describe_robot(config))
    types = typestore().types
    began, period = time.time_ns() // 1000, round(1e6 / config.rate)

    def write(topic: str, kind: str, stamp: int, *fields: Any) -> None:
        data = typestore().serialize_cdr(types[kind](*fields), kind)
        writer.write(Message(config.topic(topic), kind, stamp * 1000, stamp * 1000, bytes(data)))

    image, _ = env.reset(seed=episode_seed(config.seed, episode))
    pilot.begin(episode)
    sent: list[Command] = []
    number, total, ended = 0, 0.0, False
    while True:
        frame, stamp = to_frame(image, config.camera.crop), began + number * period
        command, kind = pilot.decide(frame, sent)
        step = Step(
            episode,
            number,
            kind,
            ended,
            stamp,
            True,
            0,
            stamp,
            pilot.version,
            pilot.noise,
            (*command,),
        )
        clock = types["builtin_interfaces/msg/Time"](*records.split_stamp(stamp))
        header = types["std_msgs/msg/Header"](clock, "")
        height, width, _ = frame.shape
        write(
            records.FRAME, IMAGE, stamp, header, height, width, "rgb8", 0, 3 * width, frame.ravel()
        )
        layout = types["std_msgs/msg/MultiArrayLayout"]([], 0)
        write(records.STEP, ARRAY, stamp, layout, np.array(step.pack()))
        if ended:
            return writer.close(), total
        image, reward, _, ended, _ = env.step(command)
        write(config.reward.topic, FLOAT, stamp + period // 2, reward)
        sent, number, total = [command], number + 1, total + reward
