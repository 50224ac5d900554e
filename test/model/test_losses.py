"""The losses against a second implementation: row by row, on torch.distributions."""

import math

import pytest
import torch
from torch.distributions import Normal, kl_divergence

from planet_ros.model import losses
from planet_ros.model.layers import Gaussian
from planet_ros.model.rssm import State
from planet_ros.model.shard import WHOLE, BatchShard
from planet_ros.model.world import WorldModel
from support import tiny_config

TIME, BATCH = 6, 2
PLAIN = {
    "model.min_std": 0.1,
    "training.kl_balance": 0,
    "training.free_nats": 0,
    "training.overshoot": 1,
    "training.overshoot_stride": 1,
    "training.overshoot_sample": True,
    "training.image_weight": 1,
    "training.reward_weight": 10,
    "training.kl_weight": 2,
}
NOISE = 0.7  # every standard normal draw, so that two implementations see the same samples


@pytest.fixture(autouse=True)
def _fixed_noise(monkeypatch):
    monkeypatch.setattr(BatchShard, "noise", lambda _, like, *shape: like.new_full(shape, NOISE))


def make(changes):
    config = tiny_config(PLAIN | changes)
    model = WorldModel(config)
    for parameter in model.parameters():
        parameter.data += 0.05 * torch.randn(parameter.shape)
    model.reward_scale.fill_(0.5)
    batch = losses.Batch(
        torch.randint(256, (TIME, BATCH, 64, 64, 3), dtype=torch.uint8),
        torch.zeros(TIME, BATCH, 0),
        torch.rand(TIME, BATCH, 1),
        torch.rand(TIME, BATCH),
        torch.ones(TIME, BATCH),
        torch.ones(TIME, BATCH),
        torch.randn(BATCH, 30),
    )
    return model, batch, config.training


def normal(outputs):
    return Normal(outputs[:, :6], torch.log1p(outputs[:, 6:].exp()) + 0.1)


def transition(model, belief, latent, action):
    cell = torch.nn.GRUCell(32, 24)
    cell.weight_ih, cell.bias_ih = model.rssm.gru.from_input.parameters()
    cell.weight_hh, cell.bias_hh = model.rssm.gru.from_belief.parameters()
    belief = cell(model.rssm.inputs(torch.cat([latent, action], 1)), belief)
    return belief, normal(model.rssm.prior_net(belief))


def negative_log_likelihood(mean, value):
    """Under unit variance, less the constant."""
    return (-Normal(mean, 1).log_prob(value) - 0.5 * math.log(2 * math.pi)).sum() / BATCH


def reference(model, batch, distance):
    """Per-step image and reward terms, and the mean KL and reward term at each distance."""
    belief, latent = batch.start[:, :24], batch.start[:, 24:]
    image = reward = 0
    rows = []
    for t in range(TIME):
        pixels = (batch.frames[t].float() - 128) / 256
        rows.append([belief, latent])
        belief, _ = transition(model, belief, latent, batch.actions[t])
        hidden = model.rssm.evidence(model.vision.encode(pixels)) + model.rssm.memory(belief)
        posterior = normal(model.rssm.posterior_net(hidden))
        latent = posterior.mean + NOISE * posterior.stddev
        rows[-1].append(posterior)
        features = torch.cat([belief, latent], 1)
        small = pixels.view(BATCH, 32, 2, 32, 2, 3).mean((2, 4))
        image += negative_log_likelihood(model.vision.decode(features), small) / TIME
        reward += negative_log_likelihood(model.reward(features)[:, 0], batch.rewards[t] / 2) / TIME

    kls, far_rewards = [[] for _ in range(distance)], []
    for first in range(TIME):
        belief, latent, _ = rows[first]  # the posterior at first - 1
        for d, t in enumerate(range(first, min(first + distance, TIME))):
            belief, prior = transition(model, belief, latent, batch.actions[t])
            latent = prior.mean + NOISE * prior.stddev
            if first or not d:  # overshooting starts inside the chunk
                kls[d].append(kl_divergence(rows[t][2], prior).sum(1))
            if first:
                predicted = model.reward(torch.cat([belief, latent], 1))[:, 0]
                far_rewards.append(negative_log_likelihood(predicted, batch.rewards[t] / 2))
    return image, reward, [torch.stack(each) for each in kls], torch.stack(far_rewards).mean()


def test_kl_by_hand_and_its_direction():
    q = Gaussian(torch.tensor([1.0, 0.0]), torch.tensor([1.0, 1.0]))
    p = Gaussian(torch.tensor([0.0, 0.0]), torch.tensor([2.0, 1.0]))
    assert float(q.kl(p)) == pytest.approx(math.log(2) + (1 + 1) / 8 - 0.5)
    assert float(p.kl(q)) == pytest.approx(-math.log(2) + (4 + 1) / 2 - 0.5)


def test_free_nats_apply_after_summing_dimensions():
    config = tiny_config(PLAIN | {"training.free_nats": 3}).training
    means = torch.tensor([[2.0, 2.0], [1.0, 1.0]])  # 2 and 0.5 nats per dimension
    kl = losses.free_kl(Gaussian(means, means**0), Gaussian(0 * means, means**0), config)
    assert kl.tolist() == [4, 3]


def test_kl_balance_splits_the_gradient():
    config = tiny_config(PLAIN | {"training.kl_balance": 0.8}).training
    q, p, one = torch.ones(1, requires_grad=True), torch.zeros(1, requires_grad=True), torch.ones(1)
    losses.free_kl(Gaussian(q, one), Gaussian(p, one), config).backward()
    assert (float(q.grad), float(p.grad)) == pytest.approx((0.2, -0.8))


@torch.no_grad()
def test_the_bound():
    model, batch, config = make({})
    loss, terms, _ = losses.world_loss(model, batch, config, WHOLE)
    image, reward, (kl,), _ = reference(model, batch, 1)
    expected = {"image": image, "reward": reward, "kl": kl.mean()}
    torch.testing.assert_close(terms, expected, rtol=1e-4, atol=0)
    torch.testing.assert_close(loss, image + 10 * reward + 2 * kl.mean())


@torch.no_grad()
def test_overshooting():
    changes = {"training.overshoot": 3, "training.overshoot_kl": 1, "training.overshoot_reward": 7}
    model, batch, config = make(changes)
    loss, terms, _ = losses.world_loss(model, batch, config, WHOLE)
    image, reward, kls, far_reward = reference(model, batch, 3)
    torch.testing.assert_close(terms["far_kl"], kls[1].mean() + kls[2].mean())
    torch.testing.assert_close(terms["far_reward"], far_reward)
    average = sum(kl.mean() for kl in kls) / 3
    torch.testing.assert_close(loss, image + 10 * reward + 2 * average + 7 * far_reward)


def test_overshooting_sends_no_gradient_into_its_target():
    model, batch, config = make({"training.overshoot": 3})
    mean = torch.randn(TIME, BATCH, 6, requires_grad=True)
    states = State(torch.randn(TIME, BATCH, 24), torch.randn(TIME, BATCH, 6))
    losses.overshoot(model, batch, states, Gaussian(mean, mean.exp()), config, WHOLE)[0].backward()
    assert mean.grad is None
    assert model.rssm.gru.from_belief.weight.grad.abs().sum() > 0


def test_overshooting_on_means_leaves_the_priors_noise_alone():
    model, batch, config = make({"training.overshoot": 3, "training.overshoot_sample": False})
    posterior = Gaussian(torch.randn(TIME, BATCH, 6), torch.ones(TIME, BATCH, 6))
    states = State(torch.randn(TIME, BATCH, 24), posterior.mean)
    losses.overshoot(model, batch, states, posterior, config, WHOLE)[0].backward()
    assert (model.rssm.prior_net[-1].bias.grad != 0).tolist() == [True] * 6 + [False] * 6


@torch.no_grad()
def test_padding_does_not_count():
    model, batch, config = make({"training.overshoot": 3})
    batch.valid[4:] = batch.rewarded[4:] = 0
    before = losses.world_loss(model, batch, config, WHOLE)[0]
    batch.frames[4:], batch.rewards[4:] = 0, 50
    torch.testing.assert_close(losses.world_loss(model, batch, config, WHOLE)[0], before)


def test_lambda_returns_by_hand():
    returns = losses.lambda_returns(
        torch.tensor([[1.0], [2.0]]), torch.tensor([[10.0], [20.0]]), 0.5
    )
    assert returns[:, 0].tolist() == pytest.approx([1 + 0.5 * (0.1 * 10 + 0.9 * 12), 12])


def test_on_replay_the_critic_learns_the_returns_of_whole_chunks():
    model, batch, _ = make({})
    features = torch.randn(TIME, BATCH, 30)
    batch.rewarded[-1, 1] = 0  # an episode that ends inside its chunk
    values, errors = model.critic(features)[:, 0], []
    target = values[-1]
    for t in reversed(range(1, TIME)):
        later = torch.lerp(values[t], target, losses.RETURN_MIX)
        target = 0.5 * batch.rewards[t, 0] + model.config.discount * later
        errors.append(((values[t - 1] - target) / model.critic.scale) ** 2)
    loss = losses.replay_value_loss(model, model.critic, features, batch, WHOLE)
    torch.testing.assert_close(loss, torch.stack(errors).mean())
