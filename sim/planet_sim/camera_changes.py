"""What can happen to a camera, as changes to its frames. Sizes are those at 64 pixels a side."""

from collections.abc import Callable
from typing import Any

import cv2
import gymnasium
import numpy as np

from planet_ros.config import Config
from planet_sim.simulator import Pixels
from planet_sim.tasks import PixelTask, in_suite

Change = Callable[[Pixels, int], Any]  # of a frame and its place in the episode
NO_CHANGE, OWN_RENDERING = "none", "dm_control's rendering"


def _unit(frame: Pixels) -> float:
    return float(min(frame.shape[:2]) / 64)


def _moved(frame: Pixels, pixels: float = 0, degrees: float = 0) -> Any:
    size = frame.shape[1::-1]
    matrix: Any = cv2.getRotationMatrix2D([(side - 1) / 2 for side in size], degrees, 1)
    matrix[:, 2] += pixels * _unit(frame)
    return cv2.warpAffine(frame, matrix, size, borderMode=cv2.BORDER_REPLICATE)


def _compressed(frame: Pixels, quality: int) -> Any:
    data = cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.imdecode(data, cv2.IMREAD_COLOR)


def _with_mug(frame: Pixels, across: float) -> Any:
    place = int(across * frame.shape[1] / 64), 54 * len(frame) // 64
    return cv2.circle(frame.copy(), place, round(4 * _unit(frame)), (200, 60, 50), -1)


def _refracted(
    frame: Pixels, scale: Callable[..., Any], centre: tuple[float, float] = (0, 0)
) -> Any:
    """Each pixel shows what is `scale` times as far from the centre. Places go from -1 to 1."""
    height, width, _ = frame.shape
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j] - np.reshape(centre, (2, 1, 1))
    maps = (
        ((along * scale(x, y) + middle + 1) * (side - 1) / 2).astype(np.float32)
        for along, middle, side in ((x, centre[1], width), (y, centre[0], height))
    )
    return cv2.remap(frame, next(maps), next(maps), cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


def _banded(frame: Pixels, step: int) -> Any:
    """As a rolling shutter sees a lamp that flickers."""
    rows = np.arange(len(frame))[:, None, None] / _unit(frame)
    return frame * (1 + 0.25 * np.sin(0.8 * rows + 1.3 * step))


def _fringed(frame: Pixels, _: int) -> Any:
    """As a cheap lens draws red larger than blue."""
    red, blue = _refracted(frame, lambda *_: 0.96), _refracted(frame, lambda *_: 1.04)
    return np.dstack([red[..., 0], frame[..., 1], blue[..., 2]])


def _with_drops(frame: Pixels, _: int) -> Any:
    """Each shows its surroundings upside down."""
    for centre in ((-0.6, -0.5), (0.55, 0.45), (-0.35, 0.7), (0.7, -0.25)):
        frame = _refracted(frame, lambda x, y: np.where(np.hypot(x, y) < 0.13, -2, 1), centre)
    return frame


# Training has changes of these kinds.
TRAINED_KINDS: dict[str, Change] = {
    "15% dimmer": lambda frame, _: 0.85 * frame,
    "30% dimmer": lambda frame, _: 0.7 * frame,
    "30% brighter": lambda frame, _: 1.3 * frame,
    "warm light": lambda frame, _: frame * (1.15, 1, 0.85),
    "noise": lambda frame, step: np.random.default_rng(step).normal(frame, 8),
    "JPEG 50": lambda frame, _: _compressed(frame, 50),
    "blur": lambda frame, _: cv2.GaussianBlur(frame, (0, 0), 0.8 * _unit(frame)),
    "bumped 2 px": lambda frame, _: _moved(frame, pixels=2),
    "tilted 3 degrees": lambda frame, _: _moved(frame, degrees=3),
    "a mug": lambda frame, _: _with_mug(frame, 10),
    "something passes": lambda frame, step: _with_mug(frame, 10 + 44 * abs(step / 60 % 2 - 1)),
}
# These were chosen once the training was fixed, and it has nothing of their kinds.
UNTRAINED_KINDS: dict[str, Change] = {
    "a wider lens": lambda frame, _: _refracted(frame, lambda x, y: 1 + 0.1 * (x * x + y * y)),
    "colour fringes": _fringed,
    "drops on the lens": _with_drops,
}
CHANGES = TRAINED_KINDS | {"flicker bands": _banded} | UNTRAINED_KINDS  # that one is trained on too


class ChangedCamera(gymnasium.ObservationWrapper[Pixels, Any, Pixels]):
    def __init__(self, env: gymnasium.Env[Pixels, Any], change: Change) -> None:
        super().__init__(env)
        self.change, self.steps = change, 0

    def reset(self, **options: Any) -> tuple[Pixels, dict[str, Any]]:
        self.steps = 0
        return super().reset(**options)

    def observation(self, observation: Pixels) -> Pixels:
        changed, self.steps = self.change(observation, self.steps), self.steps + 1
        return np.asarray(np.rint(changed).clip(0, 255), np.uint8)


def change_names(config: Config) -> list[str]:
    return [NO_CHANGE, *CHANGES, *([OWN_RENDERING] if in_suite(config.sim) else [])]


def changed_task(config: Config, name: str) -> gymnasium.Env[Pixels, Any]:
    task = PixelTask(config, plain=name != OWN_RENDERING)
    return ChangedCamera(task, CHANGES[name]) if name in CHANGES else task
