"""The controller and the recorder beside a robot that is not the bridge."""

import time

import numpy as np
import pytest
from geometry_msgs.msg import Twist
from rcl_interfaces.srv import DescribeParameters

from planet_ros.bags.find import find_bags
from planet_ros.dataset.cache import read_episodes
from rig import until
from robots import Base, steps_heard


@pytest.fixture
def launch(start, robot):
    return start()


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
            assert episode.motions[1:, 0].tolist() == [robot.commands[n - 1] for n in numbers]
            assert episode.rewards[1:].tolist() == numbers.tolist()
            rows += numbers.tolist()
    # So a shift by one could not pass. Random commands often repeat, at a limit.
    assert sum(robot.commands[n - 1] != robot.commands[n - 2] for n in rows) >= 3
    assert len(rows) >= 18
    assert {7, 8} <= set(rows)  # while the recorder was frozen
    assert not {12, 13} & set(rows)  # frame 12 never came


@pytest.mark.parametrize("shadow", [False, True])
def test_when_someone_else_drives_their_command_is_recorded(
    shadow, start, probe, robot, config, tmp_path
):
    topic = "/cmd_vel" if shadow else "/mux"
    person, turn = probe.node.create_publisher(Twist, topic, 10), Twist()
    turn.angular.z = 1.25
    probe.node.create_timer(0.05, lambda: person.publish(turn))
    steps, aside = steps_heard(probe), probe.listen(Twist, "/shadow")
    launch = start({"safety.shadow": True} if shadow else {"command.applied_topic": topic})
    until(lambda: len(steps) > 12)
    assert launch.interrupt() == 0
    assert (set(robot.commands) == {1.25}) == bool(aside) == shadow
    (bag,) = find_bags(tmp_path / "run" / "bags")
    motions = np.concatenate([each.motions[1:, 0] for each in read_episodes(bag, config)[0]])
    np.testing.assert_allclose(motions[-5:], 1.25)


def test_safe_parameters_change_live_and_the_rest_do_not(launch, probe, robot):
    robot.moves()
    assert probe.set_parameter("safety.high", [0.0])
    assert probe.set_parameter("safety.low", [-0.01])
    robot.wait_for(2)
    del robot.commands[:]
    robot.wait_for(5)
    assert all(-0.01 <= each <= 0 for each in robot.commands)
    assert probe.set_parameter("control.timeout", 1)
    refused = {"safety.high": [9.0], "control.noise": 7.0, "rate": 2.0, "use_sim_time": True}
    assert not any(probe.set_parameter(*each) for each in refused.items())
    names = ["control.noise", "planner.horizon"]
    answer = probe.call(DescribeParameters, "/controller/describe_parameters", names=names)
    noise, horizon = answer.descriptors
    assert (noise.read_only, noise.floating_point_range[0].to_value) == (False, 2)
    assert (horizon.read_only, horizon.description) == (True, "Steps planned ahead.")


def test_diagnostics_come_from_every_node_and_name_a_wrong_topic_or_type(start, probe, robot):
    heard = [
        probe.figures(f"/{name}") for name in ("controller", "watchdog", "recorder", "learner")
    ]
    wrong = start({"camera.topic": "/camera/image"}, "--learn", activate=False)
    until(
        lambda: (
            all(each["text"] for each in heard)
            and "(likely: /camera/image_raw)" in heard[0]["text"]
        )
    )
    assert "nobody publishes /camera/image; check camera.topic" in heard[0]["text"]
    assert wrong.interrupt() == 0
    wrong = start({"command.type": "TwistStamped"}, activate=False)
    until(lambda: "listens to /cmd_vel uses geometry_msgs/msg/Twist, not" in heard[0]["text"])
    assert wrong.interrupt() == 0
    start()
    until(lambda: abs(float(heard[0]["rate_hz"] or 0) - 5) < 1.5)
    assert all(float(heard[0][key]) > 0 for key in ("plan_ms", "frame_age_ms", "surprise_nats"))


def test_two_robots_in_two_namespaces_do_not_cross(start, probe):
    robots = {name: Base(probe, name) for name in ("/left", "/right")}
    launches = {name: start({"run.namespace": name}, activate=False) for name in robots}
    probe.activate("/left/controller")
    robots["/left"].moves()
    assert not robots["/right"].commands
    probe.activate("/right/controller")
    launches["/left"].node("controller").kill()
    launches["/left"].wait_for("the watchdog stopped the robot")
    robots["/right"].wait_for(8)
    assert robots["/left"].commands[-1] == 0
    assert 0 not in robots["/right"].commands


def test_with_no_model_it_refuses_to_activate(start, probe, robot):
    launch = start({"run.model": '""'}, activate=False)
    assert not probe.change_state("activate")
    launch.wait_for("cannot activate: there is no model")
    time.sleep(0.3)
    assert launch.interrupt() == 0
    assert not robot.commands
