"""A node's config as ROS parameters: described, with ranges, and mostly read-only."""

import sys
from collections.abc import Callable
from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node

from planet_ros.config import Config, build, flatten
from planet_ros.config.section import bounds
from planet_ros.config.settings import LIVE, fields, generic
from planet_ros.errors import PlanetError


def declare(node: Node, changed: Callable[[Config], None]) -> Config:
    """The config that the node's overrides give. `changed` gets each later one."""
    given = {
        name: parameter.value
        for name, parameter in node.get_parameters_by_prefix("").items()
        if name != "start_type_description_service" and not name.startswith("qos_overrides.")
    }
    config = build({"run.namespace": node.get_namespace()} | given)
    values, schema = flatten(config), dict(fields())
    for name, value in values.items():
        if name == "use_sim_time":  # rclpy declares it
            continue
        if name in given:
            node.undeclare_parameter(name)
        about = ParameterDescriptor(
            description=schema[generic(name)].description,
            read_only=name not in LIVE,
            # ROS cannot tell the type of an empty list, and would refuse 1 where 1.0 is meant.
            dynamic_typing=value == [] or name in LIVE,
            **_range(value, *bounds(schema[generic(name)])),
        )
        node.declare_parameter(name, None if value == [] else value, about, ignore_override=True)

    def updated(parameters: list[Any]) -> Config:
        if fixed := [each.name for each in parameters if each.name not in LIVE]:
            raise PlanetError(f"{fixed[0]} cannot change while running; restart the nodes")
        new = {each.name: () if each.value is None else each.value for each in parameters}
        return build(values | new)

    def check(parameters: list[Any]) -> SetParametersResult:
        try:
            updated(parameters)
        except PlanetError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def apply(parameters: list[Any]) -> None:
        values.update(flatten(new := updated(parameters)))
        changed(new)

    node.add_on_set_parameters_callback(check)
    node.add_post_set_parameters_callback(apply)
    return config


def _range(value: Any, low: Any, high: Any) -> dict[str, Any]:
    if low is None:
        return {}
    if isinstance(value, int):
        return {
            "integer_range": [IntegerRange(from_value=low, to_value=high or sys.maxsize, step=1)]
        }
    ends = {"from_value": float(low), "to_value": float(high or sys.float_info.max)}
    return {"floating_point_range": [FloatingPointRange(**ends)]}
