"""The variational bound, latent overshooting, and the actor's and critic's losses."""

from typing import NamedTuple

import torch
from torch import Tensor

from planet_ros.config.schema import Config, Training
from planet_ros.model.behaviour import Actor, Critic, squash
from planet_ros.model.layers import Gaussian
from planet_ros.model.rssm import State, stack
from planet_ros.model.shard import BatchShard
from planet_ros.model.world import WorldModel

RETURN_MIX = 0.9  # the lambda of lambda-returns
ENTROPY_WEIGHT = 3e-3
SATURATION_WEIGHT = 0.03


class Batch(NamedTuple):
    """Chunks, `(time, batch, ...)`. Row t is a frame, the action that caused it and its reward."""

    frames: Tensor  # uint8
    readings: Tensor  # of the state inputs
    actions: Tensor  # in [-1, 1]
    rewards: Tensor  # in the robot's units
    valid: Tensor  # 0 in the padding after a short episode
    rewarded: Tensor  # 0 there too, and at an episode's first frame
    start: Tensor  # (batch, features): the state before the first row

    @classmethod
    def blank(cls, config: Config, size: int, length: int = 0) -> "Batch":
        rows = (length or config.training.chunk, size)
        return cls(
            torch.zeros(*rows, *config.frame_shape, dtype=torch.uint8),
            torch.zeros(*rows, config.state_size),
            torch.zeros(*rows, config.action_size),
            torch.zeros(rows),
            torch.ones(rows),
            torch.ones(rows),
            torch.zeros(size, config.model.belief + config.model.latent),
        )


def reward_error(model: WorldModel, features: Tensor, rewards: Tensor) -> Tensor:
    return 0.5 * (model.reward(features)[..., 0].float() - model.scale_rewards(rewards)).square()


def world_loss(
    model: WorldModel,
    batch: Batch,
    config: Training,
    shard: BatchShard,
    spread: Tensor | float = 1.0,
) -> tuple[Tensor, dict[str, Tensor], Tensor]:
    """The negative bound per step, its unweighted terms, and the features of every row.

    Reward errors count in units of `spread`, or a task that pays little would hardly be learned.
    """
    images = model.preprocess(batch.frames.flatten(0, 1))
    seen = images
    if model.mess:
        seen = model.mess.disguise(images, len(batch.valid), model.frame_scale, shard)
    embeddings = model.embed(model.vision.encode(seen), batch.readings)
    start = model.rssm.split(batch.start.to(images.dtype))
    batch = batch._replace(actions=batch.actions.to(images.dtype))
    noise = shard.noise(images, *batch.valid.shape, model.config.latent)
    states, posterior = model.rssm.observe(start, batch.actions, embeddings, noise)
    features = states.features

    difference = model.vision.decode(features.flatten(0, 1)) - model.vision.target(images)
    difference = difference.reshape(*batch.valid.shape, -1)
    pixel_error = (difference * difference).sum(2, dtype=torch.float32)
    if model.mess:
        pixel_error = model.mess.pixel_error(difference, pixel_error)
    kl = free_kl(posterior, model.rssm.prior(states.belief), config)
    terms = {
        "image": shard.mean(0.5 * pixel_error, batch.valid),
        "reward": shard.mean(reward_error(model, features, batch.rewards), batch.rewarded),
        "kl": shard.mean(kl, batch.valid),
    }
    loss = config.image_weight * terms["image"] + config.reward_weight / spread**2 * terms["reward"]
    if model.readings:
        error = (model.readings(features) - model.scale_readings(batch.readings)).square()
        terms["state"] = shard.mean(0.5 * error.sum(-1), batch.valid)
        loss = loss + config.state_weight * terms["state"]
    divergence = terms["kl"]
    if config.overshoot > 1:
        far = overshoot(model, batch, states, posterior, config, shard)
        terms["far_kl"], terms["far_reward"] = far
        divergence = divergence + config.overshoot_kl * terms["far_kl"]
        loss = loss + config.overshoot_reward / spread**2 * terms["far_reward"]
    loss = loss + config.kl_weight * divergence / config.overshoot
    return loss, {name: term.detach() for name, term in terms.items()}, features.detach()


def free_kl(posterior: Gaussian, prior: Gaussian, config: Training) -> Tensor:
    """KL(posterior || prior), floored at the free nats after summing its dimensions."""
    if not config.kl_balance:
        return posterior.kl(prior).clamp(min=config.free_nats)
    trains_prior = posterior.detach().kl(prior).clamp(min=config.free_nats)
    trains_posterior = posterior.kl(prior.detach()).clamp(min=config.free_nats)
    return torch.lerp(trains_posterior, trains_prior, config.kl_balance)


def overshoot(
    model: WorldModel,
    batch: Batch,
    states: State,
    posterior: Gaussian,
    config: Training,
    shard: BatchShard,
) -> tuple[Tensor, Tensor]:
    """Roll the prior on from the posterior.

    Returns the KL summed over distances 2 to D (distance 1 is the bound's own), and the reward
    error averaged over distances 1 to D.
    """
    length, stride, device = len(batch.valid), config.overshoot_stride, batch.valid.device
    starts = stride * torch.arange((length - 1) // stride, device=device)
    starts = starts + torch.randint(stride, (), generator=shard.generator, device=device)
    ahead = starts + torch.arange(1, config.overshoot + 1, device=device)[:, None]

    def later(rows: Tensor) -> Tensor:  # (distance, start x batch, ...)
        return rows[ahead.clamp(max=length - 1)].flatten(1, 2)

    inside = (ahead < length).repeat_interleave(batch.valid.shape[1], dim=1)
    latents = states.latent if config.overshoot_sample else posterior.mean
    start = State(states.belief[starts].flatten(0, 1), latents[starts].flatten(0, 1))
    noise = None
    if config.overshoot_sample:
        noise = shard.noise(latents, *ahead.shape, *latents.shape[1:]).flatten(1, 2)
    far, priors = model.rssm.imagine(start, later(batch.actions), noise)
    if not config.overshoot_sample:
        # The error of many steps would widen the noise of one, and imagination would be all noise.
        priors = Gaussian(priors.mean, priors.std.detach())
    kl = Gaussian(*map(later, posterior.detach())).kl(priors).clamp(min=config.free_nats)
    per_distance = shard.mean(kl, later(batch.valid) * inside, dim=1)
    error = reward_error(model, far.features, later(batch.rewards))
    return per_distance[1:].sum(), shard.mean(error, later(batch.rewarded) * inside)


def behaviour_loss(
    world: WorldModel,
    actor: Actor,
    critic: Critic,
    starts: Tensor,
    steps: int,
    shard: BatchShard,
    spread: Tensor | float,
) -> tuple[Tensor, dict[str, Tensor]]:
    """Lambda-returns of the actor, imagined by a frozen `world`, whose critic bootstraps them."""
    assert world.critic is not None
    state = world.rssm.split(starts)
    path, policies, limits = [starts], [], world.action_range.to(starts.dtype)
    action_noise = shard.noise(starts, steps, len(starts), limits.shape[1])
    latent_noise = shard.noise(starts, steps, *state.latent.shape)
    for step in range(steps):
        policies.append(actor(path[-1].detach()))
        action = squash(policies[-1], limits, action_noise[step])
        state = world.rssm.step(state, action, latent_noise[step])
        path.append(state.features)
    features, policy = torch.stack(path), Gaussian(*stack(policies))
    rewards, values = world.reward(features[1:])[..., 0].float(), world.critic(features[1:])
    returns = lambda_returns(rewards, values, world.config.discount)

    value_error = ((critic(features[:-1].detach()) - returns.detach()) / critic.scale).square()
    entropy = policy.std.float().log().sum(-1).mean()
    # Far into tanh's tails the actor gets no gradient, and cannot come back.
    saturation = (policy.mean.float().abs() - 1.5).relu().square().sum(-1).mean()
    actor_loss = (
        -returns.mean() / spread - ENTROPY_WEIGHT * entropy + SATURATION_WEIGHT * saturation
    )
    terms = {"value": value_error.mean(), "imagined_return": returns.mean()}
    return terms["value"] + actor_loss, {name: term.detach() for name, term in terms.items()}


def replay_value_loss(
    world: WorldModel, critic: Critic, features: Tensor, batch: Batch, shard: BatchShard
) -> Tensor:
    """The critic's error against lambda-returns of what really happened in whole chunks."""
    assert world.critic is not None
    rewards, values = world.scale_rewards(batch.rewards[1:]), world.critic(features[1:])
    returns = lambda_returns(rewards, values, world.config.discount)
    error = ((critic(features[:-1]) - returns) / critic.scale).square()
    return shard.mean(error.mean(0), batch.rewarded[-1])


def lambda_returns(rewards: Tensor, values: Tensor, discount: float) -> Tensor:
    """Returns from the state before each row, given that row's reward and value."""
    steps = len(rewards)
    lag = torch.arange(steps, device=rewards.device)
    weights = ((discount * RETURN_MIX) ** (lag - lag[:, None])).triu()
    bootstrap = torch.where(lag < steps - 1, discount * (1 - RETURN_MIX), discount)[:, None]
    return weights @ (rewards + bootstrap * values)
