"""E-stop buttons of every kind, one or several."""

import time

import pytest
from std_msgs.msg import Bool, String

from planet_ros.nodes.base import LATCHED
from planet_ros.nodes.graph import newest
from rig import until

TRUE, FALSE = Bool(data=True), Bool(data=False)


@pytest.mark.parametrize("qos", [LATCHED, newest()], ids=["latched", "best effort"])
def test_an_estop_latches_until_it_is_released_and_reset(qos, start, probe, robot):
    button, said = probe.node.create_publisher(Bool, "/estop", qos), probe.figures("/controller")
    latched = qos is LATCHED
    button.publish(Bool(data=latched))  # before the controller is there
    start(activate=not latched)
    if not latched:
        robot.moves()
        button.publish(Bool(data=True))
        robot.is_stopped_and_then_left_alone()
    until(lambda: "e-stop on /estop" in said.get("text", ""))
    count = len(robot.commands)
    assert not probe.trigger("reset_estop")
    button.publish(Bool(data=False))
    assert not probe.change_state("activate")
    until(lambda: probe.trigger("reset_estop"))
    until(lambda: said["text"] == "ok")
    assert (said["active"], len(robot.commands)) == ("False", count)
    probe.activate()
    robot.moves()


@pytest.mark.parametrize("qos", [LATCHED, 10], ids=["latched", "volatile"])
def test_one_button_never_releases_another_and_a_restart_forgets_no_press(
    qos, start, probe, robot, tmp_path
):
    pressed, other = (probe.node.create_publisher(Bool, "/estop", each) for each in (qos, 10))
    probe.node.create_timer(0.1, lambda: other.publish(FALSE))
    launch = start()
    robot.moves()
    pressed.publish(TRUE)
    robot.is_stopped_and_then_left_alone()
    count = len(robot.commands)
    assert not probe.trigger("reset_estop")
    assert launch.interrupt() == 0

    (tmp_path / "run").rename(tmp_path / "earlier")  # not even with another run folder
    start(activate=False)
    probe.refusal("e-stop on /estop")
    robot.shows(20)
    assert not probe.trigger("reset_estop")
    pressed.publish(FALSE)
    probe.refusal("e-stop on /estop")
    until(lambda: probe.trigger("reset_estop"))
    assert len(robot.commands) == count
    probe.activate()
    robot.moves()


def test_an_estop_that_could_not_be_heard_keeps_the_robot_still(start, probe, robot):
    node = probe.node
    start({"safety.estop_topic": "estop"}, activate=False)
    probe.refusal("nobody publishes /estop")
    wrong = node.create_publisher(String, "/estop", 10)
    probe.refusal("std_msgs/msg/String on /estop")
    node.destroy_publisher(wrong)
    assert not robot.commands


def test_the_robot_stops_when_a_periodic_button_falls_silent(start, probe, robot):
    said = probe.figures("/controller")
    button = probe.node.create_publisher(Bool, "/estop", 10)
    timer = probe.node.create_timer(0.25, lambda: button.publish(FALSE))
    start({"safety.estop_topic": "estop"})
    robot.wait_for(12)
    timer.cancel()
    robot.is_stopped_and_then_left_alone()
    until(lambda: "publisher on /estop has fallen silent" in said["text"])
    assert probe.trigger("reset_estop")  # which does not mend a button that hangs
    probe.refusal("has fallen silent")
    timer.reset()
    probe.activate()
    robot.moves()


def test_topics_that_are_taken_by_hand_leave_no_executor_spinning(start, probe, robot):
    """At real-time priority, that would starve the robot's own nodes."""
    probe.node.create_publisher(Bool, "/estop", newest())
    launch = start()
    nodes = [launch.node(role) for role in ("controller", "watchdog")]
    began, before = time.monotonic(), [sum(each.cpu_times()[:2]) for each in nodes]
    robot.wait_for(10)
    used = [sum(each.cpu_times()[:2]) - old for each, old in zip(nodes, before, strict=True)]
    assert max(used) < 0.7 * (time.monotonic() - began)
