"""The fields of a command that never change, such as a tool's orientation."""

from typing import Any

import numpy as np

from planet_ros.config.files import parse
from planet_ros.config.robot import Command
from planet_ros.robot.fields import read_field

QUATERNION_SLACK = 0.05  # about 6 degrees


def constants_of(command: Command) -> dict[str, Any]:
    pairs = (each.partition("=") for each in command.constants)
    return {path.strip(): parse(text, f"the constant {path}") for path, _, text in pairs}


def unreached(constants: dict[str, Any], measured: Any, slack: float) -> str:
    """A constant that a measured pose is far from, if any. A first command would jump there."""
    wanted = {path: value for path, value in constants.items() if isinstance(value, int | float)}
    found = {path: read_field(measured, path) for path in wanted}
    turning = [path for path in wanted if path[:-2].endswith("orientation")]
    # A quaternion and its negative are the same orientation.
    sign = np.copysign(1, sum(wanted[path] * found[path] for path in turning))
    for path, value in wanted.items():
        gap, most = (
            (sign * found[path] - value, QUATERNION_SLACK)
            if path in turning
            else (found[path] - value, slack)
        )
        if abs(gap) > most:
            return f"{path} is at {found[path]:.2g}, and every command would set it to {value:g}"
    return ""
