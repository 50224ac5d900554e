"""What the nodes ask of the middleware, unless the user has chosen otherwise."""

import os
from pathlib import Path

from planet_ros.files import share_folder

OLD_PROFILE, NEW_PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
TRANSPORTS = "FASTDDS_BUILTIN_TRANSPORTS"


def _implementation() -> str:
    return os.environ.get("RMW_IMPLEMENTATION") or "rmw_fastrtps_cpp"


def dds_profile(variant: str = "") -> dict[str, str]:
    """The environment that loads one of config/'s profiles. It would override a user's choice."""
    chosen = any(os.environ.get(name) for name in (OLD_PROFILE, NEW_PROFILE))
    chosen |= os.environ.get(TRANSPORTS, "") not in ("", "DEFAULT")
    if chosen or "fastrtps" not in _implementation():
        return {}
    # Fast DDS 3, from Kilted on, renamed its library, this variable and some of the XML.
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    third = any(any(Path(folder).glob("libfastdds.so*")) for folder in folders)
    name = f"fastdds3{variant}.xml" if third else f"fastdds{variant}.xml"
    return {NEW_PROFILE if third else OLD_PROFILE: str(share_folder() / "config" / name)}


def see_whole_graph() -> None:
    """Call it before ROS starts. A Discovery Server tells a plain client only of its own topics."""
    if os.environ.get("ROS_DISCOVERY_SERVER"):
        os.environ["ROS_SUPER_CLIENT"] = "TRUE"


def large_frames_fix() -> str:
    """Completes "if the frames are"."""
    if "zenoh" in _implementation():
        return "from another process, check that `rmw_zenohd` runs"
    if "fastrtps" not in _implementation() or os.environ.get(TRANSPORTS, "").startswith("UDP"):
        return "over 0.2 MB, raise net.core.rmem_max and the middleware's receive buffer"
    return "over 0.5 MB, its driver must load config/fastdds.xml (from Kilted on, fastdds3.xml)"
