"""A recorded episode as a GIF."""

from pathlib import Path

from PIL import Image

from planet_ros.config import Config
from planet_ros.data.bags import find_bags
from planet_ros.data.episodes import read_episodes
from planet_ros.errors import PlanetError

SIZE = 256


def save_gif(bags: list[Path], config: Config, target: Path) -> None:
    """What the model saw in the first of the bags, at the speed that it happened."""
    stretches = read_episodes(find_bags(bags[0])[0], config)[0] if bags else []
    pictures = [
        Image.fromarray(frame).resize((SIZE, SIZE), Image.Resampling.BICUBIC)
        for stretch in stretches
        for frame in stretch.frames
    ]
    if not pictures:
        raise PlanetError("no episode was recorded, so there is no GIF; run for longer")
    target.parent.mkdir(parents=True, exist_ok=True)
    first, *rest = pictures
    first.save(
        target, "GIF", save_all=True, append_images=rest, duration=1000 / config.rate, loop=0
    )
