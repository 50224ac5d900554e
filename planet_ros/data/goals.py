"""A reward from pictures of the task done: how much a frame looks like the nearest of them."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from planet_ros.config import Config
from planet_ros.config.schema import FRAME_SIZE
from planet_ros.data.rewards import Function
from planet_ros.errors import PlanetError, one_line
from planet_ros.robot.images import to_frame
from planet_ros.robot.observation import Frame

GRID = 8  # frames are compared at this size, so that a near miss still counts


def load_goals(config: Config) -> Function | None:
    if not config.reward.goals:
        return None
    folder = Path(config.reward.goals).expanduser()
    files = [
        each for each in folder.glob("[!.]*") if each.suffix.lower() in (".png", ".jpg", ".jpeg")
    ]
    if not files:
        raise PlanetError(f"{folder} holds no PNG or JPEG; check reward.goals")
    try:
        pictures = (np.asarray(Image.open(file).convert("RGB")) for file in files)
        goals = np.stack([_coarse(to_frame(each, config.camera.crop)) for each in pictures])
    except (OSError, Image.DecompressionBombError) as error:
        raise PlanetError(f"cannot read a goal ({one_line(error)}); remove it") from None
    return lambda moment: -np.square(goals - _coarse(moment.frame)).mean(1).min()


def _coarse(frame: Frame) -> NDArray[np.float64]:
    small = cv2.resize(frame[:FRAME_SIZE], (GRID, GRID), interpolation=cv2.INTER_AREA)
    return np.asarray(small).ravel() / 255
