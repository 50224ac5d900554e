"""Tells a camera that repeats one picture from a scene that stands still."""

import math
from collections import deque

import numpy as np
from numpy.typing import NDArray

from planet_ros.robot.commands import Vector

FROZEN_SECONDS = 0.7  # longer than a robot takes to show that it has begun to move
TRAVEL = 0.06  # seconds at full speed, which any camera that can see the motion would show
EDGE = 8  # grey levels; shading and noise differ by less
SIDE = 120  # pixels that are compared, on the short side
NOISY_SHARE, NOISY_PICTURES = 0.15, 3

Pixels = NDArray[np.int16]


class FreezeDetector:
    """Judges one camera, from about ten of its pictures a second.

    A sensor's noise changes every picture, so a noisy camera that repeats one is frozen. A
    simulator has no noise, and repeats whenever its robot is at rest, blocked, or facing a blank
    wall. It is frozen only if none of those explains why the commands do not show.
    """

    def __init__(self, size: int) -> None:
        """`size` is the number of command fields."""
        self.pixels: Pixels | None = None
        self.changed_at = self.due = math.inf
        self.changes: deque[float] = deque(maxlen=10)  # the share of pixels that an edge crossed
        self.restless = 0  # pictures in a row that changed all over, with the robot at rest
        self.noisy = self.frozen = False
        self.blocked = np.zeros(size)  # per field: the sign of a push that had no effect, or 0
        self.travel = np.zeros(size)  # since the last change, in seconds at full speed

    def add(self, now: float, image: NDArray[np.uint8], travel: Vector) -> None:
        """`travel` is what was commanded since the previous picture, in seconds at full speed."""
        stride = max(1, min(image.shape[:2]) // SIDE)  # picked, as a mean would hide the noise
        before, self.pixels = self.pixels, image[::stride, ::stride].astype(np.int16)
        if before is None or before.shape != self.pixels.shape:
            self._start_over(now, 0 * travel)
        elif (change := self.pixels - before).any():
            all_over = min((change > 0).mean(), (change < 0).mean()) > NOISY_SHARE
            self.restless = self.restless + 1 if all_over and not travel.any() else 0
            self.noisy |= self.restless >= NOISY_PICTURES
            self.changes.append(float((abs(change) > EDGE).mean()))
            # A robot that runs into something settles over a few pictures. A freeze is sudden.
            settled = self.changes[-1] < 0.05 * max(self.changes)
            self._start_over(now, np.sign(travel) * settled)
        else:
            self.travel += np.where(np.sign(travel) == self.blocked, 0, travel)
            if self.due == math.inf and abs(self.travel).max() > TRAVEL and self._would_show():
                self.due = now + FROZEN_SECONDS
            self.frozen = now >= min(self.due, self.changed_at + self._patience)

    @property
    def _patience(self) -> float:
        return FROZEN_SECONDS if self.noisy else math.inf

    def _start_over(self, now: float, blocked: Vector) -> None:
        self.changed_at, self.due, self.frozen = now, math.inf, False
        self.blocked, self.travel = blocked, np.zeros_like(blocked)

    def _would_show(self) -> bool:
        """A picture that has never changed is taken for a still scene, unless it has grain."""
        assert self.pixels is not None
        across, down = (np.diff(self.pixels, axis=axis) for axis in (1, 0))
        zigzag = (across[:, 1:] * np.sign(across[:, :-1]) < 0) & (abs(across[:, 1:]) < 4 * EDGE)
        grainy = zigzag.size > 0 and zigzag.mean() > 0.3
        # One edge alone, such as a room's corner, stays put as the robot heads for it.
        edges = all((abs(each) > EDGE).any() for each in (across, down))
        return bool(grainy or (edges and self.changes))
