import random

import pytest

from planet_ros.control.sensors import DelayMeter

STAMPS = {
    "zero": lambda now: 0,
    "stuck": lambda now: 7,
    "an hour off": lambda now: now + 3600,
    "counted at 30 Hz, sent at 29.97": lambda now: 0.999 * now,
    "set back": lambda now: now - 50 * (now > 1100),
    "whole seconds": int,
}


def worst_delay(stamp):
    meter, rng, worst = DelayMeter(), random.Random(0), 0
    for count in range(20_000):
        now = 1000 + count / 30
        meter.add(now + rng.uniform(0, 0.02), stamp(now))
        worst = max(worst, meter.delay)
    return worst


@pytest.mark.parametrize("name", STAMPS)
def test_odd_stamps_are_no_delay(name):
    assert worst_delay(STAMPS[name]) < 0.06


def test_a_queue_that_grows_slowly_is():
    assert worst_delay(lambda now: 0.99 * now) > 5
