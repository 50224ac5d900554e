"""Small robots on the probe's node, for the nodes to drive."""

import random
import time

import numpy as np
from geometry_msgs.msg import Twist
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Float64, Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from planet_ros.nodes.base import image_message
from planet_ros.robot.records import Step
from rig import until

# Time-outs are long, so that a busy machine cannot change an outcome.
CONTROL = {
    "rate": 5,
    "camera.topic": "camera/image_raw",
    "control.budget": 0.06,
    "control.timeout": 0.7,
    "control.noise": 0.2,
    "control.clean_every": 0,
    "safety.watchdog": 1.0,
    "safety.stop_seconds": 0.3,
}
BASE = CONTROL | {
    "command.topic": "cmd_vel",
    "command.type": "Twist",
    "command.fields": ["angular.z"],
    "command.low": [-2],
    "command.high": [2],
}
# A learner that soon has new weights.
QUICK = {"record.max_seconds": 0.8, "training.seed_episodes": 2, "gate.hold_every": 2}
QUICK |= {"gate.error_ratio": 1000, "gate.plan_quality": -9}
ARM = CONTROL | {
    "extra_cameras.wrist.topic": "wrist",
    "state.joints.topic": "joint_states",
    "state.joints.fields": ["position.elbow"],
    "command.topic": "arm",
    "command.type": "JointTrajectory",
    "command.fields": ["shoulder", "elbow"],
    "command.low": [-3, -3],
    "command.high": [3, 3],
    "command.speed": [0.2, 0.2],
    "control.noise": 1.0,
}


def steps_heard(probe, namespace=""):
    return probe.listen(
        Float64MultiArray, f"{namespace}/step", lambda message: Step.unpack(message.data)
    )


class Robot:
    """Its 30 Hz camera shows the number of the last command, which is also its reward."""

    def __init__(self, probe, namespace=""):
        self.node = probe.node
        self.commands, self.times = [], []
        self.blind = lambda number, frame: False
        self.picture = lambda: np.full((96, 128, 3), (len(self.commands) % 256, 99, 99), np.uint8)
        self.stamp = lambda: 0
        self.frames = 0
        topic = f"{namespace}/camera/image_raw"
        self.cameras = [self.node.create_publisher(Image, topic, qos_profile_sensor_data)]
        self.reward = self.node.create_publisher(Float64, f"{namespace}/reward", 100)
        self.node.create_timer(1 / 30, self.show)

    def obey(self, command):
        self.times.append(time.monotonic())
        self.commands.append(command)
        self.reward.publish(Float64(data=float(len(self.commands))))

    def show(self):
        self.frames += 1
        if not self.blind(len(self.commands), self.frames):
            self.last_frame = time.monotonic()
            for camera in self.cameras:
                camera.publish(image_message(self.picture(), self.stamp()))

    def wait_for(self, more):
        count = len(self.commands) + more
        until(lambda: len(self.commands) >= count)

    def shows(self, more):
        """Waits for that many frames."""
        count = self.frames + more
        until(lambda: self.frames >= count)

    def is_left_alone(self):
        until(lambda: time.monotonic() - self.times[-1] > 0.9, 10)


class Base(Robot):
    def __init__(self, probe, namespace=""):
        super().__init__(probe, namespace)
        self.topic = f"{namespace}/cmd_vel"
        self.listen()

    def listen(self):
        self.listener = self.node.create_subscription(
            Twist, self.topic, lambda message: self.obey(message.angular.z), 100
        )

    def moves(self):
        self.wait_for(3)
        until(lambda: self.commands[-1] != 0)

    def is_stopped_and_then_left_alone(self):
        until(lambda: self.commands[-1] == 0)
        self.is_left_alone()
        assert self.commands[-2:] == [0, 0]


class Arm(Robot):
    """It sags under its target, starts far from zero, and names its joints in any order."""

    def __init__(self, probe):
        super().__init__(probe)
        self.position = self.target = np.array([1.5, -2.0])
        self.jumps, self.reporting = [], True
        self.reading = lambda position: position
        self.cameras.append(self.node.create_publisher(Image, "/wrist", 10))
        self.joints = self.node.create_publisher(JointState, "/joint_states", 10)
        self.node.create_subscription(JointTrajectory, "/arm", self.follow, 100)
        self.node.create_timer(0.02, self.report)

    def follow(self, message):
        self.message = message
        self.target = np.array(message.points[0].positions)
        self.jumps.append(np.abs(self.target - self.position).max())
        self.obey(tuple(self.target))

    def report(self):
        self.position = self.position + 0.5 * (self.target - 0.003 - self.position)
        joints = [
            *zip(("shoulder", "elbow"), self.reading(self.position), strict=True),
            ("gripper", 0.0),
        ]
        names, positions = zip(*random.sample(joints, 3), strict=True)
        if self.reporting:
            self.joints.publish(JointState(name=names, position=list(map(float, positions))))
