"""The controller's subscriptions to the robot's sensors, and which of them lead nowhere."""

from collections.abc import Callable
from functools import partial
from typing import Any

from planet_ros.bags.messages import COMMANDS
from planet_ros.control.sensors import KEPT, LARGE_FRAMES, SensorCache
from planet_ros.nodes.base import LOSSLESS, BaseNode
from planet_ros.nodes.graph import fitting, message_class, newest, unconnected

DEFAULT_SEGMENT = 2**19  # bytes of Fast DDS's shared memory, unless a profile says otherwise


class SensorSubscriptions:
    def __init__(
        self, node: BaseNode, sensors: SensorCache, on_image: Callable[[Any], None]
    ) -> None:
        self.node, self.sensors, self.on_image = node, sensors, on_image
        config, camera = node.config, node.config.camera
        self.sequence = self.frames = self.lost = self.frame_bytes = 0
        self.awaiting_applied = bool(sensors.applied_topic)
        self.expected: list[tuple[str, str, str]] = [(camera.topic, camera.type, "camera.topic")]
        self._subscribe(
            camera.type, camera.topic, self._on_image, LOSSLESS if config.lockstep else newest()
        )
        for section in ("extra_cameras", "state"):
            for name, source in getattr(config, section).items():
                if all(source.topic != topic for topic, _, _ in self.expected):
                    self.expected.append((source.topic, source.type, f"{section}.{name}.topic"))
                    qos = newest(KEPT if section == "state" else 1)
                    self._subscribe(
                        source.type, source.topic, partial(sensors.add, source.topic), qos
                    )
        if sensors.joints:  # the command publisher subscribes to these
            self.expected.append(
                (config.command.joints_topic, "JointState", "command.joints_topic")
            )

    def _subscribe(self, kind: str, name: str, callback: Callable[..., None], qos: Any) -> None:
        self.node.create_subscription(message_class(kind), self.node.topic(name), callback, qos)

    def discover(self) -> str:
        """Subscribe to the applied commands once their type is known. Returns what is missing."""
        node, applied = self.node, self.sensors.applied_topic
        if self.awaiting_applied:
            offers = node.get_publishers_info_by_topic(node.topic(applied))
            if offers := [each for each in offers if each.topic_type in COMMANDS]:
                self.awaiting_applied = False
                self._subscribe(
                    offers[0].topic_type, applied, self.sensors.add_applied, fitting(offers, 10)
                )
        for name, kind, setting in self.expected:
            if problem := unconnected(node, node.topic(name), [kind], setting):
                return problem
        if not applied:
            return ""
        if node.config.command.applied_topic:
            return unconnected(node, node.topic(applied), COMMANDS, "command.applied_topic")
        # In shadow mode a robot that listens will do, as the person may not have begun to drive.
        silent = partial(unconnected, node, node.topic(applied), COMMANDS, "command.topic")
        return silent() if silent(listens=True) else ""

    def _on_image(self, message: Any, info: dict[str, Any]) -> None:
        self.sensors.add(self.node.config.camera.topic, message)
        self.on_image(message)
        number = info.get("publication_sequence_number") or 0
        self.lost += max(0, number - self.sequence - 1) if self.sequence else 0
        self.sequence, self.frames, self.frame_bytes = number, self.frames + 1, len(message.data)

    def frame_loss(self) -> str:
        """Since the last call."""
        lossy, self.lost, self.frames = 4 * self.lost > self.frames, 0, 0
        if not lossy or self.frame_bytes <= DEFAULT_SEGMENT:
            return ""
        camera = self.node.topic(self.node.config.camera.topic)
        return f"frames on {camera} are being lost; as they are {LARGE_FRAMES}"
