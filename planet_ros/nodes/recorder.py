"""The recorder: one rosbag2 MCAP bag per episode."""

import math
import time
from pathlib import Path
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy

from planet_ros import host
from planet_ros.bags.episode_writer import EpisodeWriter
from planet_ros.bags.messages import Message
from planet_ros.config import Config, interfaces
from planet_ros.config.interfaces import ARRAY, COMPRESSED, FLOAT, IMAGE
from planet_ros.errors import PlanetError
from planet_ros.nodes.base import LOSSLESS, BaseNode
from planet_ros.nodes.definitions import definition_of
from planet_ros.nodes.graph import fitting, message_class

LINGER_SECONDS = 0.3  # for the controller's last step, when both are told to end at once


class Recorder(BaseNode):
    name = "recorder"

    def start(self) -> None:
        config = self.config
        self.bags = 0
        self.recording = EpisodeWriter(config, self.lock_folder().bags, self._on_closed)
        self.resources.callback(lambda: self.recording.finish(time.monotonic()))
        known = {
            interfaces.STEP: ARRAY,
            interfaces.FRAME: IMAGE,
            interfaces.LARGE_FRAME: COMPRESSED,
        }
        if config.sim.task:
            known |= {interfaces.SCORE: ARRAY, config.reward.topic: FLOAT}
        for name, kind in known.items():
            self._subscribe(self.topic(name), kind, LOSSLESS)
        # The type and reliability of the others are taken from whoever publishes them.
        others = [*config.reward.topics, *config.record.topics]
        if config.record.raw_frames:
            others += [camera.topic for camera in config.cameras]
        self.unseen = set(map(self.topic, others)) - set(map(self.topic, known))
        self.problem = ""
        self.largest = math.inf if config.lockstep else host.udp_buffer_limit()
        self.every(0.05, self._drain)

    def reconfigure(self, config: Config) -> None:
        self.config, self.recording.config = config, config.record

    def _subscribe(self, topic: str, kind: str, qos: QoSProfile) -> None:
        definition = definition_of(kind)

        def keep(data: bytes, info: dict[str, int]) -> None:
            if len(data) > self.largest and qos.reliability == ReliabilityPolicy.BEST_EFFORT:
                self.problem = f"messages on {topic} overflow the UDP buffer; {host.UDP_FIX}"
            received = info["received_timestamp"] or time.time_ns()
            sent = info["source_timestamp"] or received
            message = Message(topic, kind, received, sent, data, definition=definition)
            self.recording.add(message, time.monotonic())

        self.create_subscription(message_class(kind), topic, keep, qos, raw=True)

    def _discover(self) -> None:
        for topic in sorted(self.unseen):
            if offers := self.get_publishers_info_by_topic(topic):
                self.unseen.remove(topic)
                try:
                    self._subscribe(topic, offers[0].topic_type, fitting(offers, 200))
                except PlanetError as error:
                    self.problem = f"cannot record {topic}: {error}"

    def _drain(self) -> None:
        self._discover()
        self.recording.drain(time.monotonic())
        if self.recording.problem and self.config.lockstep:
            raise PlanetError(self.recording.problem)  # the others would wait for ever

    def _on_closed(self, path: Path) -> None:
        self.bags += 1
        self.get_logger().debug(f"closed {path}")

    def spin(self, executor: SingleThreadedExecutor) -> None:
        super().spin(executor)
        end = time.monotonic() + LINGER_SECONDS
        while time.monotonic() < end:
            executor.spin_once(timeout_sec=0.05)

    def status(self) -> tuple[str, dict[str, Any]]:
        problem = self.recording.problem or self.problem
        if self.unseen and self.recording.writer and not problem:
            names = ", ".join(sorted(self.unseen))
            problem = (
                f"nobody publishes {names}; check reward.topic, reward.inputs and record.topics"
            )
        return problem, {"closed_bags": self.bags}
