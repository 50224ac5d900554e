"""The connection to the robot's actuators, which the controller and the watchdog share."""

from collections import deque
from typing import Any

from rclpy.duration import Duration
from rclpy.qos import ReliabilityPolicy
from trajectory_msgs.msg import JointTrajectoryPoint

from planet_ros.config import interfaces
from planet_ros.control.sensors import KEPT, SensorCache
from planet_ros.nodes.base import BaseNode, seconds_in_queue
from planet_ros.nodes.graph import fitting, message_class, newest, unconnected
from planet_ros.robot import commands
from planet_ros.robot.commands import Vector

ECHOES = 100  # of our own commands, that may still be on their way back to us


class CommandPublisher:
    """Also tells `sensors` of the joints, and of what others send on the command topic.

    In shadow mode it has no publisher on the robot's topic at all.
    """

    def __init__(self, node: BaseNode, sensors: SensorCache) -> None:
        self.node, self.sensors, self.config = node, sensors, node.config.command
        self.kind = message_class(self.config.type)
        self.period = Duration(seconds=1 / node.config.rate).to_msg()
        shadow = node.config.safety.shadow
        self.topic = node.topic(interfaces.SHADOW if shadow else self.config.topic)
        self.publisher = node.create_publisher(self.kind, self.topic, 10)
        self.unechoed: deque[Any] = deque(maxlen=ECHOES)
        self.subscription = None
        if not shadow and not node.config.sim.task:
            self.subscription = node.subscribe_without_callback(
                self.kind, self.topic, newest(ECHOES)
            )
        if sensors.joints:
            topic = node.topic(self.config.joints_topic)
            node.create_subscription(
                message_class("JointState"), topic, sensors.add_joints, newest(KEPT)
            )

    def send(self, command: Vector) -> None:
        # Stamps are zero, which ros2_control reads as "now" on the robot's own clock.
        message = self.kind()
        if self.config.type == "JointTrajectory":
            message.points = [JointTrajectoryPoint(time_from_start=self.period)]
        elif self.config.frame_id:
            message.header.frame_id = self.config.frame_id
            message.header.stamp = self.node.get_clock().now().to_msg()
        commands.fill(message, self.config, command.tolist())
        self.unechoed.append(message)
        self.publisher.publish(message)

    def listen(self) -> None:
        """Take what the command topic has carried. Call it just before `send`, on that thread.

        Waking the executor for each of our own commands would cost several times as much.
        """
        while self.subscription and (
            taken := self.subscription.handle.take_message(self.kind, False)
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
        self.sensors.add_other(message, seconds_in_queue(info), reliable)

    def unheard(self) -> str:
        """Why no robot would get a command, if so."""
        return unconnected(self.node, self.topic, [self.config.type], "command.topic", listens=True)

    def flush(self) -> None:
        self.publisher.wait_for_all_acked(Duration(seconds=0.2))
