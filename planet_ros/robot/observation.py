"""From the messages of one moment to what the model gets, live or recorded."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from planet_ros.config.robot import StateInput
from planet_ros.errors import PlanetError
from planet_ros.robot.fields import read_field
from planet_ros.robot.frames import Frame, Framing


class Observation(NamedTuple):
    frame: Frame
    readings: tuple[float, ...] = ()  # of the state inputs
    framing: Framing = Framing(whole=True)
    large: bytes = b""  # the frame's larger copy, as a JPEG


def read_inputs(
    sources: Iterable[StateInput], fresh: Callable[[str], Iterable[Any]]
) -> tuple[float, ...]:
    """`fresh` gives a topic's fresh messages, newest first."""
    return tuple(value for each in sources for value in read_state(fresh(each.topic), each))


def read_state(messages: Iterable[Any], source: StateInput) -> list[float]:
    """Each field's newest finite value, from a topic's fresh messages, newest first.

    One message may not do: an arm and its gripper often share `/joint_states`.
    """
    found: dict[str, float] = {}
    for message in messages:
        for name in source.fields:
            if np.isfinite(value := read_field(message, name)):
                found.setdefault(name, value)
        if not set(source.fields) - found.keys():
            return [found[name] for name in source.fields]
    missing = next(name for name in source.fields if name not in found)
    raise PlanetError(f"no fresh {missing} on {source.topic}")
