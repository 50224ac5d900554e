"""The controller's subscriptions to the robot's sensors, and which of them lead nowhere."""

from collections.abc import Callable
from functools import partial
from typing import Any

from planet_ros.config.robot import Camera
from planet_ros.control.channel import ChannelState
from planet_ros.control.sensors import KEPT, SensorCache
from planet_ros.errors import PlanetError
from planet_ros.middleware import large_frames_fix
from planet_ros.nodes.base import LOSSLESS, BaseNode
from planet_ros.nodes.graph import fitting, message_class, newest, unconnected
from planet_ros.robot.video import VideoDecoder, is_video

DEFAULT_SEGMENT = 2**19  # bytes of Fast DDS's shared memory, unless a profile says otherwise
PACKETS = 30  # that may wait, as a video needs every one


class CameraSubscription:
    """Passes on each picture. A video's packets are decoded as they come, in order."""

    def __init__(self, node: BaseNode, camera: Camera, deliver: Callable[[Any], None]) -> None:
        self.topic, self.deliver = node.topic(camera.topic), deliver
        self.sequence = self.frames = self.lost = self.frame_bytes = 0
        self.video, self.problem = VideoDecoder(), ""
        qos = newest(1 if camera.type == "Image" else PACKETS)
        kind = message_class(camera.type)
        node.create_subscription(
            kind, self.topic, self._hear, LOSSLESS if node.config.lockstep else qos
        )

    def _hear(self, message: Any, info: dict[str, Any]) -> None:
        number = info.get("publication_sequence_number") or 0  # Cyclone DDS has none
        self.lost += max(0, number - self.sequence - 1) if self.sequence else 0
        self.sequence, self.frames, self.frame_bytes = number, self.frames + 1, len(message.data)
        try:
            picture = self.video.decode(message) if is_video(message) else message
        except PlanetError as error:
            self.problem = f"no picture on {self.topic}: {error}"
            return
        if picture is not None:
            self.problem = ""
            self.deliver(picture)

    def frame_loss(self) -> str:
        """Since the last call."""
        lossy, self.lost, self.frames = 4 * self.lost > self.frames, 0, 0
        if not lossy or self.frame_bytes <= DEFAULT_SEGMENT:
            return ""
        return f"frames on {self.topic} are being lost; as they are {large_frames_fix()}"


class SensorSubscriptions:
    def __init__(
        self, node: BaseNode, sensors: SensorCache, on_image: Callable[[Any], None]
    ) -> None:
        self.node, self.sensors, self.on_image = node, sensors, on_image
        config, camera = node.config, node.config.camera
        self.awaiting_applied = [each for each in sensors.channels if each.applied_topic]
        self.expected: list[tuple[str, str, str]] = [(camera.topic, camera.type, "camera.topic")]
        self.cameras = [CameraSubscription(node, camera, self._on_image)]
        for section in ("extra_cameras", "state"):
            for name, source in getattr(config, section).items():
                if any(source.topic == topic for topic, _, _ in self.expected):
                    continue
                self.expected.append((source.topic, source.type, f"{section}.{name}.topic"))
                keep = partial(sensors.add, source.topic)
                if section == "state":
                    self._subscribe(source.type, source.topic, keep, newest(KEPT))
                else:
                    self.cameras.append(CameraSubscription(node, source, keep))
        for each in sensors.channels:  # the command publisher subscribes to these
            if each.joints:
                setting = f"{each.section}.joints_topic"
                self.expected.append((each.command.joints_topic, each.command.measured[0], setting))

    def _subscribe(self, kind: str, name: str, callback: Callable[..., None], qos: Any) -> None:
        self.node.create_subscription(message_class(kind), self.node.topic(name), callback, qos)

    def discover(self) -> str:
        """Subscribe to applied commands once their type is known. Returns what is missing."""
        node = self.node
        for each in self.awaiting_applied.copy():
            if offers := node.get_publishers_info_by_topic(node.topic(each.applied_topic)):
                keep = partial(self.sensors.add_applied, each)
                try:
                    self._subscribe(
                        offers[0].topic_type, each.applied_topic, keep, fitting(offers, 10)
                    )
                except PlanetError as error:
                    return f"on {each.applied_topic}, {error}"
                self.awaiting_applied.remove(each)
        for name, kind, setting in self.expected:
            if problem := unconnected(node, node.topic(name), [kind], setting):
                return problem
        problems = [each.problem for each in self.cameras]
        return max(*problems, *map(self._unapplied, self.sensors.channels))

    def _unapplied(self, channel: ChannelState) -> str:
        if not channel.applied_topic:
            return ""
        silent = partial(unconnected, self.node, self.node.topic(channel.applied_topic), [])
        if channel.command.applied_topic:
            return silent(f"{channel.section}.applied_topic")
        # In shadow mode a robot that listens will do, as the person may not have begun to drive.
        setting = f"{channel.section}.topic"
        return silent(setting) if silent(setting, listens=True) else ""

    def _on_image(self, message: Any) -> None:
        self.sensors.add(self.node.config.camera.topic, message)
        self.on_image(message)

    def frame_loss(self) -> str:
        return max(each.frame_loss() for each in self.cameras)
