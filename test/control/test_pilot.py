import numpy as np
import pytest
import torch

from planet_ros import Agent
from planet_ros.control.pilot import Pilot
from planet_ros.planning.cem import Plan
from planet_ros.robot.observation import Observation
from planet_ros.robot.records import Kind
from support import tiny_config, untrained_weights

PIXELS = np.random.default_rng(0).integers(256, size=(6, 64, 64, 3), dtype=np.uint8)
FRAMES = [Observation(frame) for frame in PIXELS]


def pilot_with(config, seed=0):
    pilot = Pilot(config)
    pilot.switch(Agent.from_weights(untrained_weights(config, seed=seed)), 1)
    return pilot


def test_every_fifth_episode_from_the_first_has_no_noise():
    pilot = pilot_with(tiny_config({"control.noise": 0.01}))
    pilot.agent.plan = lambda deadline: Plan(torch.zeros(4, 1), torch.zeros(()), complete=True)
    clean = []
    for episode in range(11):
        pilot.begin(episode)
        clean.append(pilot.decide(FRAMES[0], [])[0][0] == 0)
    assert np.flatnonzero(clean).tolist() == [0, 5, 10]


def test_the_belief_follows_what_was_sent_also_over_a_missing_frame(config):
    pilot, agent = pilot_with(config), Agent.from_weights(untrained_weights(config))
    pilot.decide(FRAMES[0], [])
    pilot.decide(FRAMES[1], [np.array([0.5]), np.array([-0.25])])
    agent.observe(FRAMES[:1], np.float32([[0]]))
    agent.coast(np.float32([0.5]))
    agent.observe(FRAMES[1:2], np.float32([[-0.25]]))
    torch.testing.assert_close(pilot.agent.state, agent.state)


def test_after_a_swap_the_belief_is_the_one_that_the_new_model_would_have_had(config):
    swapped, throughout = pilot_with(config), pilot_with(config, seed=1)
    for number, frame in enumerate(FRAMES):
        if number == 4:
            swapped.switch(Agent.from_weights(untrained_weights(config, seed=1)), 2)
        for pilot in (swapped, throughout):
            pilot.decide(frame, [np.array([number / 10])])
    torch.testing.assert_close(swapped.agent.state, throughout.agent.state)


def test_a_nan_plan_is_a_stop(config, weights):
    weights.tensors["reward.6.bias"][:] = np.nan
    pilot = Pilot(config)
    pilot.switch(Agent.from_weights(weights), 1)
    command, kind = pilot.decide(FRAMES[0], [])
    assert (command.tolist(), kind) == ([0], Kind.STOP)


@pytest.mark.parametrize(
    ("task", "noise", "share", "expected"),
    [("a-b", 0.2, 0.2, 0.2), ("a-b", 0.2, 1, 1), ("a-b", 0, 1, 0), ("", 0.2, 1, 0)],
)
def test_random_bursts_come_only_in_a_simulations_noisy_episodes(task, noise, share, expected):
    pilot = pilot_with(
        tiny_config({"sim.task": task, "control.noise": noise, "sim.random_share": share})
    )
    pilot.agent.observe = lambda *_: None
    pilot.agent.plan = lambda deadline: Plan(torch.zeros(4, 1), torch.zeros(()), complete=True)
    pilot.begin(1)
    kinds = [pilot.decide(FRAMES[0], [])[1] for _ in range(8000)]
    assert kinds.count(Kind.RANDOM) / 8000 == pytest.approx(expected, rel=0.25)
