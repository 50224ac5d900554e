"""Frames as an animation, and a recorded episode as a GIF."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from planet_ros.bags.find import find_bags
from planet_ros.config import Config
from planet_ros.dataset.cache import read_episodes
from planet_ros.errors import PlanetError

ZOOM, COLOURS = 4, 255


def save_gif(bags: list[Path], config: Config, target: Path) -> None:
    """What the model saw in the first of the bags, at the speed that it happened."""
    stretches = read_episodes(find_bags(bags[0])[0], config)[0] if bags else []
    frames = [frame for stretch in stretches for frame in stretch.frames]
    if not frames:
        raise PlanetError("no episode was recorded, so there is no GIF; run for longer")
    # With one palette and whole pixels, a frame stores only what has changed.
    palette = Image.fromarray(np.concatenate(frames)).quantize(COLOURS, Image.Quantize.MAXCOVERAGE)
    small = (
        Image.fromarray(each).quantize(palette=palette, dither=Image.Dither.NONE) for each in frames
    )
    pictures = [ImageOps.scale(each, ZOOM, Image.Resampling.NEAREST) for each in small]
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(encode(pictures, "GIF", duration=1000 / config.rate, loop=0))


def encode(pictures: Iterable[Image.Image], kind: str, **options: Any) -> bytes:
    """The file of a picture. Several make an animated one."""
    first, *rest = pictures
    first.save(file := io.BytesIO(), kind, save_all=bool(rest), append_images=rest, **options)
    return file.getvalue()
