import time
from contextlib import closing

import numpy as np
import pytest
import torch

from planet_ros import Agent
from planet_ros.bags.messages import build_image
from planet_ros.config import build, flatten
from planet_ros.control.exploration import ExplorationPolicy
from planet_ros.control.imagination import Imagination
from planet_ros.control.pipeline import Arrival, ControlPipeline
from planet_ros.control.sensors import SensorCache
from planet_ros.control.state_machine import StateMachine
from planet_ros.model.world import WorldModel
from planet_ros.robot.limiter import Limiter
from planet_ros.store.model_file import ModelFile
from planet_sim import PixelTask
from support import SHIPPED, tiny_config


@pytest.fixture
def imagination():
    weights = ModelFile.read(SHIPPED)
    config = build(flatten(weights.config) | {"safety.max_change": [1000]})
    policy = ExplorationPolicy(config)
    policy.switch(Agent.from_weights(weights), 1)
    machine = StateMachine(config, SensorCache(config), Limiter(config), [], lambda _: None)
    machine.activate()
    with closing(Imagination(config, ControlPipeline(policy, machine, lambda *_: None))) as made:
        yield made


def tick(imagination, image):
    now = time.monotonic()
    imagination.pipeline.act(
        imagination.pipeline.think(Arrival(build_image(image, 0), {}, now, now, 0, False))
    )


def test_the_imagined_future_is_what_the_plan_brings(imagination):
    fields = imagination.buffer.fields
    fields["wants_picture"] = True
    with PixelTask(imagination.pipeline.sensors.config) as env:
        image, _ = env.reset(seed=0)
        for _ in range(8):  # well into the swing
            tick(imagination, seen := image)
            image = env.step(imagination.pipeline.step.command)[0]
        imagination.show()
        future = [image, *(env.step(command)[0] for command in fields["plan"][1:])]
    assert fields["plan"][0] == pytest.approx(imagination.pipeline.step.command)
    assert fields["picture_stamp"] == imagination.pipeline.step.stamp
    np.testing.assert_array_equal(imagination.cells[0], seen)
    truth = np.float32([seen, *future])
    errors = np.square(imagination.cells[1:, None] - truth).mean((2, 3, 4))
    assert np.abs(errors.argmin(1) - range(7)).max() <= 1
    assert 0 < fields["expected_return"] < 8 / (1 - 0.98)


def test_nothing_is_drawn_with_no_subscriber_or_no_time(imagination):
    fields = imagination.buffer.fields
    tick(imagination, np.full((64, 64, 3), 9, np.uint8))
    imagination.show()
    assert not fields["plan_stamp"]
    fields["wants_picture"] = True
    imagination.show(spare=imagination.cost)
    assert (bool(fields["plan_stamp"]), imagination.cells.any()) == (True, False)
    assert "lower control.budget" in imagination.problem


@pytest.mark.parametrize(("terminal", "steps"), [(False, 1 + 0.5 + 0.25 + 0.125), (True, 2)])
def test_the_expected_return_is_in_the_robots_units(terminal, steps):
    config = tiny_config({"model.discount": 0.5, "planner.terminal_value": terminal})
    model = WorldModel(config).requires_grad_(False)
    model.reward_offset, model.reward_scale = torch.tensor(-16.0), torch.tensor(1 / 8)
    model.reward[-1].weight.zero_()
    model.reward[-1].bias.fill_(0.5)  # which is -12
    model.critic.net[-1].bias.fill_(1 / model.critic.scale)  # and so for ever
    agent = Agent(model, config)
    assert agent.expected_return(agent.plan()) == pytest.approx(-12 * steps, rel=0.01)
