import numpy as np
import pytest
import torch
from torch import nn

from planet_ros import Agent
from planet_ros.model.rssm import State
from planet_ros.model.world import WorldModel
from planet_ros.planning.rollout import Rollout
from planet_ros.robot.limiter import Limiter
from support import tiny_config, untrained_weights


def setup(changes):
    config = tiny_config(changes)
    model = WorldModel(config).requires_grad_(False)
    for parameter in model.parameters():
        parameter += 0.1 * torch.randn_like(parameter)
    start = State(torch.randn(1, 24).tanh(), torch.randn(1, 6))
    rollout = Rollout(model, config, torch.Generator().manual_seed(0))
    return model, rollout, start, 2 * torch.rand(4, 32, 1) - 1


@pytest.mark.parametrize("layer", ["relu", "norm_silu"])
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("auto", 0.02)])
def test_returns_are_the_plain_models(layer, precision, tolerance):
    model, rollout, start, actions = setup({"planner.precision": precision, "model.layer": layer})
    wide = State(*(part.expand(32, -1) for part in start))
    features = model.rssm.imagine(wide, actions)[0].features
    expected = sum(model.config.discount**t * model.reward(features[t])[:, 0] for t in range(4))
    expected += model.config.discount**4 * model.critic(features[-1])
    error = (rollout(start.features, actions) - expected).abs().max()
    assert error < tolerance * expected.abs().max()


def test_proposals_replace_the_last_candidates_and_are_scored_as_such():
    _, rollout, start, actions = setup({"planner.precision": "fp32"})
    before = actions.clone()
    returns = rollout(start.features, actions, 8)
    assert (actions != before).any(2).all(0).tolist() == [False] * 24 + [True] * 8
    assert actions.abs().max() <= 1
    torch.testing.assert_close(rollout(start.features, actions), returns)


def test_sampled_latents_differ_between_equal_candidates():
    for sample in (False, True):
        _, rollout, start, actions = setup({"planner.sample_latents": sample})
        assert bool(rollout(start.features, 0 * actions).std() > 1e-4) == sample


@pytest.mark.parametrize("mode", ["velocity", "position"])
@pytest.mark.parametrize("seed", range(3))
def test_the_limiter_lets_a_whole_plan_through_unchanged(mode, seed):
    robot = {"command.mode": mode, "command.low": [-1], "command.high": [3], "seed": seed}
    robot |= {"safety.low": [-0.1], "safety.high": [0.25], "safety.max_change": [0.9]}
    config = tiny_config(robot | ({"command.speed": [4]} if mode == "position" else {}))
    agent, limiter = Agent.from_weights(untrained_weights(config, seed=seed)), Limiter(config)
    for sign in (1, -1):  # one of them presses on the upper limit
        agent.rollout.terms = nn.ModuleList([Effort(sign)])
        limiter.start_from(np.array([0.2]))
        plan = agent.plan(limits=limiter.limits(limiter.last))
        for motion in agent.scale.to_motion(plan.actions.numpy()):
            assert limiter.move(motion, limiter.last)[1] == pytest.approx(motion, abs=1e-4)
        assert limiter.last[0] == pytest.approx(0.25 if sign > 0 else -0.1, abs=0.06)


class Effort(nn.Module):
    """A term of the test's own."""

    def __init__(self, sign):
        super().__init__()
        self.sign = sign

    def forward(self, imagined):
        return self.sign * imagined.actions.sum((0, 2))
