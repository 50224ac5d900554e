"""A person, a mux or a second launch beside the controller."""

import json
import subprocess
import sys

import numpy as np
import pytest
import rclpy
from geometry_msgs.msg import Twist, Vector3
from std_msgs.msg import Bool

from planet_ros.bags.find import find_bags
from planet_ros.dataset.cache import read_episodes
from planet_ros.nodes.base import LATCHED
from planet_ros.nodes.graph import newest
from rig import Launch, until
from robots import steps_heard

CAMERA = {"camera.topic": "/camera/image_raw"}
TURN = Twist(angular=Vector3(z=1.25))


def planet(*arguments):
    command = [sys.executable, "-m", "planet_ros", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


def test_it_yields_to_a_person_and_records_what_the_robot_got(
    start, probe, robot, config, tmp_path
):
    person, steps = probe.node.create_publisher(Twist, "/cmd_vel", 10), steps_heard(probe)
    said, launch = probe.figures("/controller"), start()
    robot.moves()
    joystick = probe.node.create_timer(0.05, lambda: person.publish(TURN))
    until(lambda: said["state"] == "yielding")
    assert "someone else is publishing on cmd_vel" in said["text"]
    robot.wait_for(3)
    count, first = len(robot.commands), len(steps)
    until(lambda: len(steps) > first + 8)
    end = steps[-1].stamp
    joystick.cancel()
    until(lambda: said["state"] == "latched")
    assert set(robot.commands[count:]) == {1.25}  # and it did not take the robot back
    probe.activate()
    robot.moves()
    assert launch.interrupt() == 0

    assert [step.motion[0] for step in steps[first + 1 : first + 8]] == pytest.approx([1.25] * 7)
    episodes = read_episodes(find_bags(tmp_path / "run" / "bags")[0], config)[0]
    motions = np.concatenate([each.motions[1:, 0] for each in episodes if each.end >= end])
    assert np.isclose(motions, 1.25).sum() >= 7


def test_it_leaves_a_stop_if_the_robot_may_not_have_heard_the_person(start, probe, robot):
    person = probe.node.create_publisher(Twist, "/cmd_vel", newest())  # and the robot is reliable
    start()
    robot.moves()
    probe.node.create_timer(0.07, lambda: person.publish(TURN))
    robot.is_left_alone()
    assert robot.commands[-1] == 0


def test_an_applied_topic_that_is_wrong_is_refused_or_stops_the_robot(start, probe, robot):
    said = probe.figures("/controller")
    start({"command.applied_topic": "/mux"}, activate=False)
    probe.refusal("nobody publishes /mux; check command.applied_topic")
    assert not robot.commands
    mux = probe.node.create_publisher(Twist, "/mux", 10)  # of another robot, so it says nothing
    probe.activate()
    until(lambda: "our commands do not appear on /mux" in said["text"])
    robot.is_stopped_and_then_left_alone()

    probe.node.create_subscription(Twist, "/cmd_vel", mux.publish, 10)
    probe.activate()
    robot.wait_for(15)
    assert said["state"] == "driving"


def test_a_filter_that_holds_the_robot_and_falls_silent_is_no_fault(start, probe, robot):
    """As Nav2's collision monitor does at an obstacle."""
    said, output = probe.figures("/controller"), probe.node.create_publisher(Twist, "/safe", 10)
    zeros = iter([Twist()] * 3)

    def hold(_):
        if zero := next(zeros, None):
            output.publish(zero)

    probe.node.create_subscription(Twist, "/cmd_vel", hold, 10)
    steps = steps_heard(probe)
    start({"command.applied_topic": "/safe"})
    robot.wait_for(18)
    assert (said["state"], {step.motion for step in steps}) == ("driving", {(0,)})


def test_a_second_launch_of_the_same_name_is_refused(start, probe, robot, launches, tmp_path):
    def shadow():
        arguments = [tmp_path / "robot.yaml", "--shadow", "--no-learn"]
        launches.append(Launch.planet_run(arguments, tmp_path / f"shadow{len(launches)}.log"))
        assert launches[-1].finish() == 2
        assert "another /controller is running" in launches[-1].output

    first = start(activate=False)
    shadow()
    assert first.interrupt() == 0
    elsewhere = rclpy.create_node("controller", context=probe.context)  # as on another host
    shadow()
    elsewhere.destroy_node()
    assert not robot.commands


def test_the_planet_command_runs_a_controller_with_no_ros2(start, probe, robot):
    assert planet("status")[0] == 2
    launch = start({"run.namespace": "/left", "command.topic": "/cmd_vel"} | CAMERA, activate=False)
    assert "`planet activate --namespace /left`" in launch.output
    assert planet("activate") == (
        2,
        "planet: /controller does not answer; give --namespace /left\n",
    )
    assert "/left/controller: inactive, ok" in planet("status")[1]
    assert planet("activate", "--namespace=left") == (0, "active\n")
    robot.moves()
    statuses = json.loads(planet("status", "--json", "--namespace=/left")[1])
    assert set(statuses) == {"/left/controller", "/left/recorder", "/left/watchdog"}
    assert statuses["/left/controller"]["figures"]["state"] == "driving"
    assert planet("deactivate", "--namespace=/left") == (0, "inactive\n")
    robot.is_stopped_and_then_left_alone()

    button = probe.node.create_publisher(Bool, "/left/estop", LATCHED)
    button.publish(Bool(data=True))
    launch.wait_for("run `planet reset-estop --namespace /left`")
    for command, words in [
        ("activate", "cannot activate: e-stop on /left/estop"),
        ("reset-estop", "still says true"),
        ("rollback", "no earlier model"),
    ]:
        status, output = planet(command, "--namespace=/left")
        assert (status, words in output) == (2, True), output
    button.publish(Bool(data=False))
    assert planet("reset-estop", "--namespace=/left")[0] == 0
    assert planet("activate", "--namespace=/left")[0] == 0
    robot.moves()
