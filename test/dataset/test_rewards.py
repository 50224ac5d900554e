import numpy as np
import pytest
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from drives import EPOCH, at, base_config, drive, episodes_in, in_order, write, write_ros2
from planet_ros.bags.messages import build_message
from planet_ros.config.interfaces import FLOAT
from planet_ros.errors import PlanetError


def with_function(tmp_path, body, inputs=()):
    (path := tmp_path / "my reward.py").write_text(f"def reward(moment):\n    {body}\n")
    return base_config({"reward.function": f"{path}:reward", "reward.inputs": inputs})


def test_a_function_gets_each_inputs_newest_message_the_frame_and_the_command(tmp_path):
    messages = [
        at(-500, "/goal", build_message(FLOAT, 1000)),
        *drive(9),
    ]  # published once, long ago
    body = "return moment['/goal'].data + moment['reward'].data"
    body += " + moment.frame.max() + moment.command[0]"
    config = with_function(tmp_path, body, ["/goal", "reward"])
    (episode,), _ = episodes_in(write(tmp_path / "bags", messages), config)
    np.testing.assert_allclose(episode.rewards[1:], 1000 + 3 * np.arange(1, 10), atol=1e-3)


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_function_can_read_a_type_that_only_the_bag_defines(storage, tmp_path):
    store = get_typestore(Stores.ROS2_JAZZY)
    store.register(get_types_from_msg("float64 litres", "farm/msg/Yield"))
    messages = [m._replace(type="farm/msg/Yield") if m.type == FLOAT else m for m in drive(5)]
    config = with_function(tmp_path, "return moment['/reward'].litres", ["/reward"])
    (episode,), _ = episodes_in(
        write_ros2(tmp_path / "bag", messages, storage, store=store), config
    )
    assert episode.rewards.tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("computed", [False, True])
def test_where_a_periodic_topic_drops_out_the_reward_is_unknown_and_not_zero(computed, tmp_path):
    messages = [m for m in drive() if m.type != FLOAT or not 1 < m.sent / 1e9 - EPOCH < 3]
    config = with_function(tmp_path, "return moment['/reward'].data", ["/reward"])
    path = write(tmp_path / "bags", in_order(messages))
    episodes, dropped = episodes_in(path, config if computed else base_config())
    assert dropped.total() == (16 if computed else 20)
    assert all(episode.rewards[1:].all() for episode in episodes)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return 1 / 0", r"ZeroDivisionError at my reward\.py:2"),
        ("return moment['/odom']", "'/odom' is not in reward.inputs"),
        ("pass", "make it return a number"),
        ("return (", "cannot load the reward .*SyntaxError"),
    ],
)
def test_a_broken_function_is_named(body, words, tmp_path):
    with pytest.raises(PlanetError, match=words):
        episodes_in(write(tmp_path / "bags", drive(3)), with_function(tmp_path, body))
