"""A camera that still sends, but nothing to drive by."""

import time
from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest
from sensor_msgs.msg import CompressedImage, Image

import planet_sim
from planet_ros.bags.find import find_bags
from planet_ros.config import build
from planet_ros.dataset.cache import read_episodes
from planet_ros.errors import PlanetError
from planet_ros.robot.images import decode
from planet_ros.store.model_file import ModelFile
from rig import until
from robots import BASE
from support import SHIPPED
from videos import number_of, numbered, packets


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


def test_a_view_unlike_all_that_the_model_has_learned_stops_the_robot(
    start, probe, robot, tmp_path
):
    """The model is the shipped one, and the camera shows its simulator."""
    with planet_sim.make("cartpole-swingup") as env:
        known = env.reset(seed=0)[0]
    shipped, said = ModelFile.read(SHIPPED), probe.figures("/controller")
    config = build(BASE | {"model.frame_aspect": 1})
    (path := tmp_path / "known.safetensors").write_bytes(replace(shipped, config=config).to_bytes())

    def showing(picture, gain=1.0):
        return lambda: np.random.default_rng().normal(gain * picture, 2).clip(0, 255).astype("u1")

    robot.picture = showing(known, 0.7)
    start({"run.model": path})
    for colour in [(25, 25, 25), (140, 30, 20), (190, 185, 170)]:  # the dark, a finger and a wall
        robot.moves()
        robot.picture = showing(np.full_like(known, colour))
        robot.is_stopped_and_then_left_alone()
        until(lambda: "is unlike all that the model" in said["text"] and said["state"] == "latched")
        probe.refusal("is unlike all")
        robot.picture = showing(known, 1.2)
        probe.activate()


def test_a_run_records_frames_that_a_larger_model_can_train_on(start, robot, config, tmp_path):
    fine = np.zeros((256, 256, 3), np.uint8)
    fine[:, ::4] = fine[:, 1::4] = 200  # stripes that 64 pixels cannot show
    robot.picture = lambda: fine + np.random.default_rng().integers(4, size=fine.shape, dtype="u1")
    launch = start()
    robot.wait_for(8)
    launch.interrupt()
    bag = find_bags(tmp_path / "run" / "bags")[0]
    small, large = (
        read_episodes(bag, build(BASE | {"model.frame_size": size}))[0][0].frames
        for size in (64, 128)
    )
    assert (small.shape[1:], large.shape[1:]) == ((64, 64, 3), (128, 128, 3))
    assert small.std() < 5 < 80 < large.std()
    with pytest.raises(PlanetError, match="128 pixels wide, and the model's 256"):
        read_episodes(bag, build(BASE | {"model.frame_size": 256}))


@pytest.mark.parametrize(
    "description", [BASE | {"camera.topic": "video", "camera.type": "CompressedImage"}]
)
def test_a_video_drives_and_one_with_no_key_frame_is_named(start, probe, robot):
    stream, sent = (
        list(packets(numbered(40))),
        probe.node.create_publisher(CompressedImage, "/video", 10),
    )
    playing = [cycle(stream[1:10])]
    probe.node.create_timer(
        1 / 30, lambda: sent.publish(CompressedImage(format="h264", data=next(playing[0])))
    )
    frames = probe.listen(Image, "/frame", lambda message: number_of(decode(message)))
    start(activate=False)
    probe.refusal("has not reached a key frame")
    playing[0] = cycle(stream)
    probe.activate()
    robot.wait_for(12)
    assert len(set(frames)) > 5
    assert set(frames) <= set(range(40))
