"""Simulated tasks seen through pixels, and the node that makes one look like a robot."""

from planet_sim.tasks import PixelTask, describe, make

__all__ = ["PixelTask", "describe", "make"]
