import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import planet_sim
from planet_ros.config.files import read_settings
from planet_ros.errors import PlanetError


@pytest.mark.parametrize(
    ("task", "repeat", "period", "actions"),
    [
        ("cartpole-swingup", 8, 0.08, 1),
        ("reacher-easy", 4, 0.08, 2),
        ("cheetah-run", 4, 0.04, 6),
        ("finger-spin", 2, 0.04, 2),
        ("ball_in_cup-catch", 4, 0.08, 2),
        ("walker-walk", 2, 0.05, 6),
    ],
)
def test_the_papers_tasks(task, repeat, period, actions):
    settings = planet_sim.describe(read_settings(task))
    assert (settings["sim.action_repeat"], 1 / settings["rate"]) == (repeat, period)
    assert len(settings["command.fields"]) == actions


def test_any_suite_task_follows_the_gymnasium_api():
    with planet_sim.make("pendulum-swingup") as env:
        check_env(env, skip_render_check=True)
        assert env.reset(seed=1)[0].std() > 10


def test_an_episode_is_the_suites_with_repeat_and_delay():
    commands = np.random.default_rng(0).uniform(-1, 1, (125, 1))
    with planet_sim.make("cartpole-swingup") as env:
        env.reset(seed=3)
        start = env.simulator.env.physics.get_state()
        results = [env.step(command)[1:4] for command in commands]
        env.reset(seed=3)
        np.testing.assert_array_equal(env.simulator.env.physics.get_state(), start)
        held = np.concatenate([np.zeros((3, 1)), commands.repeat(8, 0)])[:1000]
        rewards = np.reshape(
            [env.simulator.env.step(command).reward for command in held], (125, 8)
        ).sum(1)
    assert [reward for reward, _, _ in results] == pytest.approx(rewards)
    assert [ends for _, *ends in results] == [[False, False]] * 124 + [[False, True]]


@pytest.mark.parametrize(
    ("task", "words"),
    [("cartpole-swing", "did you mean 'cartpole-swingup'"), ("lqr-lqr_2_1", "terminal state")],
)
def test_tasks_that_cannot_run(task, words):
    with pytest.raises(PlanetError, match=words):
        planet_sim.make(task)
