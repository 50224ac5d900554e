"""Pairing by the controller's step records."""

import random

import numpy as np
import pytest

from drives import at, episodes_in, write
from planet_ros.bags.messages import build_array, build_image, build_message
from planet_ros.config.interfaces import FLOAT
from planet_ros.robot.records import CommandSource, Step
from support import tiny_config


@pytest.fixture
def config():
    return tiny_config({"command.high": [60]})


def recording(count, scored, broken=()):
    """Frame n shows n, the motion n caused it, and the reward n is earned just before it."""
    messages = {}
    for n in range(count):
        motion = (np.nan if n in broken else n,)
        step = Step(
            n // 20,
            n % 20,
            CommandSource.PLANNED,
            False,
            n,
            True,
            0.06,
            500 + n,
            1,
            0,
            (0,),
            motion,
        )
        frame = build_image(np.full((64, 64, 3), n, np.uint8), n)
        messages["step", n] = at(n / 10 + 0.06, "/step", build_array(step.pack()))
        messages["frame", n] = at(n / 10 + 0.06, "/frame", frame)
        messages["early", n] = at(n / 10 - 0.07, "/reward", build_message(FLOAT, n / 4))
        messages["late", n] = at(n / 10 - 0.001, "/reward", build_message(FLOAT, 3 * n / 4))
        if scored:
            score = build_array([500 + n, n % 20, n * (n + 1) / 2])
            messages["score", n] = at(n / 10, "/score", score)
    return messages


def check(episodes):
    for episode in episodes:
        shown = episode.frames[:, 0, 0, 0]
        assert (np.diff(shown) == 1).all()
        assert (shown // 20 == episode.number).all()
        np.testing.assert_array_equal(episode.motions[:, 0], [0, *shown[1:]])
        np.testing.assert_array_equal(episode.rewards, [0, *shown[1:]])


@pytest.mark.parametrize("scored", [False, True])
@pytest.mark.parametrize("seed", range(20))
def test_whatever_is_lost_late_or_reordered_the_rest_pairs_exactly(seed, scored, config, tmp_path):
    rng, messages = random.Random(seed), recording(60, scored)
    lost = rng.sample(range(60), seed)
    for n in lost:
        del messages[rng.choice(["step", "frame", "score"][: 2 + scored]), n]
    delays = [0, 0, 0, 10**8, 9 * 10**8]
    heard = [m._replace(received=m.received + rng.choice(delays)) for m in messages.values()]
    episodes, _ = episodes_in(write(tmp_path, sorted(heard, key=lambda m: m.received)), config)
    check(episodes)
    whole = [n for n in range(60) if n % 20 and n not in lost and n - 1 not in lost]
    assert [n for episode in episodes for n in episode.frames[1:, 0, 0, 0]] == whole


def test_nan_steps_are_dropped_and_counted(config, tmp_path):
    messages = [
        *recording(20, False, [11]).values(),
        at(0.45, "/reward", build_message(FLOAT, np.nan)),
    ]
    episodes, dropped = episodes_in(write(tmp_path, sorted(messages, key=lambda m: m.sent)), config)
    check(episodes)
    assert [episode.steps for episode in episodes] == [4, 5, 8]
    assert dropped == {
        "a reward that is NaN or infinite": 1,
        "a command that is NaN or not known": 1,
    }
