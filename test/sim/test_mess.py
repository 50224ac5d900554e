import numpy as np
import pytest

import planet_sim
from planet_ros.errors import PlanetError


def episode(messy, seed=3):
    with planet_sim.make("cartpole-swingup", messy=messy) as env:
        env.reset(seed=seed)
        frames, rewards, *_ = zip(*(env.step([0.3]) for _ in range(20)), strict=True)
    return np.array(frames, float), rewards


def test_the_mess_changes_most_of_the_picture_and_none_of_the_physics():
    (tidy, earned), (messy, rewards) = episode(False), episode(True)
    assert rewards == earned
    assert np.median(tidy.std(0)) == 0
    assert np.median(messy.std(0)) > 3
    assert (episode(True)[0] == messy).all()


def test_a_gymnasium_task_cannot_be_messy():
    with pytest.raises(PlanetError, match="draws its own scene"):
        planet_sim.make("Pendulum-v1", messy=True)
