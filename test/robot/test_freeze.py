"""On the rover's own pictures, which have no noise, and on the same with a sensor's noise."""

import copy
from contextlib import closing

import numpy as np
import pytest

from planet_ros.robot.freeze import FreezeDetector
from planet_sim.rover.world import HIGH, Rover

LOOK = 0.1  # seconds


def drive(seed, commands, noise=0):
    """The detector after each look, with the picture."""
    detector, random = FreezeDetector(2), np.random.default_rng(seed)
    with closing(Rover()) as rover:
        rover.reset(seed, 0)
        for count, command in enumerate(commands):
            rover.drive(*command)
            rover.advance()
            rover.advance()
            image = rover.render()
            image = image + random.integers(noise + 1, size=image.shape, dtype=np.uint8)
            detector.add(count * LOOK, image, LOOK * np.divide(command, HIGH))
            yield detector, image


def notices_a_freeze(detector, image, command):
    detector, began = copy.deepcopy(detector), detector.changed_at
    for count in range(1, 13):
        detector.add(began + count * LOOK, image, LOOK * np.divide(command, HIGH))
    return detector.frozen


@pytest.mark.parametrize("seed", [50, 51])
def test_rests_and_walls_are_no_freeze(seed):
    commands = [(0, 0)] * 15 + [(0, 1.2)] * 10 + [(0, 0)] * 15 + [(0.5, 0)] * 130 + [(0, 0)] * 15
    looks = [(each.frozen, each.changed_at) for each, _ in drive(seed, commands)]
    assert not any(frozen for frozen, _ in looks)
    assert looks[169][1] < 16.9  # so it did stand at a wall, with its wheels turning


@pytest.mark.parametrize(("command", "noise"), [((0.2, 0), 0), ((0, -0.5), 0), ((0, 0), 3)])
def test_a_freeze_is_noticed_under_way_and_with_noise_even_at_rest(command, noise):
    *_, (detector, image) = drive(52, [command] * 10, noise)
    assert notices_a_freeze(detector, image, command)


@pytest.mark.parametrize("noise", [0, 6])
def test_a_picture_that_never_changed_is_frozen_only_if_it_has_a_sensors_grain(noise):
    ((detector, image),) = drive(53, [(0, 0)], noise)
    assert notices_a_freeze(detector, image, (0.3, 0)) == bool(noise)
