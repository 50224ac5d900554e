"""The loop's answer to faults of its own, which no message from outside can cause."""

import threading
import time

import numpy as np
import pytest

from planet_ros import Agent
from planet_ros.control.driver import Arrival, Driver
from planet_ros.control.inputs import Inputs
from planet_ros.control.pilot import Pilot
from planet_ros.control.realtime import RealTime
from planet_ros.data.messages import build_image
from support import tiny_config, untrained_weights

IMAGE = build_image(np.zeros((8, 8, 3), np.uint8), 0)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("fault", ["NaN", "overdue", "dead"])
def test_the_robot_is_stopped_for_a_bounded_time(fault):
    safety = {"safety.watchdog": 0, "safety.stop_seconds": 0.15, "control.noise": 0.1}
    config = tiny_config(safety | {"rate": 20, "control.clean_every": 0})
    pilot, sent, release = Pilot(config), [], threading.Event()
    pilot.switch(Agent.from_weights(untrained_weights(config)), 1)
    driver = Driver(config, pilot, Inputs(config), lambda x: sent.append(x[0]), lambda *_: None)
    loop = RealTime(config, driver, lambda: None, lambda _: None, lambda: None)

    def feed(condition):
        end = time.monotonic() + 30
        while not condition():
            now = time.monotonic()
            assert now < end
            loop.put(Arrival(IMAGE, {}, now, now, 0, False))
            time.sleep(0.01)

    try:
        feed(lambda: sent and sent[-1])
        if fault == "NaN":
            pilot.agent.rollout.weights.fill_(np.nan)
        else:
            pilot.agent.plan = lambda _: release.wait() if fault == "overdue" else 1 / 0
        feed(lambda: sent[-1] == 0 and not loop.stop_until)
        count, later = len(sent), time.monotonic() + 0.8
        feed(lambda: time.monotonic() > later)
        assert len(sent) == count
        assert ("planning thread died" in loop.fault) == (fault == "dead")
    finally:
        release.set()
        loop.close()
