"""A scripted, noisy stand-in for a person with a joystick, and the bags that it leaves."""

import math
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from tqdm import trange

from planet_ros.bags.writer import BagWriter
from planet_sim.rover import messages
from planet_sim.rover.world import FRAME_RATE, HIGH, LOW, REACH, Rover

DRIVE_SECONDS = 10  # many short drives show the model more places of the marker than few long ones
BAG_EPISODES = 30


class Joystick:
    """It heads for the marker, whose place it knows, and wanders or rests in between."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.wobble = self.whim = np.zeros(2)
        self.mood, self.frames_left, self.centred = "", 0, True

    def __call__(self, rover: Rover) -> tuple[float, float] | None:
        """The command for one frame. At rest it sends one zero, and then nothing."""
        distance, angle = rover.to_marker
        if self.frames_left <= 0:
            moods = (0.2, 0.7, 0.1) if distance < REACH else (0.6, 0.35, 0.05)
            self.mood = self.random.choice(["seek", "wander", "rest"], p=moods)
            self.frames_left = int(self.random.uniform(0.4, 1.6) * FRAME_RATE)
            self.whim = self.random.uniform(LOW, HIGH)
        self.frames_left -= 1
        self.wobble = 0.85 * self.wobble + self.random.normal(0, (0.06, 0.25))
        was_centred, self.centred = self.centred, self.mood == "rest"
        if self.centred:
            return None if was_centred else (0.0, 0.0)
        towards = min(HIGH[0], distance - 0.2) * max(0, math.cos(angle)) ** 2, 2 * angle
        forward, turn = np.clip(
            (towards if self.mood == "seek" else self.whim) + self.wobble, LOW, HIGH
        )
        return float(forward), float(turn)


def record(folder: Path, seconds: float, seed: int, messy: bool = False) -> list[Path]:
    """Bags as `ros2 bag record` would make them, with no reward, and faster than real time."""
    joystick, stamp, tick = Joystick(seed), time.time_ns() // 1000, 10**6 // FRAME_RATE
    episodes, bags = math.ceil(seconds / DRIVE_SECONDS), []
    with closing(Rover(messy)) as rover:
        for episode in trange(episodes, desc="driving", unit="episode", disable=None):
            if episode % BAG_EPISODES == 0:
                writer = BagWriter(folder, {})
            rover.reset(seed, episode)
            writer.write(messages.episode(stamp, episode))
            for _ in range(DRIVE_SECONDS * FRAME_RATE):
                for message in messages.sensed(stamp, rover):
                    writer.write(message)
                if command := joystick(rover):
                    rover.drive(*command)
                    writer.write(messages.command(stamp + 1, *command))
                rover.advance()
                stamp += tick
            if (episode + 1) % BAG_EPISODES == 0 or episode + 1 == episodes:
                bags.append(writer.close())
    return bags
