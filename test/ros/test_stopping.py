"""Whatever fails, the robot stops, and the operator learns why."""

import numpy as np
import pytest
from std_msgs.msg import Bool

from planet_ros.nodes.base import LATCHED
from planet_ros.nodes.graph import newest
from planet_ros.robot.records import Kind
from rig import until
from robots import ARM, Arm, steps_heard
from support import untrained_weights


def test_stale_frames_deactivation_and_the_launchers_death(start, probe, robot):
    steps, said = steps_heard(probe), probe.figures("/controller")
    launch = start(activate=False)
    until(lambda: said.get("text") == "ok")
    assert not robot.commands
    probe.activate()
    robot.moves()
    robot.blind = lambda *_: True
    robot.is_stopped_and_then_left_alone()
    until(lambda: "no frames on /camera/image_raw" in said["text"])
    assert (steps[-1].kind, steps[-1].last) == (Kind.STOP, True)
    robot.blind = lambda *_: False
    robot.moves()
    assert steps[-1].episode == 1

    assert not probe.change_state("activate")  # it is active, and must live on
    assert probe.change_state("deactivate")
    robot.is_stopped_and_then_left_alone()
    probe.activate()
    robot.moves()
    launch.process.kill()  # the launcher alone
    until(lambda: not launch.members())
    until(lambda: robot.commands[-1] == 0)
    assert "Traceback" not in launch.output
    assert "watchdog stopped" not in launch.output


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


def test_the_watchdog_stops_a_frozen_controllers_robot_and_a_dead_ones(start, probe, robot):
    said = probe.figures("/controller")
    launch = start()
    robot.moves()
    (controller := launch.node("controller")).suspend()
    robot.is_stopped_and_then_left_alone()
    count = len(robot.commands)
    controller.resume()
    until(lambda: said["active"] == "False" and "activate" in said["text"])
    robot.is_left_alone()
    assert not any(robot.commands[count:])

    launch.node("watchdog").kill()  # it is started again
    launch.wait_for("the watchdog was killed")
    armed = probe.figures("/watchdog")
    until(lambda: armed.get("trips") == "0")
    probe.activate()
    robot.moves()
    until(lambda: armed["armed"] == "True")
    controller.kill()
    robot.is_stopped_and_then_left_alone()
    assert launch.finish() == 1


@pytest.mark.parametrize("description", [ARM, ARM | {"rate": 1}], ids=["5 Hz", "1 Hz"])
def test_an_arm_never_gets_a_jump(start, probe, config, description):
    arm, steps, said = Arm(probe), steps_heard(probe), probe.figures("/controller")
    arm.reporting = False
    launch = start({"safety.watchdog": 0.6})  # under the period at 1 Hz
    until(lambda: "position.elbow" in said.get("text", ""))
    assert not arm.commands
    arm.reporting = True
    arm.wait_for(3)

    def holds_still():
        arm.is_left_alone()
        assert arm.commands[-1] == arm.commands[-2] == arm.commands[-3]

    if config.rate > 1:
        probe.weights_sender("/weights")(untrained_weights(config, version=2, seed=1).to_bytes())
        until(lambda: steps[-1].version == 2)
        assert probe.change_state("deactivate")
        holds_still()
        arm.position = arm.target = arm.position + 0.8  # a person moves it
        count = arm.frames
        until(lambda: arm.frames > count + 10)
        probe.activate()
        arm.wait_for(3)
    assert "watchdog stopped" not in launch.output
    assert abs(steps[-1].readings[0] - arm.position[1]) < 0.5
    launch.node("controller").kill()
    launch.wait_for("watchdog stopped")
    holds_still()

    assert max(arm.jumps) <= 0.2 / config.rate + 0.02
    assert np.ptp(arm.commands, axis=0).min() > 0.005
    due = arm.message.points[0].time_from_start
    assert (arm.message.joint_names, arm.message.header.stamp.sec) == (["shoulder", "elbow"], 0)
    assert due.sec + due.nanosec / 1e9 == pytest.approx(1 / config.rate)
