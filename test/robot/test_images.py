import cv2
import numpy as np
import pytest

from planet_ros.data.messages import typestore
from planet_ros.errors import PlanetError
from planet_ros.robot.images import decode, to_frame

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
        (compressed(b""), "not a whole JPEG or PNG"),
        (compressed(cv2.imencode(".png", RGB)[1].tobytes()[:60]), "not a whole JPEG or PNG"),
    ]:
        with pytest.raises(PlanetError, match=words):
            decode(message)


def test_a_wide_image_is_cropped_and_never_stretched():
    image = np.zeros((480, 640, 3), np.uint8)
    image[:, 80:560] = ORANGE
    assert (to_frame(image) == ORANGE).all()
    assert not to_frame(image, (0, 100, 80, 80)).any()
    with pytest.raises(PlanetError, match="leaves the 640x480 image"):
        to_frame(image, (600, 0, 80, 80))
