import pytest

from planet_ros.errors import PlanetError
from planet_ros.robot.records import CommandSource, Step, episode_seed


def test_a_step_round_trips_and_other_arrays_are_refused():
    step = Step(1, 2, CommandSource.PLANNED, False, 3, True, 0.5, 4, 5, 0.1, (6, 7), (8, 9), (10,))
    assert Step.unpack(step.pack()) == step
    for length in range(15):
        with pytest.raises(PlanetError, match="not a step record"):
            Step.unpack(step.pack()[:length])


def test_evaluation_seeds_are_never_training_seeds():
    pairs = [(seed, episode) for seed in range(20) for episode in range(100)]
    training = {episode_seed(*each) for each in pairs}
    assert len(training) == len(pairs)
    assert not training & {episode_seed(*each, evaluation=True) for each in pairs}
