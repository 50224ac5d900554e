"""An arm that takes positions never gets a jump, whatever its joints are said to be."""

import math
import time

import numpy as np
import pytest
from sensor_msgs.msg import JointState

from rig import until
from robots import ARM, Arm, steps_heard
from support import untrained_weights


@pytest.fixture
def description():
    return ARM


@pytest.mark.parametrize("description", [ARM, ARM | {"rate": 1}], ids=["5 Hz", "1 Hz"])
def test_an_arm_never_gets_a_jump(start, probe, config, description):
    arm, steps, said = Arm(probe), steps_heard(probe), probe.figures("/controller")
    arm.reporting = False
    launch = start({"safety.watchdog": 0.6}, activate=False)  # under the period at 1 Hz
    until(lambda: "position.elbow" in said.get("text", ""))
    probe.refusal("position.elbow")
    arm.reporting = True
    probe.activate()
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
        arm.shows(10)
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


def assert_smooth(arm, config):
    commands = np.array(arm.commands)
    assert max(arm.jumps) <= 0.2 / config.rate + 0.02
    assert np.abs(np.diff(commands, axis=0)).max() <= 0.2 / config.rate + 0.01
    assert (np.abs(commands) <= 3).all()


def test_wrong_readings_stop_the_arm_where_it_is(start, probe, config):
    arm, said = Arm(probe), probe.figures("/controller")
    launch, true = start(activate=False), arm.reading
    for wrong in (np.zeros_like, lambda at: at + math.tau, lambda at: at + 3e38):
        probe.activate()
        arm.wait_for(3)
        arm.reading = wrong
        time.sleep(0.25)
        arm.reading = true
        until(lambda: said["state"] == "latched")
        assert "leapt" in said["text"]
        arm.is_left_alone()

    probe.activate()
    arm.wait_for(3)
    arm.reading = np.zeros_like  # for good, and a person tries again
    arm.is_left_alone()
    arm.shows(30)
    probe.refusal("shoulder leapt from")
    arm.reading = true
    probe.activate()
    arm.wait_for(3)

    launch.node("controller").suspend()  # so that the stop is the watchdog's
    arm.reading = np.zeros_like
    launch.wait_for("watchdog stopped")
    arm.is_left_alone()
    assert_smooth(arm, config)


def test_a_second_publisher_of_zeros_stops_the_arm_and_keeps_it_stopped(start, probe, config):
    arm, zeros = Arm(probe), JointState(name=["shoulder", "elbow"], position=[0.0, 0.0])
    rival = probe.node.create_publisher(JointState, "/joint_states", 10)
    start()
    arm.wait_for(3)
    probe.node.create_timer(0.1, lambda: rival.publish(zeros))
    arm.is_left_alone()
    for _ in range(10):
        probe.refusal("check what publishes joint_states")
        arm.shows(2)
    assert_smooth(arm, config)
