import random

import numpy as np
import pytest

from planet_ros.control.scheduler import TickScheduler


def ticks_with(camera_period, first_tick, seed):
    rng, scheduler = random.Random(seed), TickScheduler(0.08, 0.02)
    frames = [n * camera_period + rng.uniform(0, 0.002) for n in range(1000)]
    ticks, ages = [first_tick], []
    for _ in range(200):
        while frames[0] < ticks[-1]:
            scheduler.saw_frame(frames.pop(0))
        ages.append(ticks[-1] - scheduler.latest)
        ticks.append(scheduler.after(ticks[-1], now=ticks[-1]))
    return np.diff(ticks), np.array(ages)


@pytest.mark.parametrize("seed", range(10))
def test_from_any_phase_the_tick_settles_one_budget_after_the_frame(seed):
    intervals, ages = ticks_with(0.08 * (1 + (seed - 5) / 1000), 0.01 + seed * 0.008, seed)
    assert (np.abs(intervals - 0.08) > 0.002).sum() <= 1
    assert np.abs(ages[20:] - 0.02).max() < 0.004


def test_one_late_frame_does_not_move_the_phase():
    scheduler, tick = TickScheduler(0.08, 0.02), 0.02
    for number in range(20):
        scheduler.saw_frame(0.08 * number + 0.018 * (number == 10))
        assert tick == pytest.approx(0.08 * number + 0.02, abs=0.002)
        tick = scheduler.after(tick, now=tick)


@pytest.mark.parametrize("camera_period", [1 / 30, 0.075, 0.085])
def test_a_camera_at_another_rate_leaves_the_rate_alone(camera_period):
    assert ticks_with(camera_period, 0.02, 0)[0] == pytest.approx(0.08)


def test_a_stall_skips_ticks_and_keeps_the_phase():
    assert TickScheduler(0.08, 0.02).after(1.0, now=1.25) == pytest.approx(1.32)
