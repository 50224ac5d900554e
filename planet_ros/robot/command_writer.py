"""Puts a command into a message of any type, by the paths of its fields."""

import copy
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from planet_ros.config.robot import Command, is_array
from planet_ros.errors import PlanetError, one_line, suggestion
from planet_ros.robot.commands import Vector, joint_path
from planet_ros.robot.constants import constants_of
from planet_ros.robot.fields import Steps, field_names, follow, leaves, locate

NUMBERS: dict[str, type] = {"double": float, "float": float, "boolean": bool}


class CommandWriter:
    """`class_of` gives the rclpy class of a type's name. A mistake shows now, and not at a stop."""

    def __init__(
        self, command: Command, section: str, period: float, class_of: Callable[[str], Any]
    ) -> None:
        self.section, self.class_of, kind = section, class_of, class_of(command.type)
        self.kind = kind.Goal if command.is_action else kind
        self.template = self.kind()
        paths, implied = _layout(command, period)
        self.places = [self._reach(path) for path in paths]
        stated = [self._set(*entry) for entry in (implied | constants_of(command)).items()]
        for (steps, element), *ends in zip(self.places, command.low, command.high, strict=True):
            self._check_range(steps, element, ends)
            stated.append(steps)
        self.whole = [NUMBERS.get(element) is not float for _, element in self.places]
        if command.frame_id and not hasattr(self.template, "header"):
            raise PlanetError(f"a {command.type} has no header; leave {section}.frame_id out")
        if command.positions and not command.names_joints:
            self._require_all(stated)

    def write(self, values: Vector) -> Any:
        message = copy.deepcopy(self.template)
        for (steps, element), value in zip(self.places, values.tolist(), strict=True):
            _assign(message, steps, NUMBERS.get(element, round)(value))
        return message

    def _reach(self, path: str) -> tuple[Steps, str]:
        """A path's steps and its element's type. Sequences on the way grow to have its place."""
        steps, value, element = locate(self.template, path), self.template, ""
        try:
            for step in steps:
                if isinstance(step, str):
                    types = value.get_fields_and_field_types()
                    element = re.findall(r"[\w/]+", types[step].removeprefix("sequence"))[0]
                else:
                    while len(value) <= step < 1024:
                        value.append(self._blank(element))
                value = follow(value, (step,))
        except (AttributeError, LookupError, TypeError):
            names = field_names(value) if hasattr(value, "SLOT_TYPES") else []
            fix = suggestion(str(step), names) if names else "check its index"
            raise PlanetError(
                f"{self.section} names {path}, which a {self.kind.__name__} lacks; {fix}"
            ) from None
        return steps, element

    def _blank(self, element: str) -> Any:
        if "/" in element:
            return self.class_of(element.replace("/", "/msg/"))()
        return "" if element.endswith("string") else NUMBERS.get(element, int)()

    def _set(self, path: str, value: Any) -> Steps:
        steps, element = self._reach(path)
        if isinstance(value, list):
            for index, each in enumerate(value):
                self._set(f"{path}[{index}]", each)
            return steps
        try:
            if element.endswith("string") and isinstance(follow(self.template, steps), str):
                _assign(self.template, steps, str(value))
            else:
                self._check_range(steps, element, [float(value)])
                _assign(self.template, steps, NUMBERS.get(element, round)(float(value)))
        except (TypeError, ValueError) as error:
            raise PlanetError(
                f"{path} cannot be {value!r} ({one_line(error)}); check {self.section}.constants"
            ) from None
        return steps

    def _check_range(self, steps: Steps, element: str, ends: list[float]) -> None:
        path, least, most = ".".join(map(str, steps)), -np.inf, np.inf
        if not isinstance(follow(self.template, steps), int | float | np.number):
            raise PlanetError(f"{path} is not one number; name one of its fields in {self.section}")
        with suppress(ValueError, TypeError):
            least, most = (0, 1) if element == "boolean" else _integer_range(element)
        if not all(least <= end <= most and (most == np.inf or end == round(end)) for end in ends):
            raise PlanetError(
                f"{path} takes whole numbers from {least} to {most}; correct them in {self.section}"
            )

    def _require_all(self, stated: list[Steps]) -> None:
        """A position that is left at zero is a place, and the robot would go there."""
        numbers = (path for path, value in leaves(self.template) if not isinstance(value, str))
        if unset := [path for path in numbers if locate(self.template, path) not in stated]:
            raise PlanetError(
                f"{self.section} says nothing of {', '.join(unset[:8])}; give each in "
                f"{self.section}.constants, as in {unset[0]}=0.2"
            )


def _integer_range(element: str) -> tuple[int, int]:
    limits = np.iinfo(np.dtype(element))
    return limits.min, limits.max


def _layout(command: Command, period: float) -> tuple[list[str], dict[str, Any]]:
    """The fields' paths, and the constants that go with them, also where fields are joints."""
    places, names = range(len(command.fields)), list(command.fields)
    if is_array(command.type):
        return [f"data[{index}]" for index in places], {}
    if command.type == "JointTrajectory":
        seconds, nanoseconds = divmod(round(1e9 * period), 10**9)
        due = {
            "points[0].time_from_start.sec": seconds,
            "points[0].time_from_start.nanosec": nanoseconds,
        }
        return [f"points[0].positions[{index}]" for index in places], {"joint_names": names} | due
    if command.type == "JointState":
        quantities, joints = zip(
            *(joint_path(command, n).split(".", 1) for n in names), strict=True
        )
        order = list(dict.fromkeys(joints))
        if len(joints) != len(order) * len(set(quantities)):
            raise PlanetError(
                "a JointState needs the same quantities for every joint; check its fields"
            )
        pairs = zip(quantities, joints, strict=True)
        return [f"{quantity}[{order.index(joint)}]" for quantity, joint in pairs], {"name": order}
    return names, {}


def _assign(message: Any, steps: Steps, value: Any) -> None:
    owner, last = follow(message, steps[:-1]), steps[-1]
    if isinstance(last, int):
        owner[last] = value
    else:
        setattr(owner, last, value)
