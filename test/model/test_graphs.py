"""A recorded plan or update does what the plain one does. All of these need a GPU."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from planet_ros import Agent
from planet_ros.config import build, flatten
from planet_ros.learning.trainer import Trainer
from planet_ros.model.losses import Batch
from planet_ros.model.world import WorldModel
from support import SHIPPED, tiny_config

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
EXACT = {"training.precision": "fp32", "training.adam_epsilon": 1e-3}


def random_batch(config):
    batch = Batch.blank(config, config.training.batch)
    batch.frames.random_()
    batch.actions.uniform_(-1, 1)
    batch.rewards.uniform_()
    return batch


def trainer_for(config):
    torch.manual_seed(0)
    model = WorldModel(config)
    model.reward_scale.fill_(1)
    return Trainer(model, config)


def assert_same_state(one, other):
    ours, theirs = one.to_arrays(), other.to_arrays()
    assert ours.keys() == theirs.keys()
    for name in ours:
        np.testing.assert_allclose(ours[name], theirs[name], 0.02, 2e-4, err_msg=name)


def test_a_replay_plans_as_the_cpu_does_from_each_new_belief():
    small = Agent.load(SHIPPED)
    config = build(flatten(small.config) | {"planner.candidates": 1000, "planner.elites": 100})
    fast, plain = (Agent(small.model, config, tuned=tuned) for tuned in (True, False))
    assert fast.graphs.recordings
    values = []
    for _ in range(5):
        fast.state = plain.state = small.model.rssm.split(torch.randn_like(fast.state.features))
        values.append([float(agent.plan().value) for agent in (fast, plain)])
    ours, theirs = np.transpose(values)
    assert np.abs(ours - theirs).max() < 0.2 * np.ptp(theirs)


def test_each_replay_draws_new_noise_and_a_seed_repeats_it():
    agent, plans = Agent.untrained("paper", 6), []
    for seed in (1, None, 1):
        if seed:
            agent.generator.manual_seed(seed)
        plans.append(agent.plan().actions)
    assert [torch.equal(plans[0], plan) for plan in plans] == [True, False, True]


def test_swaps_disturb_no_plan_and_leak_no_memory():
    agent, used = Agent.untrained("paper", 6), []

    def swap():
        for _ in range(16):
            Agent(agent.model, agent.config).plan()
            used.append(torch.cuda.memory_reserved())

    def plan():
        agent.generator.manual_seed(0)
        return agent.plan().actions

    first = plan()
    with ThreadPoolExecutor() as pool:
        swaps = pool.submit(swap)
        while not swaps.done():
            assert torch.equal(plan(), first)
        swaps.result()
    assert max(used[5:]) <= max(used[:5]) + 2**26


def test_recorded_updates_follow_all_that_changes_between_them():
    config = tiny_config(EXACT)
    recorded, plain = trainer_for(config), trainer_for(config)
    plain.graphs.enabled = False
    for step in range(1, 9):
        batch, results = random_batch(config), []
        for trainer in (recorded, plain):
            trainer.spread, trainer.externally_driven = 1 / step, max(0, step - 3) / 5
            trainer.normalise("reward_offset", step / 10)
            results.append(trainer.update(batch, share=1 if step % 2 else 0.9))
        assert results[0][0] == pytest.approx(results[1][0], rel=0.01, abs=1e-4)
        torch.testing.assert_close(results[0][1], results[1][1], atol=0.01, rtol=0)
    assert len(recorded.graphs.recordings) == 3
    assert_same_state(recorded, plain)


def test_a_gpu_goes_on_from_its_checkpoint_and_so_does_a_cpu():
    config = tiny_config(EXACT)
    first, batch = trainer_for(config), random_batch(config)
    for _ in range(3):
        first.update(batch)
    arrays, images = first.to_arrays(), []
    for device in ("cpu", "auto"):
        chosen = tiny_config(EXACT | {"training.device": device})
        second = Trainer(WorldModel.from_arrays(chosen, arrays), chosen)
        second.restore(arrays, first.updates)
        images.append([second.update(batch)[0]["image"] for _ in range(3)])
    expected = [first.update(batch)[0]["image"] for _ in range(3)]
    assert images == [pytest.approx(expected, rel=0.02)] * 2
    assert_same_state(first, second)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_it_learns_in_bf16_and_a_batch_that_is_not_finite_changes_nothing(preset):
    config = tiny_config({"preset": preset})
    trainer, batch = trainer_for(config), random_batch(config)
    batch.frames.fill_(200)
    first, *_, last = (trainer.update(batch)[0]["image"] for _ in range(40))
    before = copy.deepcopy(trainer.to_arrays())
    batch.rewards.fill_(torch.nan)
    trainer.update(batch)
    assert (trainer.device.type, last < first / 2) == ("cuda", True)
    np.testing.assert_equal(trainer.to_arrays(), before)
