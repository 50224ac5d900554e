import os
import struct
import sys
import sysconfig
import zlib
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import pytest

from planet_ros.bags.find import find_bags
from planet_ros.bags.messages import IMAGES, typestore
from planet_ros.config.robot import Camera
from planet_ros.errors import PlanetError
from planet_ros.robot.images import ENCODINGS, decode, read_picture

# The venv's, as a sourced ROS puts its own first, which does not import under NumPy 2.
with patch.object(sys, "path", [sysconfig.get_path("purelib"), *sys.path]):
    from cv_bridge import CvBridge

TYPES = typestore().types
HEADER = TYPES["std_msgs/msg/Header"](TYPES["builtin_interfaces/msg/Time"](0, 0), "")
RGB = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)
ORANGE = (250, 120, 10)


def raw(pixels, encoding, pad=0, height=None):
    rows = np.ascontiguousarray(pixels).view(np.uint8).reshape(len(pixels), -1)
    rows = np.pad(rows, ((0, 0), (0, pad)), constant_values=99)
    big = int(pixels.dtype.byteorder == ">" or pixels.itemsize == 1)  # some drivers flag 8 bits
    data = np.concatenate([rows.ravel(), np.zeros(pad, np.uint8)])
    size = (height or len(pixels), pixels.shape[1])
    return TYPES["sensor_msgs/msg/Image"](HEADER, *size, encoding, big, rows.shape[1], data)


def compressed(data, form=""):
    return TYPES["sensor_msgs/msg/CompressedImage"](HEADER, form, np.frombuffer(data, np.uint8))


@pytest.mark.parametrize("pad", [0, 1, 7])
@pytest.mark.parametrize(
    ("encoding", "pixels"),
    [
        ("rgb8", RGB),
        ("bgr8", RGB[..., ::-1]),
        ("8UC3", RGB[..., ::-1]),
        ("rgba8", RGB[..., [0, 1, 2, 0]]),
        ("bgra8", RGB[..., [2, 1, 0, 0]]),
        ("rgb16", RGB.astype("<u2") * 257),
        ("bgr16", (RGB[..., ::-1].astype("u2") * 257 + (RGB[..., ::-1] < 9)).astype(">u2")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_colour_encodings(encoding, pixels, pad):
    np.testing.assert_array_equal(decode(raw(pixels, encoding, pad)), RGB)


@pytest.mark.parametrize("encoding", ["mono8", "8UC1", "mono16"])
def test_grey(encoding):
    pixels = RGB[..., 0].astype("u2") * 257 if encoding == "mono16" else RGB[..., 0]
    np.testing.assert_array_equal(decode(raw(pixels, encoding, 3)), RGB[..., [0, 0, 0]])


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_red_stays_red(pattern, bits):
    cell = np.reshape([ORANGE["rgb".index(colour)] for colour in pattern], (2, 2))
    pixels = np.tile(cell * (257 if bits == 16 else 1), (4, 4)).astype(f"u{bits // 8}")
    assert (decode(raw(pixels, f"bayer_{pattern}{bits}", 1)) == ORANGE).all()


@pytest.mark.parametrize("encoding", ["uyvy", "yuv422", "yuyv", "yuv422_yuy2", "nv12", "nv21"])
def test_yuv(encoding):
    y, u, v = 142, 60, 193  # of ORANGE, by BT.601
    if encoding.startswith("nv"):
        chroma = np.tile([u, v] if encoding == "nv12" else [v, u], (2, 2))
        message = raw(np.vstack([np.full((4, 4), y), chroma]).astype(np.uint8), encoding, 2, 4)
    else:
        pair = [[y, u], [y, v]] if "yuy" in encoding else [[u, y], [v, y]]
        message = raw(np.tile(np.array(pair, np.uint8), (4, 2, 1)), encoding, 2)
    assert np.abs(decode(message).astype(int) - ORANGE).max() <= 2


@pytest.mark.parametrize("form", ["", "jpeg", "bgr8; png compressed bgr8"])
def test_compressed_images_are_known_by_content(form):
    data = cv2.imencode(".png", RGB[..., ::-1])[1].tobytes()
    np.testing.assert_array_equal(decode(compressed(data, form)), RGB)


def test_bad_frames_are_refused_with_their_sizes():
    short, empty, huge = (raw(RGB, "rgb8") for _ in range(3))
    short.data, empty.width, huge.width = short.data[:-1], 0, 2**30
    for message, words in [
        (short, "8x6 'rgb8' image needs 6 rows of 24 bytes, but has 143"),
        (empty, "0x6"),
        (huge, "must have 1 to"),
        (raw(RGB, "rbg8"), "did you mean"),
        (compressed(b""), "not a whole JPEG, PNG or TIFF"),
        (compressed(cv2.imencode(".png", RGB)[1].tobytes()[:60]), "not a whole JPEG, PNG or TIFF"),
    ]:
        with pytest.raises(PlanetError, match=words):
            decode(message)


METRES = np.array([[0.5, 1.0, 2.0, 3.0], [9.0, 0.0, np.nan, np.inf]])
GREYS = [[0, 0, 128, 255], [255, 255, 255, 255]]  # over 1 m to 3 m
MILLIMETRES = np.nan_to_num(1000 * METRES, posinf=0).astype("<u2")


def png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


def inverse_depth():
    with np.errstate(divide="ignore"):
        stored = np.nan_to_num(20_000 / METRES + 100, posinf=0).round() * np.isfinite(METRES)
    return struct.pack("<iff", 0, 20_000, 100) + png(stored.astype("u2"))


@pytest.mark.parametrize(
    "message",
    [
        raw(MILLIMETRES, "16UC1", 3),
        raw(MILLIMETRES.astype(">u2"), "16UC1"),
        raw(METRES.astype("<f4"), "32FC1", 1),
        raw(METRES.astype(">f4"), "32FC1"),
        compressed(png(MILLIMETRES), "16UC1; png compressed "),
        compressed(bytes(12) + png(MILLIMETRES), "16UC1; compressedDepth"),
        compressed(inverse_depth(), "32FC1; compressedDepth png"),
    ],
)
def test_depth_has_one_fixed_range_and_invalid_pixels_are_far(message):
    assert np.abs(decode(message, (1, 3)) - np.array(GREYS)[..., None]).max() <= 1


def test_a_compressed_image_keeps_its_bits_and_its_bayer_pattern():
    grey = RGB[..., 0].astype("u2") * 257
    np.testing.assert_array_equal(decode(compressed(png(grey), "mono16")), RGB[..., [0, 0, 0]])
    mosaic = np.tile(np.uint8([[250, 120], [120, 10]]), (4, 4))
    assert (decode(compressed(png(mosaic), "bayer_rggb8; png compressed ")) == ORANGE).all()


@pytest.mark.parametrize("side", [9000, 60_000])
def test_rvl_and_a_small_file_that_claims_a_huge_picture_are_refused(side):
    with pytest.raises(PlanetError, match=r"rvl.*set the driver's compressedDepth format to png"):
        decode(compressed(bytes(40), "16UC1; compressedDepth rvl"))
    data = bytearray(png(RGB))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(PlanetError, match="must have 1 to 67108864 pixels"):
        decode(compressed(bytes(data)))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_padding_never_changes_a_picture(encoding):
    size, channels, _ = ENCODINGS[encoding]
    random = np.random.default_rng(zlib.crc32(encoding.encode()))
    for _ in range(10):
        height, width = 2 * random.integers(2, 9, 2)
        rows = height * 3 // 2 if encoding.startswith("nv") else height
        pixels = random.integers(256, size=(rows, width, channels)).astype(f"u{size}")
        padded = raw(pixels, encoding, random.integers(1, 20), height)
        np.testing.assert_array_equal(decode(padded), decode(raw(pixels, encoding, 0, height)))


@pytest.mark.parametrize(
    "encoding",
    ["rgb8", "bgr8", "rgba8", "bgra8", "mono8", "8UC1", "8UC3", "mono16", "rgb16", "bgr16"],
)
def test_the_pixels_are_cv_bridges_where_it_is_right(encoding):
    size, channels, _ = ENCODINGS[encoding]
    pixels = np.random.default_rng(0).integers(256**size, size=(6, 8, channels)).astype(f"u{size}")
    message = raw(pixels, encoding)
    message.is_bigendian = 0  # which it cannot swap under NumPy 2
    # Its colour conversion is a C++ module that PyPI's build lacks, so channels are ordered here.
    theirs = CvBridge().imgmsg_to_cv2(message).reshape(6, 8, channels) * (255 / (256**size - 1))
    order = [0, 0, 0] if channels == 1 else [0, 1, 2] if "rgb" in encoding else [2, 1, 0]
    np.testing.assert_array_equal(decode(message), theirs[..., order].round())


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_compressed_pixels_are_cv_bridges(suffix):
    message = compressed(cv2.imencode(suffix, RGB)[1].tobytes())
    theirs = CvBridge().compressed_imgmsg_to_cv2(message)
    np.testing.assert_array_equal(decode(message), theirs[..., ::-1])


@pytest.mark.skipif("PLANET_TEST_BAGS" not in os.environ, reason="PLANET_TEST_BAGS is not set")
def test_every_public_image_decodes_and_compression_keeps_the_picture():
    bags = find_bags(Path(os.environ["PLANET_TEST_BAGS"]))
    found = [each for bag in bags for each in bag.read(lambda _, kind: kind in IMAGES)]
    pictures = {each.topic: decode(each.parse()).astype(int) for each in found}
    assert len(found) == 12
    for topic, picture in pictures.items():
        if "compressed" in topic:
            error = np.abs(picture - pictures[topic.rpartition("/")[0]]).mean()
            assert error <= (0 if "depth" in topic else 6)


def test_tiff_is_read_in_colour_and_as_depth():
    def tiff(pixels, form):
        return compressed(cv2.imencode(".tiff", pixels)[1].tobytes(), form)

    np.testing.assert_array_equal(decode(tiff(RGB[..., ::-1], "bgr8; tiff compressed bgr8")), RGB)
    for pixels, form in [(MILLIMETRES, "16UC1; tiff"), (METRES.astype("f4"), "tiff")]:
        np.testing.assert_allclose(decode(tiff(pixels, form), (1, 3))[..., 0], GREYS, atol=1)


def test_mono16_with_a_depth_range_is_depth_unless_the_config_says_otherwise():
    message = raw(MILLIMETRES, "mono16")
    pixels, depth = read_picture(message, Camera(depth_range=(1, 3)))
    assert depth
    np.testing.assert_allclose(pixels[..., 0], GREYS, atol=1)
    for camera in (Camera(), Camera(depth_range=(1, 3), encoding="mono16")):
        assert read_picture(message, camera).pixels[1, 0, 0] == round(9000 / 257)


def test_the_config_can_state_the_true_encoding():
    yuyv = cv2.cvtColor(np.full((4, 8, 3), ORANGE, np.uint8), cv2.COLOR_RGB2YUV_YUYV)
    message = raw(yuyv, "yuv422")
    assert np.abs(decode(message)[0, 0] - np.array(ORANGE)).max() > 50
    np.testing.assert_allclose(
        read_picture(message, Camera(encoding="yuyv")).pixels[0, 0], ORANGE, atol=4
    )
