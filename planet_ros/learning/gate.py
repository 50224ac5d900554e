"""Decides whether a candidate may replace the best accepted model."""

import math
from typing import NamedTuple

import torch

from planet_ros.agent import Agent
from planet_ros.config import Config
from planet_ros.model.losses import Batch
from planet_ros.model.rssm import State
from planet_ros.model.shard import WHOLE
from planet_ros.model.world import WorldModel

CONTEXT, AHEAD = 5, 8  # frames seen, then steps predicted
WINDOWS, PLANS = 48, 12
REWARD_FLOOR = 1e-3  # scaled reward errors this small count as equal
CLEARLY_BETTER = 0.8  # error ratio below which the best model is no fit judge of plans


class Verdict(NamedTuple):
    refusal: str  # empty if accepted
    image_error: float  # open loop, mean square, pixels in [0, 1]
    reward_error: float  # open loop, mean square, in scaled rewards
    error_ratio: float = 0.0  # of both errors to the best model's, geometric mean
    plan_quality: float = 1.0


@torch.inference_mode()
def judge(
    candidate: WorldModel,
    best: WorldModel | None,
    held: Batch,
    config: Config,
    skip_plan_check: bool = False,
) -> Verdict:
    """`held` is chunks of CONTEXT + AHEAD steps that neither model has trained on.

    With no `best`, it must not lose to a model that has learned nothing. Skip the check of its
    plans while the best is young: that would refuse all that differ from its own, and then go on
    collecting the data that suits it.
    """
    errors = prediction_errors(candidate, held)
    finite = all(value.isfinite().all() for value in candidate.state_dict().values())
    if not finite or not math.isfinite(sum(errors)):
        return Verdict("it is not finite", *errors)
    rival = "the best model's"
    if best is None:
        best, rival, skip_plan_check = untrained_like(candidate, config), "an untrained one's", True
    image, reward = prediction_errors(best, held, float(candidate.reward_scale))
    ratio = math.sqrt(
        (errors[0] + 1e-9) / (image + 1e-9) * (errors[1] + REWARD_FLOOR) / (reward + REWARD_FLOOR)
    )
    quality = (
        plan_quality(candidate, best, held, config)
        if config.reward.given and not skip_plan_check
        else 1.0
    )
    refusal = ""
    if ratio > config.gate.error_ratio:
        refusal = f"its held-out error is {ratio:.2f} times {rival}"
    elif not quality >= config.gate.plan_quality and ratio > CLEARLY_BETTER:
        refusal = f"its plans score {quality:.2f}, where random is 0 and the best model's are 1"
    return Verdict(refusal, *errors, ratio, quality)


def untrained_like(model: WorldModel, config: Config) -> WorldModel:
    """New weights, with the model's normalisation."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        blank = WorldModel(config).requires_grad_(False)
    blank.mess = model.mess
    blank.load_state_dict(dict(model.named_buffers()), strict=False)
    return blank


def context_of(held: Batch) -> int:
    """Frames to see first: fewer than usual if every held-out episode is very short."""
    return min(CONTEXT, int(held.valid.sum(0).max()) - 1)


@torch.inference_mode()
def prediction_errors(model: WorldModel, held: Batch, scale: float = 0) -> tuple[float, float]:
    """Two models compare only in one `scale` of the rewards. By default it is the model's own."""
    context = context_of(held)
    frames, rewards = model.predict(held.frames[:context], held.readings[:context], held.actions)
    pixels = ((frames.float() - held.frames[context:]) / 255).square().mean((2, 3, 4))
    scaled = ((rewards - held.rewards[context:]).double() * (scale or model.reward_scale)).square()
    valid, rewarded = held.valid[context:], held.rewarded[context:]
    return float(WHOLE.mean(pixels, valid)), float(WHOLE.mean(scaled, rewarded))


def plan_quality(candidate: WorldModel, best: WorldModel, held: Batch, config: Config) -> float:
    """What the candidate's plans earn when the best model imagines them.

    Prediction error cannot show a collapsed actor or critic, and this does. It is scaled so that
    random plans score 0, and the best model's own score 1.
    """
    context = context_of(held)
    frames, readings, actions = (each[:context, :PLANS] for each in held[:3])
    agents = [Agent(model, config, seed) for seed, model in enumerate((candidate, best))]
    beliefs = [
        model.infer(model.rssm.initial(frames.shape[1]), frames, readings, actions)[0]
        for model in (candidate, best)
    ]
    referee = agents[1]
    totals = torch.zeros(3)
    for window in range(frames.shape[1]):
        plans = referee.planner.noise().clamp(referee.planner.low, referee.planner.high)
        for column, (agent, states) in enumerate(zip(agents, beliefs, strict=True)):
            agent.reset()
            agent.state = State(states.belief[-1:, window], states.latent[-1:, window])
            plans[:, column] = agent.plan().actions
        returns = referee.rollout(referee.state.features, plans).cpu()
        totals += torch.stack([returns[0], returns[1], returns[2:].nanmean()])
    theirs, ours, random = (totals / frames.shape[1]).tolist()
    # Where the best model sees little to gain, as before any sparse reward, all plans are equal.
    return 1 - (ours - theirs) / max(ours - random, 0.01 * config.planner.horizon)
