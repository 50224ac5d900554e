import numpy as np
import pytest

from planet_ros.config import build, flatten
from planet_ros.robot.limiter import Limiter

RANGES = {"command.fields": ["a", "b"], "command.low": [-1, -2], "command.high": [1, 2]}
RANGES |= {"command.mode": "velocity"}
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
    assert limiter.move(np.array([0, np.nan])) is None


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
    assert limiter.strayed(moved := np.array([0, -1.0])) == "b"
    assert limiter.move(FULL, moved) is None


def test_a_stop_eases_off_a_blocked_joint_and_does_not_follow_a_sag():
    limiter = Limiter(build(ARM))
    limiter.start_from(np.array([0.82, 0.7]))
    stops = [limiter.stop(np.full(2, sag), 0.1) for sag in (0.7, 0.69, 0.68, 0.67)]
    np.testing.assert_allclose(stops, [[0.77, 0.7], [0.72, 0.7], [0.7, 0.7], [0.7, 0.7]])


@pytest.mark.parametrize("reading", [None, [0, 0], [0.9 + 2 * np.pi, 2], [3e38, 2]])
def test_a_stop_never_rests_on_a_reading_that_disagrees_with_the_last_command(reading):
    limiter = Limiter(build(ARM))
    limiter.start_from(np.array([0.9, 2.0]))
    assert limiter.stop(reading and np.array(reading)) is None
    assert limiter.stop(np.array([0.9, 2.1])).tolist() == [0.9, 2]  # nor leaves the limits
    limiter.start_from(None)
    assert limiter.stop(np.array([0.9, 2.0])) is None


WHOLE_ROBOT = ARM | flatten(
    {
        "extra_commands.base": {"type": "Twist", "fields": ["linear.x"], "low": [-9], "high": [9]},
        "extra_commands.hand": {"mode": "gripper", "fields": ["jaw"], "low": [0], "high": [0.04]},
    }
)


def test_each_topic_has_its_own_stop_and_a_gripper_keeps_its_grip():
    limiter, joints = Limiter(build(WHOLE_ROBOT)), np.array([0.5, 0.5, np.nan, np.nan])
    command, _ = limiter.move(np.array([0.5, 1, 3, 0.03]), joints)
    np.testing.assert_allclose(command, [0.55, 0.6, 3, 0.04])
    np.testing.assert_allclose(limiter.holding(), [0, 0, 3, 0.04])
    np.testing.assert_allclose(limiter.stop(np.full(4, np.nan)), [np.nan, np.nan, 0, np.nan])
    np.testing.assert_allclose(limiter.stop(joints), [0.5, 0.5, 0, np.nan])


def test_a_gripper_never_chatters_and_integers_stay_whole_and_in_bounds():
    settings = WHOLE_ROBOT | {
        "safety.high": [1, 2, 4.7, 0.04],
        "safety.max_change": [1, 1, 3, 0.08],
    }
    limiter = Limiter(build(settings), [False, False, True, False])
    random = np.random.default_rng(0)
    sent = np.array(
        [
            limiter.move(np.array([0, 0, 9, random.uniform(0, 0.04)]), np.zeros(4))[0]
            for _ in range(99)
        ]
    )
    assert set(sent[:, 2]) == {0, 1, 2, 3, 4}
    assert set(sent[:, 3]) == {0, 0.04}
    assert np.diff(np.flatnonzero(np.diff(sent[:, 3]))).min() == 5


def test_a_gripper_among_the_arms_joints_keeps_its_grip_too():
    limiter = Limiter(build(ARM | {"command.gripping": ["b"]}))
    limiter.start_from(np.array([0.8, 0.8]))
    assert limiter.stop(np.full(2, 0.76)).tolist() == [0.76, 0.8]
