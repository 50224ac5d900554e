"""Pairing by arrival time, in bags that the controller had no part in."""

import numpy as np
import pytest

from drives import (
    EPOCH,
    at,
    base_config,
    drive,
    episodes_in,
    in_order,
    joints,
    picture,
    twist,
    write,
    write_ros1,
    write_ros2,
)
from planet_ros.bags.find import find_bags
from planet_ros.bags.messages import build_header, build_message
from planet_ros.bags.writer import BagWriter
from planet_ros.config.interfaces import COUNT
from planet_ros.dataset import teleop_bag as teleop
from planet_ros.dataset.cache import read_episodes
from planet_ros.errors import PlanetError

UNREWARDED = {"reward.topic": ""}


def shown(episode):
    return episode.frames[:, 0, 0, 0]


def test_a_frame_comes_with_the_command_that_caused_it(tmp_path):
    (episode,), dropped = episodes_in(write(tmp_path, drive()))
    assert (shown(episode).tolist(), dropped) == ([*range(41)], {})
    np.testing.assert_allclose(episode.motions[:, 0], shown(episode), atol=1e-4)
    np.testing.assert_array_equal(episode.rewards, shown(episode))


def split(folder, messages):
    """Twelve files, cut inside steps, and no metadata."""
    folder.mkdir()
    for number, start in enumerate(range(0, len(messages), 18)):
        part = write(folder.parent / "parts", messages[start : start + 18])
        next(part.glob("*.mcap")).rename(folder / f"drive_{number}.mcap")
    return folder


def without_metadata(path):
    (path / "metadata.yaml").unlink()
    return path


def read_only(path):
    for each in (*path.iterdir(), path):
        each.chmod(0o555)
    return path


FORMS = {
    "sqlite3": lambda path, messages: read_only(write_ros2(path, messages, "SQLITE3")),
    "bare file": lambda path, messages: next(write_ros2(path, messages).glob("*.mcap")),
    "no metadata": lambda path, messages: without_metadata(write_ros2(path, messages, "SQLITE3")),
    "zstd mcap": lambda path, messages: write_ros2(path, messages, "MCAP", "FILE"),
    "zstd sqlite3": lambda path, messages: write_ros2(path, messages, "SQLITE3", "FILE"),
    "zstd messages": lambda path, messages: write_ros2(path, messages, "MCAP", "MESSAGE"),
    "ros1": lambda path, messages: write_ros1(path.with_suffix(".bag"), messages),
    "ros1 lz4": lambda path, messages: write_ros1(path.with_suffix(".bag"), messages, "LZ4"),
    "ros1 bz2": lambda path, messages: write_ros1(path.with_suffix(".bag"), messages, "BZ2"),
    "split": split,
    "by topic": lambda path, messages: write(path, sorted(messages, key=lambda m: m.topic)),
    "no slash": lambda path, messages: write(
        path, [m._replace(topic=m.topic[1:]) for m in messages]
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_recording_gives_the_same_episode(form, tmp_path):
    (expected,), _ = episodes_in(write(tmp_path / "plain", drive()))
    (episode,), dropped = episodes_in(FORMS[form](tmp_path / "my drïve", drive()))
    np.testing.assert_equal(episode, expected)
    assert not dropped


def small_chunks(path, messages):
    writer = BagWriter(path, {})
    for count, message in enumerate(messages):
        writer.write(message)
        if count % 20 == 0:
            writer.flush()
    return writer.close()


@pytest.mark.parametrize("form", [small_chunks, FORMS["sqlite3"], FORMS["ros1"], FORMS["ros1 lz4"]])
def test_a_file_cut_short_gives_what_is_intact_and_says_so(form, tmp_path):
    (bag,) = find_bags(form(tmp_path / "drive", drive(150)))
    (file,) = bag.files
    file.chmod(0o644)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    episodes, _ = read_episodes(bag, base_config())
    assert 40 < episodes[0].steps < 150
    np.testing.assert_allclose(episodes[0].motions[:-1, 0], shown(episodes[0])[:-1], atol=1e-3)
    assert "cut short" in bag.problems[0]


@pytest.mark.parametrize("seed", range(25))
def test_under_jitter_and_gaps_steps_keep_their_period_and_their_commands(seed, tmp_path):
    random = np.random.default_rng(seed)
    rate = random.choice([10, 15, 20, 30, 60])
    times = random.uniform(0, 0.1) + np.arange(12 * rate) / rate
    times += random.uniform(0, 0.008, len(times))
    gaps = [3 + random.uniform(), 7 + random.uniform()]
    times = np.array([t for t in times if not any(gap < t < gap + 0.4 for gap in gaps)])
    # The velocity is a staircase in time, so its true mean over any window is known.
    sent = np.arange(-1, 13, 0.05) + random.uniform(0, 0.04, 280)
    values = random.uniform(-1, 1, 280)
    messages = [at(t, "/cmd_vel", twist(value)) for t, value in zip(sent, values, strict=True)]
    for number, time in enumerate(times):
        frame = picture((number % 256, number // 256, 0), stamp=int(random.integers(10**9)))
        messages.append(at(time, "/camera", frame))
    episodes, dropped = episodes_in(write(tmp_path, in_order(messages)), base_config(UNREWARDED))

    assert (len(episodes), dropped) == (3, {"gap in the frames": 2})
    assert sum(episode.steps for episode in episodes) >= 104
    distance = np.concatenate([[0], np.cumsum(values[:-1] * np.diff(sent))])
    for episode in episodes:
        seen = times[episode.frames[:, 0, 0, :2] @ np.array([1, 256])]
        assert np.diff(seen).mean() == pytest.approx(0.1, rel=0.03)
        assert np.abs(np.diff(seen) - 0.1).max() < (0.045 if rate == 15 else 0.01)
        means = np.diff(np.interp(seen + 0.02, sent, distance)) / np.diff(seen)
        np.testing.assert_allclose(episode.motions[1:, 0], means, atol=1e-4)


def test_a_velocity_stands_for_the_time_out_and_then_is_zero(tmp_path):
    messages = [at(n / 10, "/camera", picture(n)) for n in range(20)]
    messages.append(at(1.02, "/cmd_vel", twist(2)))
    (episode,), dropped = episodes_in(write(tmp_path, in_order(messages)), base_config(UNREWARDED))
    assert dropped == {"no command yet": 5}  # an earlier key could have been standing
    np.testing.assert_allclose(episode.motions[1:, 0], [0] * 5 + [2] * 5 + [0] * 4, atol=1e-4)


def test_only_the_frames_that_are_used_get_decoded(tmp_path, monkeypatch):
    calls, view = [], teleop.read_picture
    monkeypatch.setattr(teleop, "read_picture", lambda *each: calls.append(1) or view(*each))
    messages = drive()
    messages += [each._replace(topic="/wrist") for each in messages if each.topic == "/camera"]
    config = base_config({"extra_cameras.wrist.topic": "/wrist"})
    assert episodes_in(write(tmp_path, in_order(messages)), config)[0][0].steps == 40
    assert len(calls) == 2 * 41


def test_a_reset_a_bad_frame_and_a_clock_that_jumps_back_end_an_episode(tmp_path):
    bad = picture(0)
    bad.encoding = "h264"
    first = [each for each in drive() if each.received != EPOCH * 10**9 + 10**9]
    first += [at(1, "/camera", bad), at(2.05, "/episode", build_message(COUNT, 1))]
    episodes, dropped = episodes_in(write(tmp_path, in_order(first) + drive(5)))
    assert [(each[0], each[-1]) for each in map(shown, episodes)] == [
        (0, 9),
        (11, 20),
        (21, 40),
        (0, 5),
    ]
    assert any("'h264'" in cause for cause in dropped)


def test_an_arm_with_two_cameras_and_shuffled_joints(tmp_path):
    def target(elbow):
        none, due = np.zeros(0), build_message("builtin_interfaces/msg/Duration", 0, 10**8)
        point = "trajectory_msgs/msg/JointTrajectoryPoint"
        points = [build_message(point, np.array([elbow, 7.0]), none, none, none, due)]
        return build_message(
            "trajectory_msgs/msg/JointTrajectory", build_header(0), ["elbow", "hip"], points
        )

    messages = []
    for n in range(12):
        order = {"hip": 7, "elbow": n} if n % 2 else {"elbow": n, "hip": 7}
        messages += [at(n / 10, "/camera", picture(n)), at(n / 10 + 0.01, "/arm", target(n * n))]
        messages += [at(n / 10 - 0.02, "/joints", joints(**order))]
        messages += [at(n / 10 - 0.01, "/joints", joints(gripper=1))]
        messages += [at(n / 10 - 0.05, "/wrist", picture(100 + n))] * (n < 7)
    arm = {"type": "JointTrajectory", "fields": ["hip", "elbow"], "topic": "/arm"}
    arm |= {"low": [0, 0], "high": [9, 200], "speed": [1, 300], "mode": "position"}
    changes = {f"command.{key}": value for key, value in arm.items()} | UNREWARDED
    changes |= {"state.arm.topic": "/joints", "state.arm.fields": ["position.elbow"]}
    changes |= {"extra_cameras.wrist.topic": "/wrist"}
    (episode,), dropped = episodes_in(write(tmp_path, in_order(messages)), base_config(changes))
    # Where the arm was before its first target is not in the commands.
    assert dropped == {"no fresh frame on /wrist": 3, "a command that is NaN or not known": 1}
    assert episode.frames[:, 64, 0, 0].tolist() == [*range(101, 107), 106, 106]
    assert episode.readings[:, 0].tolist() == shown(episode).tolist() == [*range(1, 9)]
    # A step has nine tenths of the way to one target, and a tenth of the way to the next.
    speeds = [[0, 9 * (2 * n - 3) + (2 * n - 1)] for n in range(2, 9)]
    np.testing.assert_allclose(episode.motions[1:], speeds, atol=1e-3)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"camera.topic": "/image"}, r"on /image; check camera.topic \(the bag has /camera\)"),
        ({"command.topic": "/drive"}, r"check command.topic.*has /cmd_vel"),
        ({"reward.topic": "/score"}, "no reward on /score; .*reward.function"),
    ],
)
def test_a_wrong_topic_is_named_with_the_likely_ones(changes, words, tmp_path):
    with pytest.raises(PlanetError, match=words):
        episodes_in(write(tmp_path, drive(3)), base_config(changes))
