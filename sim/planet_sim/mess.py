"""Makes a MuJoCo scene as untidy as a real room, and leaves its physics alone."""

import math
from typing import Any

import cv2
import mujoco
import numpy as np
from numpy.typing import NDArray

SHADOW_PIXELS = 256
MOUNT, SHAKE = 0.015, 0.004  # radians, by which the camera turns per episode and per frame
TEXTURE_CONTRAST = 0.45  # share of a surface's colour that the pattern replaces
LIGHT_SECONDS, DISTRACTOR_SECONDS = 6.0, 5.0  # of a typical swing
ON_BOARD, AHEAD = 0.5, 1.2  # metres: a camera this near its robot looks that far ahead of it


class Mess:
    """Build it before the first render, which uploads the textures. They stay; all else drifts."""

    def __init__(self, physics: Any) -> None:
        model, random = physics.model, np.random.default_rng(0)
        model.vis.quality.shadowsize = SHADOW_PIXELS
        sizes = (model.tex_adr, model.tex_height, model.tex_width, model.tex_nchannel)
        for start, height, width, channels in zip(*sizes, strict=True):
            pixels = model.tex_data[start : start + height * width * channels]
            pixels = pixels.reshape(height, width, channels)
            for face in np.split(pixels, max(1, height // width)):  # a sky has six
                pattern = _pattern(random, *face.shape[:2])
                face[..., :3] = (1 - TEXTURE_CONTRAST) * face[..., :3] + TEXTURE_CONTRAST * pattern
        self.begin(0)

    def begin(self, seed: int) -> None:
        """A new episode: other light, another distractor, and a camera mounted anew."""
        self.random = random = np.random.default_rng(seed)
        self.phases, self.paces = random.uniform(0, math.tau, 12), random.uniform(0.5, 1.5, 12)
        self.mount = random.uniform(-MOUNT, MOUNT, 3)
        self.colour = np.append(random.uniform(0.2, 1, 3), 1).astype(np.float32)
        self.shape = random.choice([mujoco.mjtGeom.mjGEOM_SPHERE, mujoco.mjtGeom.mjGEOM_BOX])

    def __call__(self, physics: Any, scene: Any) -> None:
        """dm_control calls this between building a scene and drawing it."""
        time, eyes = physics.data.time, scene.camera
        forward, up = np.array(eyes[0].forward), np.array(eyes[0].up)
        axes = np.stack([np.cross(forward, up), up, forward])
        eye = (np.array(eyes[0].pos) + eyes[1].pos) / 2
        # To the middle of the scene, so that the mess fits a reacher's table as well as a room.
        distance = float(np.linalg.norm(physics.model.cam_pos[0]))
        distance = distance if distance > ON_BOARD else AHEAD
        self._light(scene, self._waves(time / LIGHT_SECONDS)[:7])
        across, down, *_ = self._waves(time / DISTRACTOR_SECONDS)[7:]
        self._distract(
            scene, eye + distance * np.array([0.45 * across, 0.3 * down, 1.2]) @ axes, distance
        )
        yaw, pitch, roll = self.mount + self.random.normal(0, SHAKE, 3)
        for each in eyes:
            each.forward[:] = _unit(np.array([yaw, pitch, 1]) @ axes)
            each.up[:] = _unit(np.array([roll, 1, -pitch]) @ axes)

    def _waves(self, turns: float) -> NDArray[np.float64]:
        return np.sin(self.phases + math.tau * turns * self.paces)

    def _light(self, scene: Any, waves: NDArray[np.float64]) -> None:
        gain = np.exp(0.35 * waves[0] + 0.1 * waves[1:4] - 0.15)
        for light in scene.lights[: scene.nlight]:
            light.ambient[:] *= gain
            light.diffuse[:] *= gain
            if not light.headlight:  # it circles above the place that it lit
                height = light.pos[2]
                light.pos[:2] += 0.6 * height * waves[4:6]
                light.dir[:] = _unit(light.dir - 0.6 * np.append(waves[4:6], 0))
                light.diffuse[:] *= 1 + 0.5 * waves[6]

    def _distract(self, scene: Any, place: NDArray[np.float64], distance: float) -> None:
        size = np.full(3, 0.06 * distance)
        place[2] = max(place[2], size[2])
        scene.ngeom += 1
        geom = scene.geoms[-1]
        mujoco.mjv_initGeom(geom, self.shape, size, place, np.eye(3).ravel(), self.colour)
        geom.castshadow = True


def _unit(vector: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(vector / np.linalg.norm(vector))


def _pattern(random: np.random.Generator, height: int, width: int) -> NDArray[np.uint8]:
    """Overlapping patches of every size, as in a photograph."""
    pattern = np.full((height, width, 3), 128, np.uint8)
    for radius in np.geomspace(0.3, 0.02, 200) * width:
        colour = random.uniform(30, 225) + random.normal(0, 25, 3)
        centre = random.integers((width, height)).tolist()
        cv2.circle(pattern, centre, int(radius), colour.tolist(), -1)
    return pattern
