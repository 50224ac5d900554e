"""Which readings of a free arm a first command may rest on."""

import math

import numpy as np
import pytest

from planet_ros.config import build
from planet_ros.robot.joints import JointTracker

ARM = {"command.fields": ["elbow"], "command.low": [-7], "command.high": [7]}
ARM |= {"command.mode": "position", "command.speed": [0.5]}


def trusted(*stretches):
    """Every position that was trusted, for readings given as (seconds, value) at 50 Hz."""
    tracker, found = JointTracker(build(ARM).command, 10), set()
    values = [value for seconds, value in stretches for _ in range(round(50 * seconds))]
    for count, value in enumerate(values):
        tracker.add(count / 50, np.array([value]), np.array([np.nan]), commanding=False)
        if (measured := tracker.measured(count / 50)) is not None:
            found.add(measured[0])
    return found


@pytest.mark.parametrize(
    ("stretches", "expected"),
    [
        ([(0.5, 0.0), (2, -2.0)], {-2}),  # a driver that says zero until it has read the joint
        ([(2, -2.0), (0.5, 1.0), (2, -2.0)], {-2}),
        ([(2, -2.0), (0.9, math.nan), (0.5, -1.8), (0.9, math.nan)], {-2}),
        ([(2, -2.0), (9, 0.0)], {-2}),
        ([(2, -2.0), (9, math.tau - 2)], {-2}),
        ([(9, 3e38)], set()),
        ([(2, -2.0), (2, 1.0)], {-2, 1}),  # a simulator's reset
    ],
)
def test_only_steady_and_plausible_readings_are_trusted(stretches, expected):
    assert trusted(*stretches) == expected
