"""From a camera's pictures to the frame that the model sees, and to the larger one that is kept."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from planet_ros.config import Config
from planet_ros.config.schema import MOST_ASPECT
from planet_ros.errors import PlanetError
from planet_ros.robot.images import Picture

Frame = NDArray[np.uint8]  # (cameras x height, width, 3): the views, one below the other
LARGE = 2  # times the frame's sides, which a bag keeps for training at another size
LARGE_QUALITY = 90


def check_picture(picture: NDArray[Any]) -> Frame:
    if picture.ndim != 3 or picture.shape[2] != 3 or picture.dtype != np.uint8 or not picture.size:
        raise PlanetError(
            f"an image must be H x W x 3 uint8 RGB, not {picture.shape} {picture.dtype}"
        )
    return picture


def cut(picture: NDArray[Any], config: Config, camera: int = 0) -> Frame:
    """The part of that camera's picture that the model looks at."""
    (rows, columns, _), model = check_picture(picture).shape, config.model
    aspect = model.frame_aspect
    # A main camera of another shape than the model's most likely shows more at the sides.
    other_shape = not camera and aspect and not same_shape(columns / rows, aspect)
    if not (crop := config.cameras[camera].crop) and model.whole_picture and not other_shape:
        return picture
    width, height = (
        min(columns, math.ceil(rows * aspect)),
        min(rows, math.ceil(columns / (aspect or 1))),
    )
    left, top, width, height = crop or ((columns - width) // 2, (rows - height) // 2, width, height)
    if left + width > columns or top + height > rows:
        raise PlanetError(f"camera.crop {list(crop)} leaves the {columns}x{rows} image; correct it")
    return picture[top : top + height, left : left + width]


def same_shape(aspect: float, frame_aspect: float) -> bool:
    """Apart from the rounding of a frame's sides, and the squeezing of a very long picture."""
    return abs(math.log(np.clip(aspect, 1 / MOST_ASPECT, MOST_ASPECT) / frame_aspect)) < 0.15


def shrink(part: Frame, shape: Sequence[int]) -> Frame:
    """To that height and width, by averaging."""
    return np.asarray(cv2.resize(part, (shape[1], shape[0]), interpolation=cv2.INTER_AREA))


def to_view(part: Frame, shape: tuple[int, int]) -> tuple[Frame, Frame]:
    """One camera's view, and its larger copy. That is the view itself for a small picture."""
    if part.size <= shape[0] * shape[1] * 3:
        return (view := shrink(part, shape)), view
    large = shrink(part, [LARGE * side for side in shape])
    return shrink(min(part, large, key=np.size), shape), large  # the smaller is the quicker


class Framing(NamedTuple):
    """What a frame's pixels do not tell. It rides in the `frame_id` of the frame's message."""

    whole: bool = False  # not cut to a square
    depth: tuple[int, ...] = ()  # the views that are

    def pack(self) -> str:
        return " ".join(["whole"] * self.whole + [f"depth{view}" for view in self.depth])

    @classmethod
    def unpack(cls, frame_id: str) -> "Framing":
        return cls("whole" in frame_id, tuple(map(int, re.findall(r"depth(\d)", frame_id))))


class Framed(NamedTuple):
    frame: Frame
    framing: Framing
    large: Frame | None  # if that has more detail


def to_frame(pictures: Sequence[Picture], config: Config) -> Framed:
    """From one picture per camera. Every view takes the main camera's shape."""
    parts = [cut(picture.pixels, config, camera) for camera, picture in enumerate(pictures)]
    shape = config.model.view_shape(aspect_of(parts[0]))
    views, larger = zip(*(to_view(part, shape) for part in parts), strict=True)
    size = max(each.shape[:2] for each in larger)
    return Framed(
        np.concatenate(views),
        Framing(
            config.model.whole_picture,
            tuple(view for view, each in enumerate(pictures) if each.depth),
        ),
        np.concatenate([shrink(each, size) for each in larger]) if size != shape else None,
    )


def aspect_of(picture: Frame, views: int = 1) -> float:
    return float(picture.shape[1] * views / len(picture))


def compress(large: Frame) -> bytes:
    """A JPEG with all of its colour, as a small object's colour may be the task."""
    full = (cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)
    options = (cv2.IMWRITE_JPEG_QUALITY, LARGE_QUALITY, *full)
    return cv2.imencode(".jpg", cv2.cvtColor(large, cv2.COLOR_RGB2BGR), options)[1].tobytes()
