"""The controller's subscriptions to the robot's sensors, and what is wrong with them."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from planet_ros.control.inputs import KEPT, Inputs
from planet_ros.data.messages import COMMANDS
from planet_ros.nodes.base import LOSSLESS, Role
from planet_ros.nodes.graph import fitting, message_class, newest, unconnected

DEFAULT_SEGMENT = 2**19  # bytes of Fast DDS's shared memory, unless a profile says otherwise
PROFILE_FIX = "over 0.5 MB, its driver must load config/fastdds.xml (from Kilted on, fastdds3.xml)"


class Senses:
    def __init__(self, node: Role, inputs: Inputs, on_image: Callable[[Any], None]) -> None:
        self.node, self.inputs, self.on_image = node, inputs, on_image
        config, camera = node.config, node.config.camera
        self.last_frame = time.monotonic()
        self.sequence = self.frames = self.lost = self.frame_bytes = 0
        self.awaiting_applied = bool(inputs.applied_topic)
        self.expected: list[tuple[str, str, str]] = [(camera.topic, camera.type, "camera.topic")]
        self._subscribe(
            camera.type, camera.topic, self._on_image, LOSSLESS if config.lockstep else newest()
        )
        if inputs.joints:  # the command port subscribes to these
            self.expected.append((inputs.joints.topic, inputs.joints.type, "command.joints_topic"))
        for section in ("extra_cameras", "state"):
            for name, source in getattr(config, section).items():
                if all(source.topic != topic for topic, _, _ in self.expected[1:]):
                    self.expected.append((source.topic, source.type, f"{section}.{name}.topic"))
                    qos = newest(KEPT if section == "state" else 1)
                    self._subscribe(
                        source.type, source.topic, partial(inputs.add, source.topic), qos
                    )

    def _subscribe(self, kind: str, name: str, callback: Callable[..., None], qos: Any) -> None:
        self.node.create_subscription(message_class(kind), self.node.topic(name), callback, qos)

    def discover(self) -> None:
        """The applied commands have whichever type their publisher gives them."""
        if self.awaiting_applied:
            name = self.inputs.applied_topic
            offers = self.node.get_publishers_info_by_topic(self.node.topic(name))
            if offers := [each for each in offers if each.topic_type in COMMANDS]:
                self.awaiting_applied = False
                self._subscribe(
                    offers[0].topic_type, name, self.inputs.add_applied, fitting(offers, 10)
                )

    def _on_image(self, message: Any, info: dict[str, Any]) -> None:
        self.on_image(message)
        number = info.get("publication_sequence_number") or 0
        self.lost += max(0, number - self.sequence - 1) if self.sequence else 0
        self.sequence, self.frames, self.frame_bytes = number, self.frames + 1, len(message.data)
        self.last_frame = time.monotonic()

    def problem(self) -> str:
        """Call it once a second."""
        node, config = self.node, self.node.config
        lossy, self.lost, self.frames = 4 * self.lost > self.frames, 0, 0
        for name, kind, setting in self.expected:
            if problem := unconnected(node, node.topic(name), [kind], setting):
                return problem
        camera = node.topic(config.camera.topic)
        if time.monotonic() - self.last_frame > max(config.control.timeout, 2 / config.rate):
            return f"no frames on {camera}; check the camera, and if frames are {PROFILE_FIX}"
        if lossy and self.frame_bytes > DEFAULT_SEGMENT:
            return f"frames on {camera} are being lost; as they are {PROFILE_FIX}"
        if self.awaiting_applied:
            topic = node.topic(self.inputs.applied_topic)
            return unconnected(node, topic, COMMANDS, "command.applied_topic")
        return self.inputs.problem
