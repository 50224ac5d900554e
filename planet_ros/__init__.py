"""Learn control from a camera on ROS 2, with PlaNet (Hafner et al., 2019)."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from planet_ros.agent import Agent

__all__ = ["Agent"]


def __getattr__(name: str) -> Any:
    # Importing torch takes a second and 200 MB, which the recorder and the launcher do without.
    if name == "Agent":
        from planet_ros.agent import Agent

        return Agent
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
