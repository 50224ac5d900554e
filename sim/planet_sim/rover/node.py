"""The rover as a ROS node that speaks as a real base does."""

import time
from contextlib import closing
from typing import Any

from geometry_msgs.msg import Twist
from rclpy.qos import qos_profile_sensor_data

from planet_ros.bags.messages import Message
from planet_ros.config.interfaces import IMAGE
from planet_ros.nodes.base import BaseNode
from planet_ros.nodes.graph import message_class
from planet_sim.rover import COMMAND, NAMESPACE, messages
from planet_sim.rover.world import EPISODE_SECONDS, FRAME_RATE, REACH, Rover


class RoverNode(BaseNode):
    """An episode's time runs from its first command. It ends at the marker, or when time is up."""

    name = "rover"

    def start(self) -> None:
        self.rover = self.resources.enter_context(closing(Rover(self.config.sim.messy)))
        self.outlets: dict[str, Any] = {}
        self.episode, self.reached = -1, 0
        self._reset()
        self.create_subscription(Twist, f"{NAMESPACE}/{COMMAND}", self._on_command, 10)
        self.every(1 / FRAME_RATE, self._tick)

    def _reset(self) -> None:
        self.episode, self.frames, self.begun = self.episode + 1, 0, False
        self.rover.reset(self.config.seed, self.episode)
        self._publish(messages.episode(time.time_ns() // 1000, self.episode))

    def _on_command(self, message: Twist) -> None:
        self.rover.drive(message.linear.x, message.angular.z)
        self.begun = True

    def _tick(self) -> None:
        self.rover.advance()
        self.frames += self.begun
        there = self.rover.to_marker[0] < REACH
        if there or self.frames >= EPISODE_SECONDS * FRAME_RATE:
            self.reached += there
            self.get_logger().info(
                f"episode {self.episode}: {'reached' if there else 'missed'} the marker after "
                f"{self.frames / FRAME_RATE:.1f} s ({self.reached} of {self.episode + 1})"
            )
            self._reset()
        for message in messages.sensed(time.time_ns() // 1000, self.rover):
            self._publish(message)

    def _publish(self, message: Message) -> None:
        if message.topic not in self.outlets:
            qos = qos_profile_sensor_data if message.type == IMAGE else 10
            kind = message_class(message.type)
            self.outlets[message.topic] = self.create_publisher(kind, message.topic, qos)
        self.outlets[message.topic].publish(message.data)

    def status(self) -> tuple[str, dict[str, Any]]:
        return "", {"episode": self.episode, "reached": self.reached}
