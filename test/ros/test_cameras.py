"""A camera that still sends, but nothing to drive by."""

import time

import numpy as np

from rig import until
from robots import BASE


def noisy(height=96):
    return np.random.default_rng().integers(90, 100, (height, 128, 3), np.uint8)


def test_a_frozen_black_or_resized_picture_stops_the_robot(start, probe, robot):
    said, robot.picture = probe.figures("/controller"), noisy
    robot.stamp = lambda: time.time_ns() // 1000
    start()
    for picture, cause in [
        (noisy(), "is frozen on one picture"),
        (noisy() // 16, "it is black"),
        (noisy(48), "changed from 128x96 to 128x48"),
    ]:
        robot.moves()
        robot.picture = lambda picture=picture: picture
        robot.is_stopped_and_then_left_alone()
        until(lambda cause=cause: cause in said["text"] and said["state"] == "latched")
        robot.picture = noisy
        probe.activate()


def test_a_simulators_still_scene_is_no_fault(start, probe, robot):
    scene, said = np.full((96, 128, 3), 99, np.uint8), probe.figures("/controller")
    scene[20:40, 30:60] = 255
    robot.picture = lambda: scene
    start({"control.noise": 1.0})
    robot.wait_for(4 * BASE["rate"])
    assert (said["state"], said["stops"]) == ("driving", "0")


def test_frames_that_come_later_and_later_stop_the_robot_but_an_offset_does_not(
    start, probe, robot
):
    said = probe.figures("/controller")
    robot.stamp = lambda: round(1e6 * (time.time() - 3600))
    start()
    robot.wait_for(10)
    assert said["stops"] == "0"
    began = time.time()
    robot.stamp = lambda: round(1e6 * ((time.time() + began) / 2 - 3600))
    robot.is_stopped_and_then_left_alone()
    until(lambda: "image_raw arrives later and later" in said["text"])
