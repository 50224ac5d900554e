import pytest
import torch

from planet_ros.model.rssm import State
from planet_ros.model.world import WorldModel
from planet_ros.planning.rollout import Rollout
from support import tiny_config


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
