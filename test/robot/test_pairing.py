import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from planet_ros.robot.pairing import Streams, pair
from planet_ros.robot.records import Kind, Score, Step, episode_seed


def streams_of(count, scored):
    """Frame n shows n, step n sends n + 1, and reward n is earned just before frame n."""
    streams = Streams()
    for n in range(count):
        step = Step(n // 20, n % 20, Kind.PLANNED, False, n, True, 0.06, 500 + n, 1, 0, (n + 1.0,))
        streams.steps.append((n / 10 + 0.06, Step.unpack(step.pack())))
        streams.frames[n] = np.full((64, 64, 3), n, np.uint8)
        streams.rewards += [(n / 10 - 0.07, n / 4), (n / 10 - 0.001, 3 * n / 4)]
        if scored:
            streams.scores[500 + n] = Score(500 + n, n % 20, n * (n + 1) / 2)
    return streams


def check(episodes):
    for episode in episodes:
        shown = episode.frames[:, 0, 0, 0]
        assert (np.diff(shown) == 1).all()
        assert (shown // 20 == episode.number).all()
        np.testing.assert_array_equal(episode.commands[:, 0], [0, *shown[1:]])
        np.testing.assert_array_equal(episode.rewards, [0, *shown[1:]])


@pytest.mark.parametrize("scored", [False, True])
@pytest.mark.parametrize("seed", range(20))
def test_whatever_is_lost_or_reordered_the_rest_pairs_exactly(seed, scored):
    rng, streams = random.Random(seed), streams_of(60, scored)
    lost = rng.sample(range(60), seed)
    for n in lost:
        match rng.randrange(3 if scored else 2):
            case 0:
                streams.steps = [entry for entry in streams.steps if entry[1].stamp != n]
            case 1:
                del streams.frames[n]
            case 2:
                del streams.scores[500 + n]
    rng.shuffle(streams.steps)
    rng.shuffle(streams.rewards)
    episodes = list(pair(streams, Counter()))
    check(episodes)
    whole = [n for n in range(60) if n % 20 and n not in lost and n - 1 not in lost]
    assert [n for episode in episodes for n in episode.frames[1:, 0, 0, 0]] == whole


def test_nan_steps_are_dropped_and_counted():
    streams, dropped = streams_of(20, scored=False), Counter()
    streams.rewards.append((0.45, float("nan")))
    time, step = streams.steps[10]
    streams.steps[10] = (time, replace(step, command=(float("nan"),)))
    episodes = list(pair(streams, dropped))
    check(episodes)
    assert [episode.steps for episode in episodes] == [4, 5, 8]
    assert dropped == {"NaN in a reward or command": 2}


def test_evaluation_seeds_are_never_training_seeds():
    pairs = [(seed, episode) for seed in range(20) for episode in range(100)]
    training = {episode_seed(*each) for each in pairs}
    assert len(training) == len(pairs)
    assert not training & {episode_seed(*each, evaluation=True) for each in pairs}
