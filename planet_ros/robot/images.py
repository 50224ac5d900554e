"""Pixels from Image and CompressedImage messages."""

import io
import struct
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from planet_ros.config.robot import DEPTH_RANGE, Camera
from planet_ros.errors import PlanetError, suggestion
from planet_ros.robot.video import MAX_PIXELS, VideoFrame

_COLOURS = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    # ROS names a Bayer pattern by its first row, and OpenCV by its second.
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
}
# encoding: bytes per sample, channels, conversion to RGB
ENCODINGS: dict[str, tuple[int, int, int | None]] = {
    **{f"{name}{8 * size}": (size, *form) for name, form in _COLOURS.items() for size in (1, 2)},
    "8UC1": (1, *_COLOURS["mono"]),
    "8UC3": (1, *_COLOURS["bgr"]),
    "8UC4": (1, *_COLOURS["bgra"]),
    **dict.fromkeys(("yuv422", "uyvy"), (1, 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (1, 2, cv2.COLOR_YUV2RGB_YUY2)),
    "nv12": (1, 1, cv2.COLOR_YUV2RGB_NV12),
    "nv21": (1, 1, cv2.COLOR_YUV2RGB_NV21),
    "16UC1": (2, 1, None),
    "32FC1": (4, 1, None),
}
DEPTH_UNITS = {"16UC1": 1e-3, "32FC1": 1.0}  # in metres
DEPTH_HEADER = struct.Struct("<iff")  # before a compressedDepth's PNG


class Picture(NamedTuple):
    pixels: NDArray[np.uint8]  # H x W x 3 RGB. It may share a message's memory
    depth: bool = False


def read_picture(message: Any, camera: Camera) -> Picture:
    """From an rclpy or rosbags message, or from a video's frame.

    Depth becomes grey, from black to white over `depth_range` metres. Invalid depth is white.
    """
    if isinstance(message, VideoFrame):
        return Picture(message.pixels())
    data = np.frombuffer(message.data, np.uint8)
    if hasattr(message, "encoding"):
        encoding = camera.encoding or message.encoding
        pixels = _raw(message, encoding, data)
    else:
        pixels, encoding = _compressed(message.format, data)
        encoding = camera.encoding if encoding == "mono16" and camera.encoding else encoding
    # Some depth cameras call their millimetres mono16, and only depth is given a range.
    if encoding == "mono16" and not camera.encoding and camera.depth_range != DEPTH_RANGE:
        encoding = "16UC1"
    if encoding in DEPTH_UNITS:
        metres = pixels.astype(np.float32) * DEPTH_UNITS[encoding]
        return Picture(_grey(metres, *camera.depth_range), depth=True)
    return Picture(_rgb(pixels, encoding))


def decode(message: Any, depth_range: Sequence[float] = DEPTH_RANGE) -> NDArray[np.uint8]:
    return read_picture(message, _camera(*depth_range)).pixels


@cache
def _camera(near: float, far: float) -> Camera:
    return Camera(depth_range=(near, far))


def _rgb(pixels: Any, encoding: str) -> NDArray[np.uint8]:
    if pixels.itemsize == 2:
        pixels = cv2.convertScaleAbs(pixels.astype(np.uint16), alpha=255 / 65535)
    conversion = ENCODINGS[encoding][2]
    try:
        return pixels if conversion is None else np.asarray(cv2.cvtColor(pixels, conversion))
    except cv2.error:
        raise PlanetError(
            f"a '{encoding}' image needs even sizes, not {pixels.shape[1]}x{len(pixels)}; check "
            "the camera's driver"
        ) from None


def _grey(metres: NDArray[Any], near: float, far: float) -> NDArray[np.uint8]:
    metres = np.where(metres > 0, metres, far).clip(near, far)  # NaN fails the comparison
    grey = cv2.convertScaleAbs(metres - near, alpha=255 / (far - near))
    return np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB))


def _raw(message: Any, encoding: str, data: NDArray[np.uint8]) -> Any:
    width, height = message.width, message.height
    what = f"a {width}x{height} '{encoding}' image"
    if encoding not in ENCODINGS:
        raise PlanetError(f"cannot decode {what}; {suggestion(encoding, ENCODINGS)}")
    _check_size(what, width, height)
    size, channels, _ = ENCODINGS[encoding]
    rows = height * 3 // 2 if encoding.startswith("nv") else height
    row_bytes = width * channels * size
    if message.step < row_bytes or len(data) < message.step * (rows - 1) + row_bytes:
        raise PlanetError(
            f"{what} needs {rows} rows of {row_bytes} bytes, but has {len(data)} bytes with step "
            f"{message.step}; check the camera's driver"
        )
    dtype = np.dtype(f"{'>' if message.is_bigendian else '<'}{'f' if size == 4 else 'u'}{size}")
    strides = (message.step, channels * size, size)
    return np.ndarray((rows, width, channels), dtype, data, strides=strides)


def _compressed(form: str, data: NDArray[np.uint8]) -> tuple[Any, str]:
    """Pixels and their encoding. The content decides, and `form` only adds what it cannot say."""
    what = f"a compressed image ('{form}', {len(data)} bytes)"
    original, _, codec = form.partition(";")
    if "rvl" in codec:
        raise PlanetError(f"cannot decode {what}; set the driver's compressedDepth format to png")
    skip = DEPTH_HEADER.size * ("compressedDepth" in form)
    pixels = _unpack(what, data[skip:])
    if pixels.ndim == 3:
        order = "rgb" if "compressed rgb" in codec else "bgr"
        return pixels, f"{order}a8" if pixels.shape[2] == 4 else f"{order}8"
    if skip and original == "32FC1":  # stored as inverse depth, with 0 invalid
        _, scale, offset = DEPTH_HEADER.unpack(data[:skip].tobytes())
        with np.errstate(all="ignore"):
            return np.where(pixels > 0, scale / (pixels.astype(np.float32) - offset), 0), original
    if pixels.itemsize == 2 and (skip or original == "16UC1"):
        return pixels, "16UC1"
    if pixels.dtype == np.float32:
        return pixels, "32FC1"
    if original.startswith("bayer") and original in ENCODINGS:
        return pixels, original
    return pixels, f"mono{8 * pixels.itemsize}"


def _unpack(what: str, data: NDArray[np.uint8]) -> Any:
    damaged = PlanetError(f"{what} is not a whole JPEG, PNG or TIFF; check the camera's driver")
    try:  # the header alone, so that a small file cannot claim a huge picture
        with warnings.catch_warnings(action="ignore"):
            _check_size(
                what, *Image.open(io.BytesIO(data.data), formats=["JPEG", "PNG", "TIFF"]).size
            )
    except Image.DecompressionBombError:
        _check_size(what, MAX_PIXELS, MAX_PIXELS)
    except (OSError, ValueError):
        raise damaged from None
    if (pixels := cv2.imdecode(data, cv2.IMREAD_UNCHANGED)) is None:
        raise damaged
    if pixels.dtype not in (np.uint8, np.uint16) and (
        pixels.dtype != np.float32 or pixels.ndim > 2
    ):
        raise PlanetError(f"{what} has {pixels.dtype} pixels; have the driver send 8 or 16 bits")
    return pixels


def _check_size(what: str, width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise PlanetError(f"{what} must have 1 to {MAX_PIXELS} pixels; change the camera's mode")
