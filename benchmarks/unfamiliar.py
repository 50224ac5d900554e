"""False and true stops for an unfamiliar view, as the messy rover drives in simulated time.

    python benchmarks/unfamiliar.py MODEL [MINUTES]

The pictures go through the controller's own camera monitor, ten times a second.
"""

import json
import sys
from contextlib import closing

import cv2
import numpy as np
import torch

from planet_ros import Agent
from planet_ros.bags.messages import build_image
from planet_ros.control.cameras import LOOK_SECONDS, CameraMonitor
from planet_ros.control.sensors import SensorCache
from planet_sim.rover.world import EPISODE_SECONDS, FRAME_RATE, REACH, Rover

RANDOM, TRIALS = np.random.default_rng(0), 20


def facing_up(rover: Rover, degrees: float) -> np.ndarray:
    mount, half = rover.physics.model.cam_quat[0].copy(), np.radians(90 + degrees) / 2
    rover.physics.model.cam_quat[0] = (
        np.array([np.cos(half), np.sin(half), -np.sin(half), -np.cos(half)]) / 2**0.5
    )
    rover.physics.forward()
    picture, rover.physics.model.cam_quat[0] = rover.render()[..., ::-1], mount
    return picture


MISHAPS = {
    "lights out": lambda picture, _: 0.04 * picture + 14,
    "a finger": lambda picture, _: 0.1 * cv2.blur(picture, (99, 99)) + (120, 45, 35),
    "tape": lambda picture, _: 0.2 * cv2.blur(picture, (99, 99)) + 150,
    "knocked on its side": lambda picture, _: cv2.resize(np.rot90(picture), picture.shape[1::-1]),
    "knocked to the floor": lambda _, rover: facing_up(rover, -70),
}


class Watch:
    def __init__(self, agent: Agent) -> None:
        self.agent, self.now = agent, 0.0
        self.sensors = SensorCache(agent.config, lambda: self.now)
        self.monitor = CameraMonitor(0, self.sensors)

    def objects_to(self, picture: np.ndarray) -> bool:
        self.now += LOOK_SECONDS
        self.sensors.add(self.agent.config.camera.topic, build_image(np.uint8(picture), 0))
        self.monitor.look(True, self.agent)
        return bool(self.monitor.unfamiliar)


def main(model: str, minutes: str = "60") -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    watch = Watch(agent := Agent.load(model))
    stops, stopped, episode, outcomes = 0, False, 0, []
    with closing(Rover(messy=True)) as rover:
        while watch.now < 60 * float(minutes):
            rover.reset(1000, episode := episode + 1)
            agent.reset()
            for look in range(round(EPISODE_SECONDS / LOOK_SECONDS)):
                was, stopped = stopped, watch.objects_to(picture := rover.render()[..., ::-1])
                stops += stopped and not was
                if look % round(1 / LOOK_SECONDS / agent.config.rate) == 0:
                    rover.drive(*agent.act(picture))
                for _ in range(round(LOOK_SECONDS * FRAME_RATE)):
                    rover.advance()
                if reached := rover.to_marker[0] < REACH:
                    break
            outcomes.append(reached)
        print(json.dumps({"false_stops": stops, "reached": sum(outcomes), "starts": episode}))
        for name, mishap in MISHAPS.items():
            delays = []
            for trial in range(TRIALS):
                rover.reset(2000, trial)
                watch, picture = Watch(agent), np.ascontiguousarray(rover.render()[..., ::-1])
                watch.objects_to(picture)
                seen = mishap(picture, rover)
                looks = (RANDOM.normal(seen, 3).clip(0, 255) for _ in range(10))
                delays += [
                    next((n for n, each in enumerate(looks, 1) if watch.objects_to(each)), 0)
                ]
            caught = {"stopped": int(np.count_nonzero(delays)), "of": TRIALS}
            print(json.dumps({name: caught | {"most_s": round(max(delays) * LOOK_SECONDS, 1)}}))


if __name__ == "__main__":
    main(*sys.argv[1:])
