import random

import pytest

from planet_ros.bags.episode_writer import EpisodeWriter
from planet_ros.bags.find import find_bags
from planet_ros.dataset.cache import read_episodes
from support import random_bags, tiny_config


@pytest.fixture
def messages(config, tmp_path):
    """Two episodes as the recorder would hear them, one after the other."""
    heard = []
    for number, path in enumerate(random_bags(config, tmp_path / "source", [0, 1])):
        shift = number * 10**10
        for each in find_bags(path)[0].read(lambda *_: True):
            order = shift + len(heard)
            heard.append(each._replace(sent=each.sent + order, received=each.received + order))
    return heard


def steps_in(folder, config):
    return [[each.steps for each in read_episodes(bag, config)[0]] for bag in find_bags(folder)]


def test_a_backlog_in_any_order_gives_one_bag_per_episode(config, tmp_path, messages):
    closed = []
    recording = EpisodeWriter(config, tmp_path / "bags", closed.append)
    random.Random(0).shuffle(messages)
    for message in messages:
        recording.add(message, now=0)
    recording.drain(now=1)
    assert len(closed) == 2
    assert steps_in(tmp_path / "bags", config) == [[20], [20]]


def test_a_long_episode_is_cut_into_bags(tmp_path, messages):
    config = tiny_config({"record.max_seconds": 1})
    recording = EpisodeWriter(config, tmp_path / "bags", lambda _: None)
    for count, message in enumerate(messages[:62]):
        recording.add(message, now=count / 30)
        recording.drain(now=count / 30)
    recording.finish(now=3)
    lengths = [steps for bag in steps_in(tmp_path / "bags", config) for steps in bag]
    assert max(lengths) <= 10
    assert sum(lengths) >= 18  # each cut costs one step


def test_a_crash_keeps_what_was_flushed(config, tmp_path, messages):
    folder = tmp_path / "bags"
    recording = EpisodeWriter(config, folder, lambda _: None)
    for now, part in ((0, messages[:32]), (1, messages[32:47])):
        for message in part:
            recording.add(message, now)
        recording.drain(now + 0.5)
    recording.writer.file.close()
    assert not find_bags(folder)
    (file,) = folder.glob(".*/*.mcap")
    file.write_bytes(file.read_bytes()[:-600])  # the power failed inside the second chunk
    EpisodeWriter(config, folder, lambda _: None).drain(now=0)
    assert steps_in(folder, config) == [[10]]
    assert not list(folder.glob(".*"))


def test_recording_pauses_at_the_free_space_floor(tmp_path, messages):
    recording = EpisodeWriter(tiny_config({"record.min_free_mb": 2**40}), tmp_path / "bags", print)
    for message in messages:
        recording.add(message, now=0)
    recording.finish(now=1)
    assert "recording is paused" in recording.problem
    assert not list((tmp_path / "bags").iterdir())


@pytest.mark.parametrize("periodic", [True, False])
def test_a_reward_input_that_has_died_labels_no_later_bag(tmp_path, messages, periodic):
    (path := tmp_path / "task.py").write_text("def reward(moment): return moment['reward'].data")
    config = tiny_config({"reward.function": f"{path}:reward", "reward.inputs": ["reward"]})
    rewards = [each for each in messages if each.topic == "/reward"]
    recording = EpisodeWriter(config, tmp_path / "bags", lambda _: None)
    second = messages[len(messages) // 2].sent
    for each in messages:
        if each.topic != "/reward" or each in rewards[: 20 if periodic else 1]:
            late = 10**10 * (each.sent >= second)
            recording.add(each._replace(sent=each.sent + late, received=each.received + late), 0)
    recording.finish(1)
    assert steps_in(tmp_path / "bags", config) == [[20], [] if periodic else [20]]
