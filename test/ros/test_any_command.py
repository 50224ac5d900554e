"""Commands of any type, on several topics, through the real nodes."""

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionServer
from sensor_msgs.msg import JointState, JoyFeedbackArray
from std_msgs.msg import Float32

from planet_ros.bags.find import find_bags
from planet_ros.config import flatten
from planet_ros.dataset.cache import read_episodes
from rig import until
from robots import ARM, BASE, CONTROL, QUICK, Arm, Robot, steps_heard

HAND = {"topic": "hand", "type": "Float32", "mode": "gripper", "fields": ["data"]}
HAND |= {"low": [0], "high": [0.04]}
ARM_AND_HAND = ARM | flatten({"extra_commands.hand": HAND})


def command(**settings):
    return CONTROL | {"control.noise": 1.0} | flatten({"command": settings})


@pytest.mark.parametrize("description", [ARM_AND_HAND | {"control.noise": 2.0}])
def test_an_arm_and_a_gripper_are_driven_learned_and_stopped(start, probe, config, tmp_path):
    arm, steps, said = Arm(probe), steps_heard(probe), probe.figures("/controller")
    grips = probe.listen(Float32, "/hand", lambda message: round(message.data, 6), 100)
    launch = start(QUICK, "--learn")
    until(lambda: steps and steps[-1].version > 1 and len(set(grips)) > 1)
    assert (set(grips), said["stops"]) == ({0, 0.04}, "0")

    launch.node("controller").kill()
    launch.wait_for("watchdog stopped")
    until(lambda: arm.commands[-1] == arm.commands[-2] == arm.commands[-3])
    arm.is_left_alone()
    assert max(arm.jumps) <= 0.2 / config.rate + 0.02
    # The arm has been told to hold, and the gripper has been told nothing.
    assert len(grips) <= len(steps) + 1 < len(arm.commands)
    bags = find_bags(tmp_path / "run" / "bags")
    motions = np.concatenate([e.motions[1:] for bag in bags for e in read_episodes(bag, config)[0]])
    assert set(motions[:, 2]) <= {0, 0.04}
    assert motions[:, :2].any()


LIGHTS = {"topic": "lights", "type": "sensor_msgs/msg/JoyFeedbackArray", "mode": "velocity"}
LIGHTS |= {"fields": ["array[0].id", "array[1].intensity"], "low": [0, -1], "high": [200, 1]}


@pytest.mark.parametrize("description", [command(**LIGHTS, constants=["array[1].type=2"])])
def test_a_type_that_the_package_has_never_heard_of_is_driven(start, probe):
    robot, steps, said = Robot(probe), steps_heard(probe), probe.figures("/controller")
    probe.node.create_subscription(JoyFeedbackArray, "/lights", lambda m: robot.obey(m.array), 100)
    start()
    robot.wait_for(10)
    assert (said["state"], said["stops"]) == ("driving", "0")  # so it knew its own echoes
    assert probe.change_state("deactivate")
    robot.is_left_alone()
    got = [(first.id, second.intensity) for first, second in robot.commands]
    np.testing.assert_allclose(got[:8], [step.command for step in steps[:8]], rtol=1e-6)
    assert len(set(got)) > 5
    assert got[-1] == (0, 0)
    assert {second.type for _, second in robot.commands} == {2}


DOWN = ["position.y=0", "position.z=0.2", *(f"orientation.{a}={int(a == 'x')}" for a in "xyzw")]
POSE = {"topic": "target", "type": "PoseStamped", "mode": "position", "fields": ["position.x"]}
POSE |= {"low": [0], "high": [1], "speed": [0.1], "joints_topic": "pose", "constants": DOWN}


@pytest.mark.parametrize("description", [command(**POSE)])
def test_a_pose_is_driven_only_from_its_fixed_orientation(start, probe):
    robot, at = Robot(probe), PoseStamped()
    at.pose.position.x, at.pose.position.z = 0.5, 0.2

    def follow(target):
        robot.obey(target.pose.position.x)
        at.pose = target.pose

    probe.node.create_subscription(PoseStamped, "/target", follow, 100)
    reports = probe.node.create_publisher(PoseStamped, "/pose", 10)
    probe.node.create_timer(0.02, lambda: reports.publish(at))
    start(activate=False)
    probe.refusal("orientation.x is at 0")
    at.pose.orientation.x, at.pose.orientation.w = -1.0, 0.0
    probe.activate()
    robot.wait_for(8)
    assert 0 < np.abs(np.diff([0.5, *robot.commands])).max() <= 0.0201
    assert (at.pose.position.z, at.pose.orientation.x) == (0.2, 1)


LEADER = {"topic": "leader", "type": "JointState", "mode": "position", "fields": ["elbow"]}
LEADER |= {"low": [-3], "high": [3], "speed": [0.2]}


@pytest.mark.parametrize("description", [BASE | flatten({"extra_commands.arm": LEADER})])
def test_a_person_who_takes_the_arm_is_not_left_with_a_moving_base(start, probe, robot):
    at = JointState(name=["elbow"], position=[1.0])
    probe.listen(
        JointState, "/leader", lambda message: setattr(at, "position", message.position), 10
    )
    reports, leader = (
        probe.node.create_publisher(JointState, n, 10) for n in ("/joint_states", "/leader")
    )
    probe.node.create_timer(0.02, lambda: reports.publish(at))
    said = probe.figures("/controller")
    start()
    robot.moves()
    until(lambda: at.position[0] != 1)
    probe.node.create_timer(0.05, lambda: leader.publish(at))
    until(lambda: said["state"] == "yielding")
    robot.is_left_alone()
    assert robot.commands[-1] == 0


GOALS = {"topic": "grip", "type": "test_msgs/action/Fibonacci", "mode": "gripper"}
GOALS |= {"fields": ["order"], "low": [1], "high": [5]}


@pytest.mark.parametrize("description", [BASE | flatten({"extra_commands.hand": GOALS})])
def test_a_gripper_behind_an_action_gets_each_change_once(start, probe, robot):
    kind, goals = pytest.importorskip("test_msgs.action").Fibonacci, []

    def execute(goal):
        goals.append(goal.request.order)
        goal.succeed()
        return kind.Result()

    start({"control.noise": 2.0}, activate=False)
    probe.refusal("server is on /grip")
    server = ActionServer(probe.node, kind, "/grip", execute)
    probe.activate()
    until(lambda: len(goals) >= 4)
    assert set(np.abs(np.diff(goals))) == {4}
    assert probe.change_state("deactivate")
    robot.is_stopped_and_then_left_alone()
    server.destroy()
