import numpy as np
import pytest
import torch

from planet_ros import Agent
from planet_ros.control.exploration import ExplorationPolicy
from planet_ros.planning.cem import Plan
from planet_ros.robot.observation import Observation
from planet_ros.robot.records import CommandSource
from support import tiny_config, untrained_weights

PIXELS = np.random.default_rng(0).integers(256, size=(6, 64, 64, 3), dtype=np.uint8)
FRAMES = [Observation(frame) for frame in PIXELS]


def policy_with(config, seed=0):
    policy = ExplorationPolicy(config)
    policy.switch(Agent.from_weights(untrained_weights(config, seed=seed)), 1)
    return policy


def test_every_fifth_episode_from_the_first_has_no_noise():
    policy = policy_with(tiny_config({"control.noise": 0.01}))
    policy.agent.plan = lambda *_: Plan(torch.zeros(4, 1), torch.zeros(()), complete=True)
    clean = []
    for episode in range(11):
        policy.begin(episode)
        clean.append(policy.decide(FRAMES[0], [])[0][0] == 0)
    assert np.flatnonzero(clean).tolist() == [0, 5, 10]


def test_the_belief_follows_what_was_sent_also_over_a_missing_frame(config):
    policy, agent = policy_with(config), Agent.from_weights(untrained_weights(config))
    policy.decide(FRAMES[0], [])
    policy.decide(FRAMES[1], [np.array([0.5]), np.array([-0.25])])
    agent.observe(FRAMES[:1], np.float32([[0]]))
    agent.coast(np.float32([0.5]))
    agent.observe(FRAMES[1:2], np.float32([[-0.25]]))
    torch.testing.assert_close(policy.agent.state, agent.state)


def test_after_a_swap_the_belief_is_the_one_that_the_new_model_would_have_had(config):
    swapped, throughout = policy_with(config), policy_with(config, seed=1)
    for number, frame in enumerate(FRAMES):
        if number == 4:
            swapped.switch(Agent.from_weights(untrained_weights(config, seed=1)), 2)
        for policy in (swapped, throughout):
            policy.decide(frame, [np.array([number / 10])])
    torch.testing.assert_close(swapped.agent.state, throughout.agent.state)


def test_a_nan_plan_is_a_stop(config, weights):
    weights.tensors["reward.6.bias"][:] = np.nan
    policy = ExplorationPolicy(config)
    policy.switch(Agent.from_weights(weights), 1)
    command, kind = policy.decide(FRAMES[0], [])
    assert (command.tolist(), kind) == ([0], CommandSource.STOP)


@pytest.mark.parametrize(
    ("task", "noise", "share", "expected"),
    [("a-b", 0.2, 0.2, 0.2), ("a-b", 0.2, 1, 1), ("a-b", 0, 1, 0), ("", 0.2, 1, 0)],
)
def test_random_bursts_come_only_in_a_simulations_noisy_episodes(task, noise, share, expected):
    policy = policy_with(
        tiny_config({"sim.task": task, "control.noise": noise, "sim.random_share": share})
    )
    policy.agent.observe = lambda *_: None
    policy.agent.plan = lambda *_: Plan(torch.zeros(4, 1), torch.zeros(()), complete=True)
    policy.begin(1)
    kinds = [policy.decide(FRAMES[0], [])[1] for _ in range(8000)]
    assert kinds.count(CommandSource.RANDOM) / 8000 == pytest.approx(expected, rel=0.25)
