"""The connection to the robot's actuators, which the controller and the watchdog share."""

from collections import deque
from functools import partial
from typing import Any

import numpy as np
from rclpy.action import ActionClient
from rclpy.duration import Duration
from rclpy.qos import ReliabilityPolicy
from rclpy.serialization import deserialize_message, serialize_message

from planet_ros.config import interfaces
from planet_ros.control.channel import ChannelState
from planet_ros.control.sensors import KEPT, SensorCache
from planet_ros.nodes.base import BaseNode, seconds_in_queue
from planet_ros.nodes.graph import fitting, message_class, newest, unconnected
from planet_ros.robot.command_writer import CommandWriter
from planet_ros.robot.commands import Vector

ECHOES = 100  # of our own commands, that may still be on their way back to us
GOAL_SECONDS = 1.0  # an action gets the same goal again only after a pause this long


class CommandPublisher:
    """Also tells `sensors` of the joints, and of what others send on the command topics.

    In shadow mode it has no publisher on the robot's topics at all.
    """

    def __init__(self, node: BaseNode, sensors: SensorCache) -> None:
        self.outlets = [
            (_Goals if each.command.is_action else _Topic)(node, sensors, each)
            for each in sensors.channels
        ]
        self.whole = [mark for outlet in self.outlets for mark in outlet.writer.whole]
        self.topics = [outlet for outlet in self.outlets if isinstance(outlet, _Topic)]

    def send(self, command: Vector) -> None:
        """A topic whose values are NaN gets nothing."""
        for outlet in self.outlets:
            if np.isfinite(values := command[outlet.channel.columns]).all():
                outlet.send(values)

    def listen(self, positions_only: bool = False) -> None:
        """Take what the command topics have carried. Call it just before `send`, on that thread.

        Waking the executor for each of our own commands would cost several times as much.
        """
        for outlet in self.topics:
            if outlet.channel.joints or not positions_only:
                outlet.listen()

    def unheard(self) -> str:
        """Why no robot would get a command, if so."""
        return max(outlet.unheard() for outlet in self.outlets)

    def flush(self) -> None:
        for outlet in self.topics:
            outlet.publisher.wait_for_all_acked(Duration(seconds=0.2))


class _Outlet:
    def __init__(self, node: BaseNode, sensors: SensorCache, channel: ChannelState) -> None:
        self.node, self.sensors, self.channel = node, sensors, channel
        self.command, self.shadow = channel.command, node.config.safety.shadow
        self.writer = CommandWriter(
            self.command, channel.section, 1 / node.config.rate, message_class
        )
        self.topic = node.topic(self.command.topic)
        self._connect()

    def _connect(self) -> None:
        raise NotImplementedError


class _Topic(_Outlet):
    def _connect(self) -> None:
        node, kind, channel = self.node, self.writer.kind, self.channel
        if self.shadow:
            self.topic = node.topic("/".join([interfaces.SHADOW, *channel.section.split(".")[1:]]))
        self.publisher = node.create_publisher(kind, self.topic, 10)
        self.unechoed: deque[Any] = deque(maxlen=ECHOES)
        self.subscription = None
        if not self.shadow and not node.config.sim.task:
            self.subscription = node.subscribe_without_callback(kind, self.topic, newest(ECHOES))
        if channel.joints:
            node.create_subscription(
                message_class(self.command.measured[0]),
                node.topic(self.command.joints_topic),
                partial(self.sensors.add_joints, channel),
                newest(KEPT),
            )

    def send(self, values: Vector) -> None:
        # Stamps are zero, which ros2_control reads as "now" on the robot's own clock.
        message = self.writer.write(values)
        if self.command.frame_id:
            message.header.frame_id = self.command.frame_id
            message.header.stamp = self.node.get_clock().now().to_msg()
        # As it will come back: a float32 field has fewer digits on the wire.
        self.unechoed.append(deserialize_message(serialize_message(message), self.writer.kind))
        self.publisher.publish(message)

    def listen(self) -> None:
        while self.subscription and (
            taken := self.subscription.handle.take_message(self.writer.kind, False)
        ):
            if (message := taken[0]) not in self.unechoed:
                self._on_other(*taken)
                continue
            while self.unechoed.popleft() != message:  # those before it were lost on the way
                pass

    def _on_other(self, message: Any, info: dict[str, Any]) -> None:
        # A robot that listens reliably never hears a best-effort publisher.
        qos = fitting(self.node.get_publishers_info_by_topic(self.topic), 1)
        reliable = qos.reliability == ReliabilityPolicy.RELIABLE
        self.sensors.add_other(self.channel, message, seconds_in_queue(info), reliable)

    def unheard(self) -> str:
        setting = f"{self.channel.section}.topic"
        return unconnected(self.node, self.topic, [self.command.type], setting, listens=True)


class _Goals(_Outlet):
    """A gripper behind an action. Each goal replaces the one before, so only changes are sent."""

    def _connect(self) -> None:
        self.client = ActionClient(self.node, message_class(self.command.type), self.topic)
        self.goal, self.asked_at = None, -np.inf

    def send(self, values: Vector) -> None:
        goal, now = self.writer.write(values), self.sensors.clock()
        paused = now - self.asked_at > max(GOAL_SECONDS, 2 / self.node.config.rate)
        if not self.shadow and (paused or goal != self.goal):
            self.client.send_goal_async(goal)
        self.goal, self.asked_at = goal, now

    def unheard(self) -> str:
        if self.client.server_is_ready():
            return ""
        return (
            f"no {self.command.type} server is on {self.topic}; check {self.channel.section}.topic"
        )
