"""`planet inspect --draft` on generated robots, and the steps that each draft then gives."""

import math

import numpy as np
import pytest
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from drives import EPOCH, at, episodes_in, in_order, joints, picture, twist, write
from planet_ros.bags.messages import Message, build_array, build_header, build_message
from planet_ros.bags.typestores import typestores_for
from planet_ros.cli.main import main
from planet_ros.config import build
from planet_ros.config.files import read_settings
from planet_ros.errors import PlanetError

GEOMETRY = "geometry_msgs/msg/"


def every(hertz, topic, content, seconds=8):
    return [
        at(t, topic, content(t))
        for t in np.arange(0.001 + (hertz > 20) * 0.003, seconds, 1 / hertz)
    ]


def camera(topic="/camera"):
    return every(10, topic, lambda t: picture(round(10 * t)))


def angles(t):
    return [0.4 * math.sin(1.3 * t), 1 + 0.2 * math.cos(0.7 * t)]


def arm(t, **more):
    return joints(**dict(zip(("pan", "lift"), angles(t), strict=True)), **more)


@pytest.fixture
def drafted(tmp_path):
    """The draft's settings, and a function that reads the bag by them."""

    def run(messages):
        bag = write(tmp_path, in_order(messages))
        assert main(["inspect", str(bag), f"--draft={tmp_path}/robot.yaml"]) == 0
        settings = read_settings(f"{tmp_path}/robot.yaml")
        return settings, lambda **more: episodes_in(
            bag, build(settings | {"reward.topic": ""} | more)
        )

    return run


def assert_speeds_of_the_arm(episode, order=(0, 1)):
    times = episode.frames[1:, 0, 0, 0] / 10 + 0.001
    speeds = [10 * np.subtract(angles(t), angles(t - 0.1)) for t in times]
    np.testing.assert_allclose(episode.motions[1:, :2], np.array(speeds)[:, order], atol=0.025)
    assert episode.steps > 70


def test_an_arm_and_a_gripper_that_is_told_only_of_changes(drafted):
    def jaw(t):
        return 0.015 if 3.1 < t < 6.1 else 0.05  # shut on something

    messages = camera() + camera("/wrist/image_raw")
    messages += every(20, "/position_controller/commands", lambda t: build_array(angles(t)[::-1]))
    messages += every(50, "/joint_states", lambda t: arm(t - 0.06, jaw_joint=jaw(t)))
    messages += [at(t, "/hand/commands", build_array([x])) for t, x in [(3, 0), (6, 0.05)]]
    settings, read = drafted(messages)
    config = build(settings)
    assert [(each.mode, each.fields) for each in config.commands] == [
        ("position", ("lift", "pan")),
        ("gripper", ("jaw_joint",)),
    ]
    assert config.command.speed == pytest.approx((0.14, 0.52), rel=0.05)
    assert [each.topic for each in config.cameras] == ["/camera", "/wrist/image_raw"]
    (episode,), _ = read()
    assert_speeds_of_the_arm(episode, (1, 0))
    assert episode.motions[[5, 45, 70], 2].tolist() == [0.05, 0, 0.05]


def test_the_joint_states_that_lead_are_the_command_whatever_their_name(drafted):
    messages = camera() + every(50, "/a/joint_states", lambda t: arm(t - 0.08))
    settings, read = drafted(messages + every(50, "/b/joint_states", arm))
    assert settings["command.topic"] == "/b/joint_states"
    assert settings["command.joints_topic"] == "/a/joint_states"
    assert_speeds_of_the_arm(read()[0][0])


def test_an_array_of_velocities_is_known_by_how_the_joints_move(drafted):
    def speeds(t):
        return build_array(100 * np.subtract(angles(t + 0.01), angles(t)))

    messages = camera() + every(20, "/wheels/commands", speeds)
    settings, _ = drafted(messages + every(50, "/joint_states", lambda t: arm(t - 0.05)))
    assert (settings["command.mode"], settings["command.fields"]) == ("velocity", ["pan", "lift"])


def test_a_pose_target_keeps_its_height_and_its_orientation(drafted):
    def pose(t):
        place = build_message(GEOMETRY + "Point", *angles(t), 0.3)
        turn = build_message(GEOMETRY + "Quaternion", 0, 1, 0, 0)
        inner = build_message(GEOMETRY + "Pose", place, turn)
        return build_message(GEOMETRY + "PoseStamped", build_header(0, "base"), inner)

    settings, read = drafted(
        camera() + every(20, "/tcp_a", pose) + every(50, "/tcp_b", lambda t: pose(t - 0.1))
    )
    command = build(settings).command
    assert (command.topic, command.joints_topic, command.frame_id) == ("/tcp_a", "/tcp_b", "base")
    assert {"position.z=0.3", "orientation.y=1", "orientation.w=0"} < set(command.constants)
    assert_speeds_of_the_arm(read()[0][0])


def test_a_type_of_the_users_own_leaves_its_mode_to_be_chosen(drafted):
    store, kind = get_typestore(Stores.EMPTY), "tank_msgs/msg/Tracks"
    store.register(get_types_from_msg(text := "uint8 gear\nint16[2] pwm", kind))
    messages = camera()
    for step in range(160):
        content = store.types[kind](2, np.array([step // 2, -step // 2], np.int16))
        time, data = (
            EPOCH * 10**9 + step * 5 * 10**7 + 21 * 10**6,
            bytes(store.serialize_cdr(content, kind)),
        )
        messages.append(Message("/tracks", kind, time, time, data, definition=text.encode()))
    settings, read = drafted(messages)
    assert (settings["command.fields"], settings["command.constants"]) == (
        ["pwm[0]", "pwm[1]"],
        ["gear=2"],
    )
    with pytest.raises(PlanetError, match=r"command\.mode is still CHOOSE"):
        read()
    episode = read(**{"command.mode": "velocity"})[0][0]
    np.testing.assert_allclose(episode.motions[1:, 0], episode.frames[:-1, 0, 0, 0], atol=1e-3)


@pytest.mark.parametrize(("stands", "hold"), [(0.7, 0.7), (math.inf, 0), (None, "CHOOSE")])
def test_the_hold_is_what_the_wheels_show_or_else_a_choice(drafted, stands, hold):
    def wheel(t):
        return joints(wheel=sum(np.clip(t - start, 0, min(stands, 2)) for start in (0, 2, 4, 6)))

    messages = camera() + [at(t, "/cmd_vel", twist(0.3)) for t in (0, 2, 4, 6)]
    settings, _ = drafted(messages + (every(50, "/joint_states", wheel) if stands else []))
    assert settings["command.hold"] == (hold if hold == "CHOOSE" else pytest.approx(hold, abs=0.11))


def test_a_mux_is_one_command_and_a_button_is_offered(drafted, tmp_path, capsys):
    def joy(t):
        buttons = np.array([0, 0, 3 < t < 3.5], np.int32)
        return build_message("sensor_msgs/msg/Joy", build_header(0), np.float32([t]), buttons)

    messages = camera() + every(20, "/joy", joy)
    for topic in ("/cmd_vel_joy", "/cmd_vel"):
        messages += every(20, topic, lambda t: twist(math.sin(t)))
    settings, read = drafted(messages)
    assert [each.topic for each in build(settings).commands] == ["/cmd_vel"]
    assert "# reward.button: /joy:2" in capsys.readouterr().out
    (episode,), _ = read(**{"reward.button": "/joy:2"})
    assert episode.frames[episode.rewards > 0, 0, 0, 0].tolist() == [30]
    assert main(["inspect", str(tmp_path), f"--config={tmp_path}/robot.yaml"]) == 0
    assert "command.topic:" not in capsys.readouterr().out


def test_rival_joint_states_are_named_as_the_cause(drafted):
    messages = camera() + every(20, "/arm/commands", lambda t: build_array(angles(t)))
    messages += every(50, "/joint_states", lambda t: arm(t - 0.06))
    _, read = drafted(messages + every(9, "/joint_states", lambda t: joints(pan=0, lift=0)))
    episodes, dropped = read()
    assert not episodes
    assert "two publishers" in dropped.most_common()[0][0]


@pytest.mark.parametrize("seed", range(6))
def test_noisy_late_joints_among_bystanders_still_give_the_right_arm(drafted, seed):
    """One joint rests, and an object keeps the finger from its command."""
    random = np.random.default_rng(seed)
    paces, phases, lag = (
        random.uniform(0.5, 2, 3),
        random.uniform(0, 6, 3),
        random.uniform(0.03, 0.2),
    )
    names = ["a", "b", "c", "idle", "finger"]

    def wanted(t):
        return np.array([*np.sin(paces * t + phases), 0.7, 0.4 + 0.4 * math.sin(t)])

    def state(values, noise):
        values = values + random.normal(0, noise, 5)
        order = random.permutation(5)
        return joints(**{names[n]: values[n] for n in order})

    def marker(t):
        point = build_message(GEOMETRY + "Point", t // 3, 1, 0)
        return build_message(GEOMETRY + "PointStamped", build_header(0), point)

    topic = "/master/joint_states" if seed % 2 else "/arm/commands"
    sent = (lambda t: state(wanted(t), 1e-3)) if seed % 2 else lambda t: build_array(wanted(t))
    messages = camera() + every(30, topic, sent) + every(10, "/target", marker)
    messages += every(
        200, "/joint_states", lambda t: state(wanted(t - lag).clip([-9] * 4 + [0.35]), 3e-3)
    )
    messages += every(5, "/drive/temperature", lambda t: build_message("std_msgs/msg/Float64", t))
    (command,) = build(drafted(messages)[0]).commands
    assert (command.topic, command.mode, command.gripping) == (topic, "position", ("finger",))
    assert sorted(command.fields) == sorted(names)
    assert seed % 2 or list(command.fields) == names


def test_a_gripper_in_other_units_than_its_joint_is_not_read_from_that(drafted):
    messages = camera() + every(20, "/cmd_vel", lambda t: twist(math.sin(t)))
    messages += [at(t, "/gripper", build_message("std_msgs/msg/Bool", t == 3)) for t in (3, 6)]
    messages += every(50, "/joint_states", lambda t: joints(finger=0.04 * (3.1 < t < 6.1)))
    episodes, dropped = drafted(messages)[1]()
    assert dropped["no command yet"] == 29
    assert episodes[0].motions[[5, 40], 1].tolist() == [1, 0]


def test_a_cars_steady_speed_is_a_field_so_that_a_stop_can_zero_it(drafted):
    (store,) = typestores_for(kind := "ackermann_msgs/msg/AckermannDrive", b"", False)
    messages = camera()
    for step in range(160):
        data = bytes(store.serialize_cdr(store.types[kind](math.sin(step / 9), 0, 1.5, 2, 0), kind))
        messages.append(Message("/car", kind, *[EPOCH * 10**9 + step * 5 * 10**7] * 2, data))
    command = build(drafted(messages)[0]).command
    assert (command.fields, command.constants) == (("steering_angle", "speed"), ("acceleration=2",))
    assert (command.mode, command.low[1], command.high[1]) == ("velocity", 0, 1.5)
