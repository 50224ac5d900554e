"""The connection to the robot's actuators, which the controller and the watchdog share."""

from functools import partial

from rclpy.duration import Duration
from trajectory_msgs.msg import JointTrajectoryPoint

from planet_ros.config import interfaces
from planet_ros.control.inputs import KEPT, Inputs
from planet_ros.nodes.base import Role
from planet_ros.nodes.graph import message_class, newest
from planet_ros.robot import commands
from planet_ros.robot.commands import Vector


class CommandPort:
    """In shadow mode it has no publisher on the robot's topic at all."""

    def __init__(self, node: Role, inputs: Inputs) -> None:
        self.node, self.config = node, node.config.command
        self.kind = message_class(self.config.type)
        self.period = Duration(seconds=1 / node.config.rate).to_msg()
        topic = interfaces.SHADOW if node.config.safety.shadow else self.config.topic
        self.publisher = node.create_publisher(self.kind, node.topic(topic), 10)
        if joints := inputs.joints:
            keep = partial(inputs.add, joints.topic)
            node.create_subscription(
                message_class(joints.type), node.topic(joints.topic), keep, newest(KEPT)
            )

    def send(self, command: Vector) -> None:
        message = self.kind()
        if self.config.type == "JointTrajectory":  # whose zero stamp means "now"
            message.points = [JointTrajectoryPoint(time_from_start=self.period)]
        elif self.config.type == "TwistStamped":
            message.header.stamp = self.node.get_clock().now().to_msg()
        self.publisher.publish(commands.fill(message, self.config, command.tolist()))

    def flush(self) -> None:
        self.publisher.wait_for_all_acked(Duration(seconds=0.2))
