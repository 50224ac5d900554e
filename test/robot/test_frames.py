import numpy as np
import pytest

from planet_ros.agent import Agent
from planet_ros.errors import PlanetError
from planet_ros.robot.frames import Framing, to_frame
from planet_ros.robot.images import Picture
from support import SHIPPED, tiny_config

ORANGE = (250, 120, 10)


def framed(image, changes=None):
    return to_frame([Picture(image)], tiny_config(changes))


def test_a_wide_picture_keeps_its_sides_and_its_shape():
    image = np.zeros((360, 640, 3), np.uint8)
    image[:, :12] = image[:, -12:] = ORANGE
    frame, framing, large = framed(image)
    assert (frame.shape, large.shape, framing) == ((64, 112, 3), (128, 224, 3), Framing(True))
    assert (frame[:, [0, -1]] == ORANGE).all()
    assert framed(image, {"model.frame_size": 128}).frame.shape == (128, 224, 3)
    assert framed(image.swapaxes(0, 1).copy()).frame.shape == (112, 64, 3)


def test_any_picture_gives_a_frame_that_would_be_framed_the_same_again():
    random = np.random.default_rng(0)
    for _ in range(100):
        height, width = random.integers(1, 500, 2)
        size = {"model.frame_size": 8 * int(random.integers(4, 17))}
        frame, _, large = framed(np.full((height, width, 3), ORANGE, np.uint8), size)
        assert min(frame.shape[:2]) == size["model.frame_size"]
        assert (frame == ORANGE).all()
        assert (large is None) == (height * width <= frame[..., 0].size)
        assert framed(frame, size).frame.shape == frame.shape


def test_a_crop_is_what_the_model_sees():
    image = np.zeros((480, 640, 3), np.uint8)
    image[100:180, :160] = ORANGE
    frame = framed(image, {"camera.crop": [0, 100, 160, 80]}).frame
    assert frame.shape == (64, 128, 3)
    assert (frame == ORANGE).all()
    with pytest.raises(PlanetError, match="leaves the 640x480 image"):
        framed(image, {"camera.crop": [600, 0, 80, 80]})


def test_without_the_whole_picture_it_is_the_centred_square():
    image = np.zeros((480, 640, 3), np.uint8)
    image[:, 80:560] = ORANGE
    frame, framing, _ = framed(image, {"model.whole_picture": False})
    assert (frame.shape, framing) == ((64, 64, 3), Framing(False))
    assert (frame == ORANGE).all()


def test_further_cameras_take_the_main_ones_shape_and_depth_is_marked():
    config = tiny_config({"extra_cameras.wrist.topic": "wrist"})
    main, wrist = np.zeros((240, 320, 3), np.uint8), np.full((40, 40, 3), 9, np.uint8)
    frame, framing, large = to_frame([Picture(main), Picture(wrist, depth=True)], config)
    assert (frame.shape, large.shape) == ((128, 88, 3), (256, 176, 3))
    assert (frame[64:] == 9).all()
    assert Framing.unpack(framing.pack()) == Framing(True, (1,))


def test_a_picture_of_another_shape_than_the_models_is_cut_and_not_stretched():
    image = np.zeros((360, 640, 3), np.uint8)
    image[:, 72:568] = ORANGE
    assert (framed(image, {"model.frame_aspect": 1.375}).frame == ORANGE).all()
    assert not framed(image, {"model.frame_aspect": 1.75}).frame[:, 0].any()
    assert Agent.load(SHIPPED).act(np.zeros((90, 160, 3), np.uint8)).shape == (1,)
