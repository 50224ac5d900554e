"""One typed schema for config files, ROS parameters and checkpoints."""

from planet_ros.config.schema import Config
from planet_ros.config.settings import (
    Settings,
    build,
    check_match,
    describe_robot,
    flatten,
    inherit,
)

__all__ = ["Config", "Settings", "build", "check_match", "describe_robot", "flatten", "inherit"]
