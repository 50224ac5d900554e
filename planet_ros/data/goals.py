"""A reward from pictures of the task done: how much a frame has of what they share."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from planet_ros.config import Config
from planet_ros.config.schema import FRAME_SIZE
from planet_ros.data.rewards import Function, Moment
from planet_ros.errors import PlanetError, one_line
from planet_ros.robot.images import to_frame
from planet_ros.robot.observation import Frame

LEVELS = 4  # of each of red, green and blue
GRID = 4  # cells each way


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
        goals = np.stack([_colours(to_frame(each, config.camera.crop)) for each in pictures])
    except (OSError, Image.DecompressionBombError) as error:
        raise PlanetError(f"cannot read a goal ({one_line(error)}); remove it") from None
    # What differs between the pictures, such as the background, drops out.
    shared = np.percentile(goals, 10, axis=0)

    def likeness(moment: Moment) -> float:
        # With the root, an object's part grows as its width does, so a distant one still counts.
        return float(np.sqrt(np.minimum(_colours(moment.frame), shared) * shared).sum())

    return likeness


def _colours(frame: Frame) -> NDArray[np.float64]:
    """Histograms of the main camera's view: one of all of it, then one of each cell."""
    colour = (frame[:FRAME_SIZE] // (256 // LEVELS)) @ LEVELS ** np.arange(3)
    lane = np.arange(FRAME_SIZE) * GRID // FRAME_SIZE
    bins = (GRID * lane[:, None] + lane) * LEVELS**3 + colour
    cells = np.bincount(bins.ravel(), minlength=GRID**2 * LEVELS**3).reshape(GRID**2, -1)
    return np.concatenate([cells.sum(0), cells.ravel()]) / colour.size
