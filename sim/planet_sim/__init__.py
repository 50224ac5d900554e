"""Simulated tasks seen through pixels, and the node that makes one look like a robot."""

from importlib.util import find_spec

from planet_ros.errors import PlanetError

if not find_spec("gymnasium"):
    raise PlanetError("the simulation is not installed; install planet_ros with its [sim] extra")

from planet_sim.tasks import PixelTask, describe, make

__all__ = ["PixelTask", "describe", "make"]
