"""The loop's answer to faults of its own, which no message from outside can cause."""

import threading
import time

import numpy as np
import pytest

from planet_ros import Agent
from planet_ros.bags.messages import build_image
from planet_ros.control.checks import Reports, safety_checks
from planet_ros.control.estop import EStop
from planet_ros.control.exploration import ExplorationPolicy
from planet_ros.control.loop import ControlLoop, Hooks
from planet_ros.control.pipeline import ControlPipeline
from planet_ros.control.sensors import SensorCache
from planet_ros.control.state_machine import State, StateMachine
from planet_ros.robot.limiter import Limiter
from support import tiny_config, untrained_weights

IMAGE = build_image(np.full((8, 8, 3), 99, np.uint8), 0)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("fault", ["NaN", "overdue", "dead"])
def test_the_robot_is_stopped_for_a_bounded_time(fault):
    safety = {"safety.watchdog": 0, "safety.stop_seconds": 0.15, "control.noise": 0.1}
    config = tiny_config(safety | {"rate": 20, "control.clean_every": 0})
    policy, sent, release = ExplorationPolicy(config), [], threading.Event()
    policy.switch(Agent.from_weights(untrained_weights(config)), 1)
    sensors, limiter, reports = SensorCache(config), Limiter(config), Reports()
    checks = safety_checks(sensors, EStop("/estop", ""), limiter, reports)
    machine = StateMachine(
        config, sensors, limiter, checks, lambda command: sent.append(command[0])
    )
    loop = ControlLoop(ControlPipeline(policy, machine, lambda *_: None), reports, Hooks())

    def feed(condition):
        end = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < end
            sensors.add(config.camera.topic, IMAGE)
            loop.put(IMAGE)
            time.sleep(0.01)

    try:
        feed(lambda: not loop.activate())
        feed(lambda: sent and sent[-1])
        if fault == "NaN":
            policy.agent.rollout.terms[0].weights.fill_(np.nan)
        else:
            policy.agent.plan = lambda *_: release.wait() if fault == "overdue" else 1 / 0
        feed(lambda: sent[-1] == 0 and machine.state is not State.STOPPING)
        count, later = len(sent), time.monotonic() + 0.8
        feed(lambda: time.monotonic() > later)
        assert len(sent) == count
        causes = {"NaN": "plan is NaN", "overdue": "no new plan", "dead": "plan thread died"}
        assert causes[fault] in machine.cause
        assert machine.state is State.LATCHED or fault != "dead"
    finally:
        release.set()
        loop.close()
