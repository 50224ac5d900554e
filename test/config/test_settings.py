import pytest

from planet_ros.config import build, check_match, flatten, inherit
from planet_ros.config.settings import fields
from planet_ros.errors import PlanetError
from support import tiny_config

ONE = {
    "command.fields": ["a"],
    "command.low": [-1],
    "command.high": [1],
    "command.mode": "velocity",
}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"planner.horizn": 3}, "did you mean 'planner.horizon'"),
        ({"rate": "fast"}, "rate: got 'fast'"),
        ({"rate": True}, "rate"),
        ({"rate": float("nan")}, "finite"),
        ({"rate": 100}, "control.budget must be less than the period"),
        ({"planner.horizon": 2.5}, "planner.horizon"),
        ({"planner.elites": 500}, "elites must not outnumber"),
        ({"preset": "fast"}, "'default' or 'paper'"),
        ({"camera.topic": "my camera"}, "ROS name"),
        ({"camera.crop": [1, 2]}, "left, top, width, height"),
        ({"command.fields": ["a"]}, "one entry each"),
        (ONE | {"command.low": [1], "command.high": [2]}, "include zero"),
        ({"command.fields": ["a"], "command.low": [-1], "command.high": [1]}, "needs command.mode"),
        (ONE | {"command.frame_id": "base"}, "has no header"),
        ({"extra_cameras.wrist.topik": "a"}, "did you mean 'extra_cameras.NAME.topic'"),
        ({"state.a.type": "Imu", "state.a.fields": ["orientation.q"]}, "did you mean"),
        ({"state.a.fields": ["elbow"]}, "position.JOINT"),
        ({"command.type": "Twist", "command.mode": "position"}, "cannot have mode position"),
        (ONE | {"command.mode": "position"}, "needs a speed"),
        (ONE | {"safety.high": [2]}, "within its command range"),
        (ONE | {"safety.low": [0.5]}, "include zero"),
        ({"reward.function": "reward"}, "FILE.py:NAME"),
        ({"preset": "paper", "planner.terminal_value": True}, "model.behaviour"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(settings, words):
    with pytest.raises(PlanetError, match=words) as caught:
        build(settings)
    assert "\n" not in str(caught.value)


def test_flat_settings_round_trip(config):
    assert build(flatten(config)) == config
    assert flatten(config).keys() == {name for name, _ in fields() if "NAME" not in name}


def test_a_model_passes_on_its_recipe_but_no_topic_or_noise():
    stored = tiny_config({"command.topic": "/theirs", "control.noise": 1, "control.timeout": 9})
    config = build(inherit({"planner.horizon": 7}, stored))
    assert (config.planner.horizon, config.planner.candidates) == (7, 32)
    assert (config.command.topic, config.control.noise, config.control.timeout) == (
        "action",
        0,
        0.3,
    )


def test_a_mismatch_names_the_field(config):
    check_match(tiny_config({"camera.topic": "/other", "planner.horizon": 9}), config)
    with pytest.raises(PlanetError, match=r"rate = 10\.0, but the config has 20\.0"):
        check_match(tiny_config({"rate": 20}), config)
    with pytest.raises(PlanetError, match=r"extra_cameras\.wrist\.crop"):
        check_match(config, tiny_config({"extra_cameras.wrist.topic": "wrist"}))


@pytest.mark.parametrize(
    ("task", "namespace", "name", "expected"),
    [
        ("", "", "image", "/image"),
        ("", "robot", "image", "/robot/image"),
        ("", "/robot", "/cmd_vel", "/cmd_vel"),
        ("a-b", "", "/cmd_vel", "/planet_sim/cmd_vel"),
        ("a-b", "/", "action", "/planet_sim/action"),
        ("a-b", "robot", "/clock", "/planet_sim/robot/clock"),
        ("a-b", "/planet_sim/robot", "image", "/planet_sim/robot/image"),
        ("a-b", "planet_simple", "image", "/planet_sim/planet_simple/image"),
    ],
)
def test_topic_names(task, namespace, name, expected):
    assert build({"sim.task": task, "run.namespace": namespace}).topic(name) == expected
