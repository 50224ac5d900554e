"""The rover in its room."""

import copy
import math
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from planet_sim import suite

WIDTH, HEIGHT, FRAME_RATE = 320, 240, 20
WHEEL_RADIUS, HALF_TRACK = 0.05, 0.1  # metres, as in rover.xml
LOW, HIGH = (-0.3, -1.5), (0.5, 1.5)  # m/s forwards, and rad/s to the left
COMMAND_TIMEOUT = 0.5
EPISODE_SECONDS = 15
REACH = 0.45  # metres between centres; they touch at 0.33
IN_VIEW, OUT_OF_VIEW = 0.45, 0.8  # radians to the side; the picture ends at 0.66
TWIN_ROOM = 0.9  # metres from the green marker to the red one, and to the rover's start


def _furnish(scene: str) -> str:
    """Add what the mess needs: a lamp, textures to paint over, and a green twin of the marker."""
    root = ElementTree.fromstring(scene)
    asset, world, headlight = (root.findall(n)[0] for n in ("asset", "worldbody", ".//headlight"))
    asset[0].attrib |= {"width": "64", "height": "64"}
    paper = {"name": "paper", "builtin": "flat", "width": "64", "height": "64", "rgb1": "1 1 1"}
    ElementTree.SubElement(asset, "texture", paper)
    ElementTree.SubElement(asset, "material", name="wall", texture="paper")
    for wall in world.findall("geom[@type='box']"):
        wall.set("material", "wall")
    headlight.attrib |= {"ambient": "0.5 0.5 0.5", "diffuse": "0.3 0.3 0.3"}
    ElementTree.SubElement(world, "light", pos="0 0 4", diffuse="0.4 0.4 0.4", specular="0 0 0")
    world.append(twin := copy.deepcopy(world.findall("body[@name='marker']")[0]))
    twin.set("name", "twin")
    twin[0].set("rgba", "0.1 0.9 0.1 1")
    return ElementTree.tostring(root, "unicode")


class Rover:
    """Time moves on one camera frame per `advance`. A `messy` room also has a green marker."""

    def __init__(self, messy: bool = False) -> None:
        scene = Path(__file__).with_name("rover.xml").read_text()
        self.physics, self.messy = suite.physics_from(_furnish(scene) if messy else scene), messy
        self.renderer = suite.Renderer(self.physics, HEIGHT, WIDTH, messy)
        self.command, self.command_age = np.zeros(2), 0.0

    def reset(self, seed: int, episode: int) -> None:
        """In every third episode the marker starts out of view."""
        random = np.random.default_rng([seed, episode])
        near, far = (OUT_OF_VIEW, math.pi) if episode % 3 == 2 else (0, IN_VIEW)
        while True:
            place, marker = random.uniform(-2, 2, (2, 2))
            if 1.5 <= math.dist(place, marker) <= 2.8:
                break
        east, north = marker - place
        heading = math.atan2(north, east) + random.choice([-1, 1]) * random.uniform(near, far)
        twin = place
        while min(math.dist(twin, place), math.dist(twin, marker)) < TWIN_ROOM:
            twin = random.uniform(-2, 2, 2)
        self.renderer.begin(int(random.integers(2**32)))
        with self.physics.reset_context():
            self.physics.data.qpos[:2] = place
            self.physics.data.qpos[3:7] = math.cos(heading / 2), 0, 0, math.sin(heading / 2)
            self.physics.data.mocap_pos[0, :2] = marker
            self.physics.data.mocap_pos[1:, :2] = twin
        self.drive(0, 0)

    def drive(self, forward: float, turn: float) -> None:
        self.command = np.nan_to_num([forward, turn]).clip(LOW, HIGH)
        self.command_age = 0.0

    def advance(self) -> None:
        forward, turn = self.command * (self.command_age < COMMAND_TIMEOUT - 1e-9)
        self.physics.set_control((forward + HALF_TRACK * turn * np.array([-1, 1])) / WHEEL_RADIUS)
        self.physics.step(round(1 / FRAME_RATE / self.physics.timestep()))
        self.command_age += 1 / FRAME_RATE

    def render(self) -> Any:
        """BGR, as most cameras send."""
        return self.renderer.render()[..., ::-1]

    @property
    def pose(self) -> tuple[float, float, float]:
        x, y, _, w, _, _, z = self.physics.data.qpos[:7]
        return float(x), float(y), 2 * math.atan2(z, w)

    @property
    def twist(self) -> tuple[float, float]:
        """The measured forward and turning speeds."""
        speeds, heading = self.physics.data.qvel, self.pose[2]
        return float(speeds[0] * math.cos(heading) + speeds[1] * math.sin(heading)), float(
            speeds[5]
        )

    @property
    def marker(self) -> tuple[float, float]:
        x, y, _ = self.physics.data.mocap_pos[0]
        return float(x), float(y)

    @property
    def to_marker(self) -> tuple[float, float]:
        """Its distance, and its angle to the left."""
        (x, y, heading), (goal_x, goal_y) = self.pose, self.marker
        angle = math.remainder(math.atan2(goal_y - y, goal_x - x) - heading, math.tau)
        return math.hypot(goal_x - x, goal_y - y), angle

    def close(self) -> None:
        self.physics.free()
