"""Watches each camera for a picture that is black, frozen, resized, unreadable or unfamiliar."""

import math

import numpy as np

from planet_ros.agent import Agent
from planet_ros.control.sensors import SensorCache
from planet_ros.errors import PlanetError
from planet_ros.robot.commands import MotionScale
from planet_ros.robot.frames import cut, to_view
from planet_ros.robot.freeze import FreezeDetector
from planet_ros.robot.images import read_picture

LOOK_SECONDS = 0.1
DARK = 16  # of 255; a dead camera that sends limited-range video reads 16
UNFAMILIAR_SECONDS = 0.45  # a hand that passes the lens is gone by then


class CameraMonitor:
    """One camera. Call `look` every `LOOK_SECONDS`, from a thread that a tick never waits for."""

    def __init__(self, index: int, sensors: SensorCache) -> None:
        self.index, self.camera, self.sensors = index, sensors.config.cameras[index], sensors
        self.topic = sensors.config.topic(self.camera.topic)
        scale = MotionScale(sensors.config)
        self.full_speed = np.maximum(scale.high, -scale.low)
        self.freeze = FreezeDetector(len(self.full_speed))
        self.looked = -math.inf  # when the last picture that it saw arrived
        self.size: tuple[int, ...] = ()
        self.defective = True  # the last picture was
        self.problem = f"no picture on {self.topic} has been checked yet; wait a moment"
        self.resized = self.unfamiliar = ""
        self.strange = 0.0  # seconds of unfamiliar pictures, less those of familiar ones

    def look(self, active: bool, agent: Agent | None = None) -> None:
        # A depth camera, or one with 10 bits in 16, can be nearly black when all is well.
        usual_brightness = agent.usual_brightness[self.index] if agent else 255
        config = (agent or self.sensors).config
        self.resized = self.resized if active else ""
        arrived, message = self.sensors.newest(self.camera.topic)
        if arrived == self.looked:
            return
        began, self.looked = max(self.looked, arrived - 1), arrived
        try:
            image, depth = read_picture(message, self.camera)
            self._check_size(image.shape[1::-1], active)
            view, _ = to_view(cut(image, config, self.index), config.model.view_shape())
            brightest = view.max()
            # Depth that is all invalid decodes as white.
            blank = depth and brightest == 255 and not np.frombuffer(message.data, np.uint8).any()
            if blank or brightest <= min(DARK, usual_brightness / 4):
                raise PlanetError("it is black; check the lens, the light and the camera's driver")
        except PlanetError as error:
            if self.defective:  # one bad picture is only dropped
                self.problem = f"cannot use the picture on {self.topic}: {error}"
            self.defective = True
            return
        motion = np.nan_to_num(self.sensors.motion_between(began, arrived), posinf=0, neginf=0)
        self.freeze.add(arrived, image, motion / self.full_speed * (arrived - began))
        self.defective, self.problem = False, ""
        if self.freeze.frozen:
            self.problem = f"{self.topic} is frozen on one picture; restart the camera's driver"
        # In shadow mode a person drives, perhaps to show the model that very place.
        if agent and not self.sensors.config.safety.shadow:
            self._check_novelty(agent.recognises_view(view, self.index), arrived - began, active)

    def _check_novelty(self, known: bool, seconds: float, active: bool) -> None:
        """A picture that is unfamiliar most of the time counts too."""
        seconds = seconds if active else UNFAMILIAR_SECONDS
        self.strange = np.clip(
            self.strange + (-seconds if known else seconds), 0, UNFAMILIAR_SECONDS
        )
        if not self.strange:
            self.unfamiliar = ""
        elif self.strange == UNFAMILIAR_SECONDS:
            self.unfamiliar = (
                f"the picture on {self.topic} is unlike all that the model has learned from; check "
                "the lens, the light and the camera's mount, or train on bags of this view"
            )

    def _check_size(self, size: tuple[int, ...], active: bool) -> None:
        if active and self.size and size != self.size:
            before, after = ("x".join(map(str, each)) for each in (self.size, size))
            self.resized = f"{self.topic} changed from {before} to {after}; check the camera's mode"
        self.size = size
