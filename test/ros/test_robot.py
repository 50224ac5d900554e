"""The controller and the recorder beside a robot that is not the bridge."""

import time

import numpy as np
import pytest
from geometry_msgs.msg import Twist
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
from std_msgs.msg import Float64, Float64MultiArray

from planet_ros.config import build
from planet_ros.config.files import read_settings
from planet_ros.data.bags import find_bags
from planet_ros.data.episodes import read_episodes
from planet_ros.nodes.base import image_message
from planet_ros.robot.records import Kind, Step
from rig import until
from support import TINY, untrained_weights

CONFIG = """
rate: 5
camera: {topic: /camera/image_raw}
command: {topic: /cmd_vel, type: Twist, fields: [angular.z], low: [-2], high: [2]}
control: {budget: 0.06, timeout: 0.7, noise: 0.2, clean_every: 0}
"""


class Robot:
    """Its 30 Hz camera shows the number of the last command, which is also its reward."""

    def __init__(self, probe):
        self.commands = []
        self.blind = lambda number, frame: False
        self.frames = 0
        node = probe.node
        self.camera = node.create_publisher(Image, "/camera/image_raw", qos_profile_sensor_data)
        self.reward = node.create_publisher(Float64, "/reward", 100)
        node.create_subscription(Twist, "/cmd_vel", self.obey, 100)
        node.create_timer(1 / 30, self.show)

    def obey(self, message):
        self.commands.append(message.angular.z)
        self.reward.publish(Float64(data=float(len(self.commands))))

    def show(self):
        self.frames += 1
        if not self.blind(len(self.commands), self.frames):
            pixels = np.full((96, 128, 3), len(self.commands), np.uint8)
            self.camera.publish(image_message(pixels, stamp=0))

    def wait_for(self, more):
        count = len(self.commands) + more
        until(lambda: len(self.commands) >= count)


@pytest.fixture
def config(tmp_path):
    (tmp_path / "robot.yaml").write_text(CONFIG)
    return build(read_settings(str(tmp_path / "robot.yaml")) | TINY)


@pytest.fixture
def robot(probe):
    return Robot(probe)


@pytest.fixture
def launch(run, probe, robot, weights, tmp_path):
    (tmp_path / "start.safetensors").write_bytes(weights.to_bytes())
    launch = run(tmp_path / "robot.yaml", "--no-learn", "--model", tmp_path / "start.safetensors")
    launch.wait_for("inactive")
    until(lambda: robot.reward.get_subscription_count() and robot.camera.get_subscription_count())
    time.sleep(0.5)
    assert not robot.commands
    assert probe.change_state("activate")
    return launch


def steps_heard(probe):
    return probe.listen(Float64MultiArray, "/step", lambda message: Step.unpack(message.data))


def test_pairing_with_a_fast_camera_dropped_frames_and_a_late_recorder(
    launch, robot, config, tmp_path
):
    robot.blind = lambda number, frame: frame % 4 == 0 or number == 12
    until(lambda: len(robot.commands) >= 5)
    (recorder := launch.node("recorder")).suspend()
    until(lambda: len(robot.commands) >= 10)
    recorder.resume()
    until(lambda: len(robot.commands) >= 26)
    assert launch.interrupt() == 0

    rows = []
    for bag in find_bags(tmp_path / "run" / "bags"):
        for episode in read_episodes(bag, config)[0]:
            numbers = episode.frames[1:, 0, 0, 0]
            assert episode.commands[1:, 0].tolist() == [robot.commands[n - 1] for n in numbers]
            assert episode.rewards[1:].tolist() == numbers.tolist()
            rows += numbers.tolist()
    assert len(set(robot.commands)) > 15  # so a shift by one could not pass
    assert len(rows) >= 18
    assert {7, 8} <= set(rows)  # while the recorder was frozen
    assert not {12, 13} & set(rows)  # frame 12 never came


def test_a_swap_in_mid_episode_and_bad_weights_refused(launch, probe, robot, config):
    steps, problems, send = steps_heard(probe), probe.problems(), probe.weights_sender("/weights")
    good = untrained_weights(config, version=2, seed=1).to_bytes()
    other = untrained_weights(config.model_copy(update={"rate": 2.0}), version=2).to_bytes()
    for data, cause in [
        (good[:-9], "truncated"),
        (good[:-4] + bytes(4 * [1]), "checksum"),
        (other, "rate"),
    ]:
        send(data)
        until(lambda cause=cause: any(cause in problem for problem in problems))
    robot.wait_for(2)
    assert {step.version for step in steps} == {1}
    send(good)
    until(lambda: sum(step.version == 2 and step.kind is Kind.PLANNED for step in steps) > 2)
    assert {step.episode for step in steps} == {0}
    assert (np.diff([step.number for step in steps]) == 1).all()
    assert Kind.STOP not in {step.kind for step in steps}
    assert "swap: model version 2 replaces 1" in launch.output


def test_the_robot_is_stopped_whenever_control_ends(launch, probe, robot):
    steps, problems = steps_heard(probe), probe.problems()

    def moves():
        robot.wait_for(3)
        until(lambda: robot.commands[-1] != 0)

    moves()
    robot.blind = lambda *_: True
    until(lambda: any("no frames on /camera/image_raw" in problem for problem in problems))
    until(lambda: robot.commands[-2:] == [0, 0])
    assert (steps[-1].kind, steps[-1].last) == (Kind.STOP, True)
    robot.blind = lambda *_: False
    moves()
    assert steps[-1].episode == 1

    assert probe.change_state("deactivate")
    until(lambda: robot.commands[-1] == 0)
    count = len(robot.commands)
    time.sleep(0.6)
    assert len(robot.commands) == count

    assert probe.change_state("activate")
    moves()
    launch.process.kill()  # the launcher alone
    until(lambda: not launch.members())
    until(lambda: robot.commands[-1] == 0)
    assert "Traceback" not in launch.output


def test_with_no_model_it_refuses_to_activate(run, probe, robot, config, tmp_path):
    launch = run(tmp_path / "robot.yaml", "--no-learn")
    launch.wait_for("inactive")
    assert not probe.change_state("activate")
    launch.wait_for("cannot activate with no model")
    assert launch.interrupt() == 0
    assert not robot.commands
