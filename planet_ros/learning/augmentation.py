"""Views as another light, lens, mount or day would show them, and views of nothing known.

It draws with OpenCV on uint8, one view at a time, which is several times as quick as torch.
"""

import math
import random
from typing import Any

import cv2
import numpy as np

from planet_ros.robot.frames import Frame

UNCHANGED = 0.1  # share of the views
SHIFT, TURN, ZOOM = 0.08, 6.0, 0.08  # at most: in shorter sides, in degrees, and as a share
CANVAS = 6  # shorter sides across each picture that windows are cut from
BORDERS = (cv2.BORDER_REPLICATE, cv2.BORDER_REPLICATE, cv2.BORDER_REFLECT, cv2.BORDER_CONSTANT)
LEVELS = np.arange(256, dtype=np.float32)[:, None, None] / 255


class Augmenter:
    """Colours keep their hue, as a task may depend on it. Depth keeps its values."""

    def __init__(self, shape: tuple[int, int], seed: int) -> None:
        self.height, self.width = shape
        self.unit = min(shape)
        self.random, self.arrays = random.Random(seed), np.random.default_rng(seed)
        self.side = CANVAS * self.unit
        self.light, self.texture = self._paint_light(), self._paint_texture()
        self.stripes = self._paint_stripes()
        self.noise = self.arrays.standard_normal((self.side, self.side, 3), np.float32)

    def change(self, view: Frame, depth: bool = False) -> Frame:
        """The same scene, in the order in which a camera would change it."""
        chance, draw = self._chance, self.random.uniform
        if chance(UNCHANGED):
            return view
        image: Any = view.copy()
        if chance(0.5):
            for _ in range(self.random.randint(1, 3)):
                self._add_thing(image, self.unit * draw(0.03, 0.13), depth)
        if chance(0.65):
            far = draw(0.2, 1)
            shift = [SHIFT * far * self.unit * draw(-1, 1) for _ in range(2)]
            image = self._warp(image, shift, TURN * far * draw(-1, 1), 1 + ZOOM * far * draw(-1, 1))
        if not depth:
            image = self._relight(image)
        if chance(0.3):
            image = self._blur(image)
        if not depth and chance(0.85):
            image = self._expose(image)
        if chance(0.35):
            image = self._add_noise(image, depth)
        if not depth and chance(0.2):
            quality = [cv2.IMWRITE_JPEG_QUALITY, self.random.randint(20, 90)]
            image = cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_COLOR)
        return np.asarray(image)

    def estrange(self, view: Frame, depth: bool = False) -> Frame:
        """What a covered, unlit or turned camera might show in place of the view."""
        draw, kind = self.random.uniform, self.random.randrange(5)
        image: Any
        if kind == 0:  # the lights are out
            return self._add_noise(cv2.convertScaleAbs(view, alpha=draw(0, 0.06), beta=draw(0, 20)))
        if kind == 1:  # a hand or a cap, over all or most of the lens
            image = view.copy()
            self._add_thing(image, max(image.shape) * draw(0.9, 2), depth)
            image = self._blur(image)
        elif kind == 2:  # a plain wall
            image = cv2.addWeighted(
                np.full_like(view, self._colour(depth)),
                1,
                self._window(self.texture),
                draw(0, 0.2),
                0,
            )
        elif kind == 3:  # another place
            image = self._warp(self._window(self.texture), (0, 0), draw(0, 360), draw(1, 4))
        else:  # the same things, but not where they belong
            image = self._warp(view, (0, 0), draw(35, 325), draw(1, 1.5))
        if depth:
            image = cv2.cvtColor(image[..., 0], cv2.COLOR_GRAY2RGB)
        return self.change(image, depth)

    def close_up(self, view: Frame, depth: bool = False) -> Frame:
        """A small part of the view, as a camera that came near to it would show it."""
        draw = self.random.uniform
        zoom = draw(3, 9)
        shift = [zoom * self.unit * draw(-0.4, 0.4) for _ in range(2)]
        return self.change(self._warp(view, shift, draw(-5, 5), zoom), depth)

    def _chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def _colour(self, grey: bool = False) -> list[float]:
        colour = [self.random.uniform(0, 255) for _ in range(3)]
        return colour[:1] * 3 if grey or self._chance(0.2) else colour

    def _window(self, canvas: Any) -> Any:
        top, left = (self.random.randrange(self.side - n) for n in (self.height, self.width))
        return canvas[top : top + self.height, left : left + self.width]

    def _add_thing(self, image: Any, size: float, grey: bool, colour: Any = None) -> None:
        draw, (height, width) = self.random.uniform, image.shape[:2]
        centre, stretch = (draw(0, width), draw(0, height)), math.exp(draw(-0.7, 0.7))
        box = (centre, (2 * size * stretch, 2 * size / stretch), draw(0, 180))
        colour = self._colour(grey) if colour is None else colour
        if self._chance(0.5):
            cv2.ellipse(image, box, colour, -1)
        else:
            cv2.fillConvexPoly(image, cv2.boxPoints(box).astype(np.int32), colour)

    def _warp(self, image: Any, shift: Any, degrees: float, zoom: float) -> Any:
        centre = ((self.width - 1) / 2, (self.height - 1) / 2)
        matrix = cv2.getRotationMatrix2D(centre, degrees, zoom)
        matrix[:, 2] += shift
        # A camera that has moved is as sharp as before, and interpolation is not.
        flags = cv2.INTER_NEAREST if self._chance(0.3) else cv2.INTER_LINEAR
        border = self.random.choice(BORDERS)
        return cv2.warpAffine(image, matrix, (self.width, self.height), None, flags, border)

    def _relight(self, image: Any) -> Any:
        """Reflections or another backdrop, uneven light, shadows and bands, and haze or glare."""
        draw = self.random.uniform
        if self._chance(0.25):
            share = draw(0, 0.35)
            image = cv2.addWeighted(image, 1 - share, self._window(self.texture), share, 0)
        if self._chance(0.5):
            image = cv2.multiply(image, self._window(self.light), scale=1 / 128)
        if self._chance(0.2):
            image = cv2.multiply(image, self._window(self.stripes), scale=1 / 128)
        if self._chance(0.15):
            image = cv2.addWeighted(image, draw(0.6, 1), self._window(self.light), draw(0, 0.6), 0)
        return image

    def _blur(self, image: Any) -> Any:
        across, down = (self.unit / 64 * self.random.uniform(0.1, 1.3) for _ in range(2))
        return cv2.GaussianBlur(image, (0, 0), across, sigmaY=down)

    def _expose(self, image: Any) -> Any:
        draw = self.random.uniform
        if self._chance(0.3):
            grey = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
            saturation = draw(0.5, 1.4)
            image = cv2.addWeighted(image, saturation, grey, 1 - saturation, 0)
        gain = draw(-0.8, 0.5)
        gains = np.array([255 * math.exp(gain + draw(-0.18, 0.18)) for _ in range(3)], np.float32)
        table = LEVELS ** math.exp(draw(-0.4, 0.4)) * gains + draw(-12, 12)
        return cv2.LUT(image, table.clip(0, 255).astype(np.uint8))

    def _add_noise(self, image: Any, holes: bool = False) -> Any:
        noise = self._window(self.noise)
        if self._chance(0.5 if holes else 0.1):  # pixels with no depth, or hot ones
            return np.where(noise[..., :1] > self.random.uniform(1.8, 3), np.uint8(255), image)
        if holes:
            noise = noise[..., :1].repeat(3, 2)
        amount = self.random.uniform(0, 4 if holes else 14)
        return cv2.addWeighted(image, 1, noise, amount, 0, dtype=cv2.CV_8U)

    def _paint_light(self) -> Frame:
        """Gains, with 128 for none: slow changes, under shadows and beams with any edge."""
        size, draw = (self.side, self.side), self.random.uniform
        coarse = self.arrays.normal(0, (0.25,), (2 * CANVAS, 2 * CANVAS, 1))
        coarse = (coarse + self.arrays.normal(0, 0.04, (*coarse.shape[:2], 3))).astype(np.float32)
        logs: Any = cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)
        for softness in (0.005, 0.02, 0.06):
            layer = np.zeros((*size, 1), np.float32)
            for _ in range(CANVAS**2 // 2):
                self._add_thing(layer, self.unit * draw(0.08, 0.6), True, [draw(-0.9, 0.4)])
            logs += cv2.GaussianBlur(layer, (0, 0), softness * self.unit)[..., None]
        return np.asarray(cv2.convertScaleAbs(cv2.exp(logs.clip(-1.3, 0.6)), alpha=128))

    def _paint_stripes(self) -> Frame:
        """Gains again: a rolling shutter's bands on the left, and the shadows of blinds right."""
        draw, rows = self.random.uniform, np.arange(self.side)
        pace, depth = (
            np.interp(rows, rows[:: self.unit // 2], [draw(*ends) for _ in rows[:: self.unit // 2]])
            for ends in ((10 / self.unit, 100 / self.unit), (0.05, 0.35))
        )
        bands = (128 * (1 + depth * np.sin(pace.cumsum()))).astype(np.uint8)
        across = rows * (rows > 0.6 * self.side) * draw(-1, 1)
        places = (rows[:, None] + across.astype(int)) % self.side
        return np.asarray(cv2.cvtColor(bands[places], cv2.COLOR_GRAY2RGB))

    def _paint_texture(self) -> Frame:
        """Overlapping shapes of every size, which have the statistics of photographs."""
        canvas = np.full((self.side, self.side, 3), 128, np.uint8)
        for share in np.geomspace(0.6, 0.03, 30 * CANVAS**2):
            self._add_thing(canvas, self.unit * share, False)
        return canvas
