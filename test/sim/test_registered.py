import json

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import planet_sim
from planet_ros.cli.main import main
from planet_ros.config import build
from planet_ros.errors import PlanetError
from planet_ros.store.model_file import ModelFile
from support import TINY


def test_pendulum_describes_itself():
    config = build(planet_sim.describe({"sim.task": "Pendulum-v1"}))
    assert (config.rate, config.sim.steps, config.sim.action_repeat) == (20, 200, 1)
    assert (config.command.low, config.command.high, config.reward.peak) == ((-2,), (2,), 0)


def test_an_episode_is_gymnasiums_with_the_delay():
    commands = np.random.default_rng(0).uniform(-2, 2, (200, 1))
    with planet_sim.make("Pendulum-v1") as env, gymnasium.make("Pendulum-v1") as plain:
        check_env(env, skip_render_check=True)
        image, _ = env.reset(seed=3)
        plain.reset()
        plain.unwrapped.state = env.simulator.env.unwrapped.state.copy()
        rewards, _, ends = zip(*(env.step(command)[1:4] for command in commands), strict=True)
        expected = [plain.step(np.float32(each))[1] for each in [[0], *commands[:-1]]]
    assert rewards == pytest.approx(expected)
    assert ends == (False,) * 199 + (True,)
    assert (image.shape, image.std() > 5) == ((64, 64, 3), True)


def test_a_users_own_with_shaped_actions_away_from_zero_and_its_own_end():
    with planet_sim.make("worlds:home/Lamp-v0", action_repeat=2) as env:
        assert (env.low.tolist(), env.high.tolist(), env.timestep) == ([0, 0], [2, 2], 0.04)
        env.reset(seed=0)
        images, rewards, _, ends, _ = zip(*(env.step([2, 1]) for _ in range(4)), strict=True)
    assert rewards == (2 + 5, 10, 10, 5)
    assert ends == (False, False, False, True)
    assert (images[0] == 50).all()


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ("Pendulm-v1", "Did you mean: `Pendulum`"),
        ("absent:Lamp-v0", "No module named 'absent'"),
        ("CartPole-v1", "has Discrete actions"),
        ("worlds:Unbounded-v0", "unbounded"),
        ("worlds:Blind-v0", "renders no RGB"),
        ("worlds:Fragile-v0", "'Fragile-v0' has a terminal state"),
    ],
)
def test_environments_that_cannot_run(task, words):
    with pytest.raises(PlanetError, match=words):
        planet_sim.make(task)


def test_a_model_file_cannot_name_a_module_to_import(tmp_path, capsys):
    small = [f"--set={key}={value}" for key, value in TINY.items()]
    assert (
        main(["train", "worlds:home/Lamp-v0", f"--run-dir={tmp_path}", "--episodes=5", *small]) == 0
    )
    path = tmp_path / "model.safetensors"
    assert b"worlds" not in path.read_bytes()
    capsys.readouterr()
    assert main(["eval", str(path), "--module=worlds", "--episodes=1", "--json"]) == 0
    assert 14 <= json.loads(capsys.readouterr().out)["returns"][0] <= 42

    weights = ModelFile.read(path)
    weights.config.sim.__dict__["task"] = "worlds:home/Lamp-v0"
    with pytest.raises(PlanetError, match="plain id"):
        ModelFile.from_bytes(weights.to_bytes())
