"""Values in a message of any type, by their paths. It may be rclpy's or rosbags'."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from planet_ros.config.robot import QUANTITIES

Steps = tuple[str | int, ...]


@cache
def split_path(path: str) -> Steps:
    return tuple(int(each) if each.isdecimal() else each for each in re.findall(r"\w+", path))


def field_names(message: Any) -> list[str]:
    """Without the type's constants, which are in capitals."""
    if hasattr(message, "get_fields_and_field_types"):
        return list(message.get_fields_and_field_types())
    return [name for name in vars(message) if name[0].islower()]


def locate(message: Any, path: str) -> Steps:
    """The whole path. That of a stamped message may leave out its one field beside the header."""
    steps = split_path(path)
    if not hasattr(message, str(steps[0])) and hasattr(message, "header"):
        names = [name for name in field_names(message) if name != "header"]
        return (*names, *steps) if len(names) == 1 else steps
    return steps


def follow(value: Any, steps: Steps) -> Any:
    for step in steps:
        value = value[step] if isinstance(step, int) else getattr(value, step)
    return value


def read_field(message: Any, name: str) -> float:
    """NaN if the message lacks it."""
    try:
        if name.isdecimal():
            return float(message.data[int(name)])
        quantity, _, joint = name.partition(".")
        # By name, as the order of joints varies.
        if quantity in QUANTITIES and not isinstance(getattr(message, "name", ""), str):
            return float(getattr(message, quantity)[list(message.name).index(joint)])
        return float(follow(message, locate(message, name)))
    except (AttributeError, LookupError, TypeError, ValueError):
        return np.nan


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Every number and string in a message, with its path. Headers are left out."""
    if isinstance(value, str | int | float | bytes | np.generic):
        yield path, value
    elif hasattr(value, "__len__"):
        for index, each in enumerate(value):
            yield from leaves(each, f"{path}[{index}]")
    else:
        for name in field_names(value):
            if name not in ("header", "stamp", "timestamp", "layout"):
                yield from leaves(getattr(value, name), f"{path}.{name}" if path else name)
