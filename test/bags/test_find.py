import bz2
import os
import shutil
import time
from pathlib import Path

import lz4.frame
import numpy as np
import pytest
import zstandard
from rosbags.highlevel import AnyReader

from drives import write_ros2
from planet_ros.bags.compression import MAX_BYTES, decompress
from planet_ros.bags.find import BagWatcher, find_bags
from planet_ros.bags.messages import Message
from planet_ros.config.interfaces import IMAGE
from planet_ros.dataset.cache import read_episodes
from planet_ros.errors import PlanetError
from planet_ros.robot.records import episode_seed
from support import Slider, random_bags, tiny_config


@pytest.fixture
def path(config, tmp_path):
    return random_bags(config, tmp_path / "my bägs", [0])[0]


def episode_of(path, config):
    (bag,) = find_bags(path)
    (episode,), dropped = read_episodes(bag, config)
    assert not dropped
    return episode


def rewrite(path, target, storage, mode=None, without=""):
    """The bag as another tool would have recorded it."""
    messages = find_bags(path)[0].read(lambda topic, _: topic != without)
    return write_ros2(target, messages, storage, mode)


def test_a_bag_holds_what_happened(path, config):
    episode, env = episode_of(path, config), Slider()
    np.testing.assert_array_equal(env.reset(episode_seed(0, 0))[0], episode.frames[0])
    assert episode.steps == 20
    for t in range(1, 21):
        frame, reward, *_ = env.step(episode.motions[t])
        np.testing.assert_array_equal(frame, episode.frames[t])
        assert reward == episode.rewards[t]


def test_another_reader_takes_it_as_standard_rosbag2(path):
    with AnyReader([path]) as reader:
        counts = {each.topic: each.msgcount for each in reader.connections}
        parsed = [reader.deserialize(data, c.msgtype) for c, _, data in reader.messages()]
    assert counts == {"/frame": 21, "/step": 21, "/reward": 20}
    assert (len(parsed), parsed[0].encoding) == (62, "rgb8")


@pytest.mark.parametrize("mode", [None, "FILE", "MESSAGE"])
@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_other_tools_bags_give_the_same_episode(path, config, storage, mode):
    copy = rewrite(path, path.parent / "copy", storage, mode)
    expected = episode_of(path, config)
    np.testing.assert_equal(episode_of(copy, config), expected)
    (copy / "metadata.yaml").unlink()
    np.testing.assert_equal(episode_of(copy, config), expected)


def test_no_reward_is_never_taken_as_zeros(path, config):
    with pytest.raises(PlanetError, match="no reward on /reward"):
        episode_of(rewrite(path, path.parent / "copy", "MCAP", without="/reward"), config)


def test_another_robots_bag_is_refused(path):
    with pytest.raises(PlanetError, match=r"recorded with rate = 10\.0"):
        episode_of(path, tiny_config({"rate": 5}))


def test_a_bag_is_known_by_content(path, config):
    shutil.copytree(path, path.parent / "renamed")
    random_bags(config, path.parent, [1])
    first, other, renamed = (bag.digest for bag in find_bags(path.parent))
    assert first == renamed != other


def test_splits_are_in_time_order(tmp_path):
    for number in (10, 9, 0):
        (tmp_path / f"drive_{number}.mcap").touch()
    (bag,) = find_bags(tmp_path)
    assert [file.stem for file in bag.files] == ["drive_0", "drive_9", "drive_10"]


def test_a_bag_is_handed_out_once_and_only_when_closed(path):
    (path / "metadata.yaml").rename(path.parent / ".aside")
    watcher = BagWatcher(path.parent)
    assert not watcher.closed_bags()
    os.utime(next(path.glob("*.mcap")), (time.time() - 61,) * 2)
    assert [bag.path for bag in watcher.closed_bags()] == [path]
    (path.parent / ".aside").rename(path / "metadata.yaml")
    assert not watcher.closed_bags()


@pytest.mark.skipif("PLANET_TEST_BAGS" not in os.environ, reason="PLANET_TEST_BAGS is not set")
def test_public_bags_give_their_listed_counts():
    folder = Path(os.environ["PLANET_TEST_BAGS"])
    sections = (folder / "SOURCES.md").read_text().split("\n## ")[1:]
    assert sections
    for section in sections:
        rows = [line.split(" | ") for line in section.splitlines() if line.startswith("| ")][1:]
        (bag,) = find_bags(folder / section.split()[0])
        topics = [message.topic for message in bag.read(lambda *_: True)]
        assert [topics.count(row[0][2:]) for row in rows] == [
            int(row[2][:8].strip(" |")) for row in rows
        ]
        assert not bag.problems


def test_a_shortfall_against_the_metadata_is_reported(path):
    metadata = path / "metadata.yaml"
    metadata.write_text(metadata.read_text().replace("message_count: 20", "message_count: 25"))
    (bag,) = find_bags(path)
    assert len(list(bag.read(lambda *_: True))) == 62
    assert bag.problems == [f"{path.name} declares 25 messages on /reward, and holds 20"]


def test_a_small_message_that_would_unpack_past_the_limit_is_refused(tmp_path):
    packer = zstandard.ZstdCompressor().compressobj(size=MAX_BYTES + 2**20)
    bomb = b"".join(packer.compress(bytes(2**20)) for _ in range(513)) + packer.flush()
    (bag,) = find_bags(write_ros2(tmp_path / "bag", [Message("/camera", IMAGE, 1, 1, bomb)]))
    assert not list(bag.read(lambda *_: True))
    assert f"over the limit of {MAX_BYTES}" in bag.problems[0]


@pytest.mark.parametrize(("codec", "pack"), [("lz4", lz4.frame.compress), ("bz2", bz2.compress)])
def test_a_chunk_never_unpacks_past_its_declared_size(codec, pack):
    assert len(decompress(codec, pack(bytes(10**6)), 1000)) == 1000
