import numpy as np
import pytest

from planet_ros.config import build
from planet_ros.errors import PlanetError
from planet_ros.robot.limiter import Limiter

RANGES = {"command.fields": ["a", "b"], "command.low": [-1, -2], "command.high": [1, 2]}
ARM = RANGES | {"command.mode": "position", "command.speed": [0.5, 1]}
FULL = np.array([0.5, 1])


@pytest.mark.parametrize("seed", range(5))
def test_velocities_stay_in_bounds_and_change_slowly_but_stop_at_once(seed):
    limiter = Limiter(build(RANGES | {"safety.high": [0.5, 2], "safety.max_change": [2, 4]}))
    random, last = np.random.default_rng(seed), np.zeros(2)
    for _ in range(200):
        command, motion = limiter.move(random.normal(0, 5, 2))
        assert (np.abs(command - last) <= [0.2 + 1e-9, 0.4 + 1e-9]).all()
        assert (command == command.clip([-1, -2], [0.5, 2])).all()
        assert (motion == command).all()
        if random.random() < 0.05:
            command = limiter.stop()
            assert not command.any()
        last = command
    with pytest.raises(PlanetError, match="not finite"):
        limiter.move(np.array([0, np.nan]))


def test_after_an_override_it_goes_on_from_what_the_robot_has():
    limiter = Limiter(build(RANGES | {"safety.max_change": [2, 4]}))
    assert limiter.move(np.ones(2), applied=np.array([-1.0, 0]))[0].tolist() == [-0.8, 0.4]


@pytest.mark.parametrize("seed", range(10))
def test_an_arm_never_gets_a_jump_even_from_outside_its_bounds(seed):
    limiter, random = Limiter(build(ARM)), np.random.default_rng(seed)
    last = measured = random.uniform(-3, 3, 2)
    for _ in range(200):
        command, motion = limiter.move(random.normal(0.5, 2, 2), measured)
        assert (np.abs(command - last) <= 0.1 * FULL + 1e-9).all()
        assert (np.abs(command) <= np.maximum([1, 2], np.abs(last))).all()
        np.testing.assert_allclose(motion, 10 * (command - last))
        last, measured = command, measured + 0.5 * (command - measured)


def test_a_command_does_not_run_ahead_of_a_blocked_joint_nor_follow_a_moved_one():
    limiter = Limiter(build(ARM))
    for _ in range(50):
        command, _ = limiter.move(FULL, np.zeros(2))
    np.testing.assert_allclose(command, 0.25 * FULL)
    with pytest.raises(PlanetError, match="b is far from its command"):
        limiter.move(FULL, np.array([0, -1.0]))


def test_a_stop_holds_the_position_that_it_first_measured():
    limiter = Limiter(build(ARM))
    assert limiter.stop(None) is None
    assert [limiter.stop(np.full(2, sag))[0] for sag in (0.7, 0.6)] == [0.7, 0.7]
    limiter.release()
    assert limiter.stop(np.full(2, 0.1))[0] == 0.1
