import numpy as np
import pytest
import torch

import planet_sim
from planet_ros import Agent
from planet_ros.errors import PlanetError
from planet_ros.learning.simulated import evaluate
from support import SHIPPED, tiny_config, untrained_weights

IMAGE = np.random.default_rng(0).integers(256, size=(48, 80, 3), dtype=np.uint8)


def test_the_shipped_model_swings_up():
    assert SHIPPED.stat().st_size < 10e6
    with planet_sim.make("cartpole-swingup") as env:
        assert evaluate(Agent.load(SHIPPED), env, seed=5, episode=0) > 800


def test_commands_are_in_the_robots_units():
    config = tiny_config({"command.low": [-0.01], "command.high": [0.03]})
    agent = Agent.from_weights(untrained_weights(config))
    command = agent.act(IMAGE)
    assert command == pytest.approx(0.01 + 0.02 * agent.last_plan.actions[0].numpy())


def test_reset_forgets_the_episode(weights):
    agent = Agent.from_weights(weights)
    first = [agent.act(IMAGE) for _ in range(3)]
    agent.reset()
    agent.generator.manual_seed(0)
    np.testing.assert_equal([agent.act(IMAGE) for _ in range(3)], first)


def test_the_belief_takes_the_command_that_the_robot_got(weights):
    agent, twin = Agent.from_weights(weights), Agent.from_weights(weights)
    assert torch.equal(*(torch.tensor(each.act(IMAGE)) for each in (agent, twin)))
    agent.act(IMAGE)
    twin.act(IMAGE, last_command=[1.0])
    assert not torch.equal(agent.state.belief, twin.state.belief)


@pytest.mark.parametrize("image", [IMAGE / 255, IMAGE[..., 0], IMAGE.transpose(2, 0, 1), IMAGE[:0]])
def test_other_arrays_are_refused(weights, image):
    with pytest.raises(PlanetError, match="H x W x 3 uint8"):
        Agent.from_weights(weights).act(image)


def test_settings_can_be_overridden_at_loading_unless_the_model_has_learned_them():
    agent = Agent.load(SHIPPED, settings={"planner.candidates": 16, "planner": {"horizon": 3}})
    agent.act(np.zeros((64, 64, 3), np.uint8))
    assert (agent.config.planner.candidates, len(agent.last_plan.actions)) == (16, 3)
    with pytest.raises(PlanetError, match="was made for rate"):
        Agent.load(SHIPPED, settings={"rate": 5})
    with pytest.raises(PlanetError, match="did you mean"):
        Agent.load(SHIPPED, settings={"planner.horizn": 5})
