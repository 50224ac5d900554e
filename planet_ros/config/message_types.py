"""Names of message types, as a config may write them."""

import re
from typing import Annotated

from pydantic import AfterValidator

from planet_ros.errors import suggestion

# These need no package in front.
_KNOWN = {
    "sensor_msgs/msg": "Image CompressedImage JointState Imu Range",
    "geometry_msgs/msg": "Twist TwistStamped Pose PoseStamped Wrench WrenchStamped",
    "nav_msgs/msg": "Odometry",
    "trajectory_msgs/msg": "JointTrajectory",
    "std_msgs/msg": "Float64MultiArray Float32MultiArray Float64 Float32 Bool",
    "ackermann_msgs/msg": "AckermannDrive AckermannDriveStamped",
    "foxglove_msgs/msg": "CompressedVideo",
    "ffmpeg_image_transport_msgs/msg": "FFMPEGPacket",
    "control_msgs/action": "GripperCommand",
}
FULL_NAMES = {name: f"{home}/{name}" for home, names in _KNOWN.items() for name in names.split()}
SHORT_NAMES = {full: name for name, full in FULL_NAMES.items()}


def full_type(name: str) -> str:
    return FULL_NAMES.get(name, name)


def short_type(name: str) -> str:
    """The shortest way to write a type. Each type has one, so these can be compared."""
    if found := re.fullmatch(r"([a-z]\w*)/(?:(msg|action)/)?([A-Z]\w*)", name, re.ASCII):
        full = f"{found[1]}/{found[2] or 'msg'}/{found[3]}"
        return SHORT_NAMES.get(full, full)
    if name not in FULL_NAMES:
        raise ValueError(
            f"write the type '{name}' with its package, as in my_msgs/msg/Name, or else "
            f"{suggestion(name, FULL_NAMES)}"
        )
    return name


MessageType = Annotated[str, AfterValidator(short_type)]
