"""The fast paths change no result."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from planet_ros import Agent
from planet_ros.model import losses
from planet_ros.model.shard import WHOLE
from planet_ros.model.world import WorldModel
from planet_ros.planning.cem import CEM
from planet_ros.planning.rollout import Rollout
from support import SHIPPED, tiny_config

TOLERANCE = 0.02  # of the largest return


def batch_for(config, device):
    blank = losses.Batch.blank(config, config.training.batch)
    return losses.Batch(*(column.to(device) for column in blank))


@pytest.mark.parametrize("make", [lambda: Agent.load(SHIPPED), lambda: Agent.untrained("paper", 6)])
def test_predicted_returns_agree_with_plain_fp32(make):
    agent = make()
    agent.act(np.full((64, 64, 3), 90, np.uint8))
    actions = agent.planner.noise().clamp(-1, 1).cpu()
    with torch.inference_mode():
        fast, plain = (
            Rollout(agent.model, agent.config, torch.Generator().manual_seed(0), tuned)(
                agent.state.features, actions
            )
            for tuned in (True, False)
        )
    assert (fast - plain).abs().max() < TOLERANCE * plain.abs().max()


def test_a_swap_does_not_recompile():
    Agent.untrained("paper", 6).plan()
    with torch.compiler.set_stance("fail_on_recompile"):
        assert Agent.untrained("paper", 6).plan().complete


def test_with_avx2_alone_and_no_compiler_it_plans_in_fp32(tmp_path):
    script = (
        "from planet_ros import Agent; agent = Agent.untrained('paper', 6);"
        "print(agent.rollout.dtype, bool(agent.plan(deadline=0).value.isfinite()))"
    )
    limits = {
        "ONEDNN_MAX_CPU_ISA": "AVX2",
        "CXX": "/no/compiler",
        "CUDA_VISIBLE_DEVICES": "",
        "TORCHINDUCTOR_CACHE_DIR": str(tmp_path),
    }
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, env=os.environ | limits, capture_output=True, text=True)
    assert result.stdout == "torch.float32 True\n", result.stderr
    assert "cannot compile" in result.stderr


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_plans_and_losses_stay_on_their_device(preset, monkeypatch):
    """The meta device fails on a stray CPU tensor or a read of a value, as a CUDA graph would."""
    config, generator = (
        tiny_config({"preset": preset}),
        SimpleNamespace(device=torch.device("meta")),
    )
    model = WorldModel(config).to("meta")
    randn = torch.randn
    monkeypatch.setattr(
        torch, "randn", lambda shape, generator, device: randn(shape, device=device)
    )
    batch = batch_for(config, "meta")
    rollout = Rollout(model, config, generator)
    plan = CEM(config.planner, torch.ones(2, 1), generator).plan(
        lambda *inputs: rollout(batch.start[:1], *inputs)
    )
    loss = losses.world_loss(model, batch, config.training, WHOLE)[0]
    if model.actor:
        networks = (model, model.actor, model.critic)
        loss = loss + losses.behaviour_loss(*networks, batch.start, 3, WHOLE, 1)[0]
    assert {plan.actions.device.type, loss.device.type} == {"meta"}
